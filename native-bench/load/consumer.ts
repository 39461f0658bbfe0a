import * as frames from '../../src/codec/frames.ts';
import { addAck } from '../wire/acks.ts';
import type { Connection } from '../wire/connection.ts';
import type { DeliverySink } from '../wire/frame-reader.ts';
import { inbox } from '../wire/inbox.ts';
import { DeliveryCheck } from './delivery-check.ts';
import { BODY_SIZE_LOW_WORD_AT, PROPERTIES_AT } from './encoders.ts';
import type { Order } from './order.ts';
import { hexIndex, INDEX_DIGITS } from './routes.ts';
import type { Traffic } from './traffic.ts';

const { FRAME_BODY, FRAME_HEADER, FRAME_METHOD } = frames;
const { view: inboxView } = inbox;

/** In a basic.deliver: the method id, our consumer tag with its length, and the tag's high word come first. */
const TAG_LOW_WORD_AT = 4 + 1 + INDEX_DIGITS + 4;
/** From the tag's low word. The redelivered flag lies between them. */
const ADDRESS_AT = 4 + 1;

let tagCount = 0;

/** Gives the consumer's tag. Each has its own, as real clients' do, and some brokers address replies by it. */
export async function consume(connection: Connection, channel: number, queue: string, noAck: boolean): Promise<string> {
  const consumerTag = hexIndex(tagCount++ % 16 ** INDEX_DIGITS);
  const flags = { noLocal: false, noAck, exclusive: false, noWait: false };
  await connection.call(channel, {
    name: 'basic.consume',
    queue,
    consumerTag,
    ...flags,
    arguments: new Map(),
  });
  return consumerTag;
}

/** Checks and acks one channel's deliveries. A failed check throws. */
export class Consumer implements DeliverySink {
  readonly check: DeliveryCheck;
  /** Called after each delivery. */
  onDelivered: (() => void) | undefined = undefined;
  protected readonly queueName: string;
  protected readonly connection: Connection;
  protected readonly channel: number;
  protected readonly ackEvery: number;
  /** The type of the frame that must come next. */
  private due: number = FRAME_METHOD;
  private consumerTag = 'none';
  private tag = 0;
  private unacked = 0;

  constructor(traffic: Traffic, queue: number, order: Order, connection: Connection, channel: number) {
    this.queueName = traffic.routes.queueName(queue);
    this.connection = connection;
    this.channel = channel;
    connection.reader.deliverySinks[channel] = this;
    this.check = new DeliveryCheck(traffic, `queue ${this.queueName}`, queue, order);
    this.ackEvery = traffic.workload.ack_every;
  }

  async start(queueName: string = this.queueName): Promise<void> {
    this.consumerTag = await consume(this.connection, this.channel, queueName, this.ackEvery === 0);
  }

  /** Acks what is left. The round trip brings in any delivery that is still on its way. */
  async stop(): Promise<void> {
    if (this.unacked > 0) this.ack();
    this.connection.flushAcks();
    await this.connection.call(this.channel, { name: 'basic.cancel', consumerTag: this.consumerTag, noWait: false });
  }

  onDeliver(start: number, end: number): void {
    this.begin(start + TAG_LOW_WORD_AT, end);
  }

  onHeader(start: number, end: number): void {
    if (this.due !== FRAME_HEADER) this.check.fail('a content header came out of turn');
    this.due = FRAME_BODY;
    this.check.expectBody(inboxView.getInt32(start + BODY_SIZE_LOW_WORD_AT));
    this.check.onProperties(start + PROPERTIES_AT, end);
  }

  onBody(start: number, end: number): void {
    if (this.due !== FRAME_BODY) this.check.fail('a body frame came out of turn');
    if (!this.check.onBody(start, end)) return;
    this.due = FRAME_METHOD;
    if (this.ackEvery > 0 && ++this.unacked === this.ackEvery) this.ack();
    this.onDelivered?.();
  }

  protected begin(tagLowWordAt: number, addressEnd: number): void {
    if (this.due !== FRAME_METHOD) this.check.fail('a delivery began before the last one was complete');
    this.due = FRAME_HEADER;
    this.tag = inboxView.getInt32(tagLowWordAt);
    this.check.onAddress(tagLowWordAt + ADDRESS_AT, addressEnd);
  }

  private ack(): void {
    addAck(this.channel, this.tag, this.ackEvery > 1);
    this.unacked = 0;
  }
}
