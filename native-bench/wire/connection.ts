import { booleanField, type FieldTable, tableField, textField, textOf } from '../../src/codec/field-table.ts';
import { PROTOCOL_HEADER } from '../../src/codec/frames.ts';
import { encodeMethodFrame } from '../../src/codec/method-codec.ts';
import type { Method } from '../../src/codec/methods.ts';
import { ackFrames, takeAcks } from './acks.ts';
import { FrameReader } from './frame-reader.ts';
import { FRAME_MAX_BYTES } from './inbox.ts';
import { Link } from './link.ts';

const CLIENT_PROPERTIES: FieldTable = new Map([
  ['product', textField('leveret-bench')],
  [
    'capabilities',
    tableField(
      new Map([
        ['authentication_failure_close', booleanField(true)],
        ['consumer_cancel_notify', booleanField(true)],
      ]),
    ),
  ],
]);

/** Whatever the broker sends unasked, other than deliveries and confirms, fails the whole connection. */
export class Connection extends Link<Method> {
  readonly reader: FrameReader = new FrameReader((channel, method) => this.onMethod(channel, method));
  frameMax: number = FRAME_MAX_BYTES;
  /** What the broker calls itself. */
  product: string | undefined;
  private lastChannel = 0;

  async open(): Promise<void> {
    const { user, password, vhost } = this.endpoint;
    const start = await this.request(0, PROTOCOL_HEADER, 'connection.start');
    if (start.name === 'connection.start') this.product = textOf(start.serverProperties.get('product'));
    const login = encodeMethodFrame(0, {
      name: 'connection.start-ok',
      clientProperties: CLIENT_PROPERTIES,
      mechanism: 'PLAIN',
      response: Buffer.from(`\0${user}\0${password}`),
      locale: 'en_US',
    });
    const tune = await this.request(0, login, 'connection.tune');
    if (tune.name === 'connection.tune') {
      this.frameMax = Math.min(tune.frameMax || FRAME_MAX_BYTES, FRAME_MAX_BYTES);
      this.write(encodeMethodFrame(0, { ...tune, name: 'connection.tune-ok', frameMax: this.frameMax, heartbeat: 0 }));
    }
    await this.call(0, { name: 'connection.open', virtualHost: vhost });
  }

  async openChannel(): Promise<number> {
    const channel = ++this.lastChannel;
    await this.call(channel, { name: 'channel.open' });
    return channel;
  }

  /** Sends a method and gives its `-ok`. */
  call(channel: number, method: Method): Promise<Method> {
    return this.request(channel, encodeMethodFrame(channel, method), `${method.name}-ok`);
  }

  flushAcks(): void {
    const sizeBytes = takeAcks();
    if (sizeBytes > 0) this.writeBorrowed(ackFrames, sizeBytes);
  }

  async close(): Promise<void> {
    await this.call(0, { name: 'connection.close', replyCode: 200, replyText: '', classId: 0, methodId: 0 });
  }

  protected read(sizeBytes: number): void {
    try {
      this.reader.read(sizeBytes);
    } finally {
      this.flushAcks();
    }
  }

  private onMethod(channel: number, method: Method): void {
    if (method.name === 'connection.close' || method.name === 'channel.close') {
      throw new Error(`the broker sent ${method.name}: ${method.replyCode} ${method.replyText}`);
    }
    this.answer(channel, method.name, method);
    if (method.name === 'connection.close-ok') this.destroy();
  }
}
