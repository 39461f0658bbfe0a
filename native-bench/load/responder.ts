import { FRAME_BODY, FRAME_HEADER } from '../../src/codec/frames.ts';
import { encodeMethodFrame } from '../../src/codec/method-codec.ts';
import { decodeProperties } from '../../src/codec/properties.ts';
import type { Connection } from '../wire/connection.ts';
import type { DeliverySink } from '../wire/frame-reader.ts';
import { inbox } from '../wire/inbox.ts';
import { BODY_SIZE_LOW_WORD_AT, frame, PROPERTIES_AT } from './encoders.ts';

/** Headers repeat unless they hold a message id. */
const MOST_OPENINGS = 20_000;

/** Sends each request back to its `reply_to`. The requester checks what returns. */
export class Responder implements DeliverySink {
  private readonly connection: Connection;
  private readonly channel: number;
  /** The frames that a reply starts with, by the content header of its request. */
  private readonly openings = new Map<string, Buffer>();
  private readonly frames: Buffer[] = [];
  /** How many of the frames make up whole replies. */
  private wholeCount = 0;
  private dueBytes = 0;

  constructor(connection: Connection, channel: number) {
    this.connection = connection;
    this.channel = channel;
    connection.reader.deliverySinks[channel] = this;
  }

  onDeliver(): void {}

  onHeader(start: number, end: number): void {
    if (this.openings.size > MOST_OPENINGS) this.openings.clear();
    this.frames.push(this.openings.getOrInsertComputed(inbox.bytes.toString('latin1', start, end), this.openingOf));
    this.dueBytes = inbox.view.getInt32(start + BODY_SIZE_LOW_WORD_AT);
  }

  onBody(start: number, end: number): void {
    this.frames.push(Buffer.concat(frame(FRAME_BODY, this.channel, inbox.bytes.subarray(start, end))));
    this.dueBytes -= end - start;
    if (this.dueBytes > 0) return;
    if (this.wholeCount === 0) queueMicrotask(this.send);
    this.wholeCount = this.frames.length;
  }

  private readonly send = (): void => {
    this.connection.write(Buffer.concat(this.frames.splice(0, this.wholeCount)));
    this.wholeCount = 0;
  };

  private readonly openingOf = (text: string): Buffer => {
    const header = Buffer.from(text, 'latin1');
    const { replyTo } = decodeProperties(header, PROPERTIES_AT, header.length);
    if (!replyTo) throw new Error('a request has lost its reply_to');
    const address = { exchange: '', routingKey: Buffer.from(replyTo).toString() };
    const publish = encodeMethodFrame(this.channel, {
      name: 'basic.publish',
      ...address,
      mandatory: false,
      immediate: false,
    });
    return Buffer.concat([publish, ...frame(FRAME_HEADER, this.channel, header)]);
  };
}
