import { arrayStart, bulkPrefix } from '../wire/resp.ts';
import type { RespConnection } from '../wire/resp-connection.ts';
import type { MessageSink } from '../wire/resp-reader.ts';
import { DeliveryCheck } from './delivery-check.ts';
import type { Order } from './order.ts';
import type { Traffic } from './traffic.ts';

/** Stands for a queue and its consumer on Redis: it subscribes to what the queue would be bound with. */
export class Subscriber implements MessageSink {
  readonly opening: Buffer;
  readonly channelBytes: number;
  private readonly name: string;
  private readonly isPattern: boolean;
  private readonly check: DeliveryCheck;

  constructor(traffic: Traffic, queue: number, order: Order) {
    this.name = traffic.routes.bindingOf(queue);
    this.isPattern = traffic.workload.exchange === 'topic';
    this.check = new DeliveryCheck(traffic, `subscriber ${queue}`, queue, order);
    // All of a run's channels have names of one length.
    this.channelBytes = traffic.envelopes[0].address.length;
    const kind = this.isPattern ? arrayStart(4, ['pmessage', this.name]) : arrayStart(3, ['message']);
    this.opening = Buffer.from(kind + bulkPrefix(this.channelBytes));
  }

  async start(connection: RespConnection): Promise<void> {
    await connection.subscribe(this.isPattern ? 'psubscribe' : 'subscribe', [this.name]);
    connection.reader.expectMessages(this);
  }

  onMessage(channelStart: number, channelEnd: number, bodyBytes: number): void {
    this.check.onAddress(channelStart, channelEnd);
    this.check.expectBody(bodyBytes);
  }

  onBody(start: number, end: number): void {
    this.check.onBody(start, end);
  }
}
