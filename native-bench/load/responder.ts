import { decodeProperties } from '../../src/codec/properties.ts';
import type { Connection } from '../wire/connection.ts';
import type { DeliverySink } from '../wire/frame-reader.ts';
import { inbox } from '../wire/inbox.ts';
import { amqpEncoder, BODY_SIZE_LOW_WORD_AT, PROPERTIES_AT } from './encoders.ts';
import type { PublishEncoder } from './publish-cycle.ts';

/** Sends each request back to its `reply_to`. The requester checks what returns. */
export class Responder implements DeliverySink {
  private readonly encode: PublishEncoder;
  private readonly pieces: Buffer[] = [];
  private readonly replies: Buffer[] = [];
  private envelope = { routingKey: '', properties: Buffer.alloc(0) };
  private dueBytes = 0;

  constructor(
    private readonly connection: Connection,
    channel: number,
  ) {
    this.encode = amqpEncoder('', channel, connection.frameMax);
    connection.reader.deliverySinks[channel] = this;
  }

  onDeliver(): void {}

  onHeader(start: number, end: number): void {
    const properties = Buffer.from(inbox.bytes.subarray(start + PROPERTIES_AT, end));
    const { replyTo } = decodeProperties(properties, 0, properties.length);
    if (!replyTo) throw new Error('a request has lost its reply_to');
    this.envelope = { routingKey: Buffer.from(replyTo).toString(), properties };
    this.dueBytes = inbox.view.getInt32(start + BODY_SIZE_LOW_WORD_AT);
  }

  onBody(start: number, end: number): void {
    this.pieces.push(Buffer.from(inbox.bytes.subarray(start, end)));
    this.dueBytes -= end - start;
    if (this.dueBytes > 0) return;
    const { bytes } = this.encode(this.envelope, Buffer.concat(this.pieces.splice(0)));
    if (this.replies.push(bytes) === 1)
      queueMicrotask(() => this.connection.write(Buffer.concat(this.replies.splice(0))));
  }
}
