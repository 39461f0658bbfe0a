import { booleanField, tableField } from '../../src/codec/field-table.ts';
import { FrameReader } from '../../src/codec/frame-reader.ts';
import { FRAME_BODY, FRAME_HEADER, FRAME_METHOD, PROTOCOL_HEADER } from '../../src/codec/frames.ts';
import { decodeMethod } from '../../src/codec/method-codec.ts';
import { METHODS, type MethodName } from '../../src/codec/methods.ts';
import { Region } from '../../src/shared-memory/region.ts';
import { methodFrame, type Received } from '../support/raw-client.ts';
import type { FakeSocket } from './fake-socket.ts';
import type { SimulatedBroker } from './simulated-broker.ts';
import { check, type Life } from './world.ts';

export const FRAME_MAX = 131_072;
export const CHANNEL = 1;
const CAPABILITIES = tableField(new Map([['connection.blocked', booleanField(true)]]));
/** Class, weight and body size. */
const CONTENT_PREFIX_BYTES = 12;

/** A connection with one channel. Answers go to callbacks, so that the model hears of them in the order written. */
export class Client {
  readonly socket: FakeSocket;
  isBlocked = false;
  private readonly reader = new FrameReader(this, FRAME_MAX);
  private readonly answers: ((answer: Received) => void)[] = [];
  private content: { method: Received; parts: Buffer[]; missingBytes: number } | undefined;

  /** `pushed` gets the methods that answer no call. */
  constructor(
    private readonly life: Life,
    private readonly broker: SimulatedBroker,
    private readonly pushed: (method: Received) => void = () => {},
  ) {
    this.socket = broker.connect(life.world.random.pick([0.1, 0.1, 1, 10]), (bytes) =>
      this.reader.feed(new Region(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)), 0, bytes.length),
    );
    const clientProperties = new Map([['capabilities', CAPABILITIES]]);
    const response = Buffer.from('\0guest\0guest');
    this.socket.send(
      Buffer.from(PROTOCOL_HEADER),
      methodFrame(0, 'connection.start-ok', { clientProperties, mechanism: 'PLAIN', response, locale: 'en_US' }),
      methodFrame(0, 'connection.tune-ok', { channelMax: CHANNEL, frameMax: FRAME_MAX }),
      methodFrame(0, 'connection.open', { virtualHost: '/' }),
    );
    this.call('channel.open');
  }

  get isWaiting() {
    return this.answers.length > 0;
  }

  send(name: MethodName, fields = {}) {
    this.socket.send(methodFrame(CHANNEL, name, fields));
  }

  call(name: MethodName, fields = {}, answered: (answer: Received) => void = () => {}) {
    this.answers.push((answer) => {
      check(answer.name === `${name}-ok`, () => `${name} was answered with ${answer.name}`);
      answered(answer);
    });
    this.send(name, fields);
  }

  frame(type: number, channel: number, { bytes }: Region, start: number, end: number) {
    const payload = Buffer.from(bytes.subarray(start, end));
    if (type === FRAME_METHOD) {
      check(this.content === undefined, () => 'a method came in the middle of a message');
      const method = { ...decodeMethod(payload, 0, payload.length), channel } as Received;
      if (METHODS[method.name].carriesContent) this.content = { method, parts: [], missingBytes: -1 };
      else this.receive(method);
    } else if (type === FRAME_HEADER || type === FRAME_BODY) this.addContent(type, payload);
    return true;
  }

  detach() {}

  private addContent(type: number, payload: Buffer) {
    const { content } = this;
    check(content !== undefined, () => 'content came without a method');
    if (type === FRAME_HEADER) {
      content.missingBytes = Number(payload.readBigUInt64BE(4));
      content.method.properties = payload.subarray(CONTENT_PREFIX_BYTES);
    } else {
      content.missingBytes -= payload.length;
      content.parts.push(payload);
    }
    if (content.missingBytes > 0) return;
    this.content = undefined;
    content.method.body = Buffer.concat(content.parts);
    this.receive(content.method);
  }

  private receive(method: Received) {
    if (method.name === 'connection.close') {
      check(this.broker.state === 'stopping', () => `the broker closed a connection: ${method.replyText}`);
      this.socket.send(methodFrame(0, 'connection.close-ok'));
    } else if (method.name === 'channel.close') {
      const isExpected = this.life.hasHadIoError && method.replyText.includes('EIO');
      check(isExpected, () => `the broker closed a channel: ${method.replyText}`);
    } else if (method.name === 'connection.blocked' || method.name === 'connection.unblocked') {
      this.isBlocked = method.name === 'connection.blocked';
      this.life.world.count(method.name);
    } else if (method.channel === CHANNEL) {
      if (method.name.endsWith('-ok')) this.answers.shift()?.(method);
      else this.pushed(method);
    }
  }
}
