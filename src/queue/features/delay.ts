import { HeaderSetter } from '../../codec/header-setter.ts';
import { arrivalOf, encodeAddress } from '../../codec/message.ts';
import { copyKeysOf, DELAY_HEADER, delayOf } from '../../routing/routing-headers.ts';
import { InRow } from '../../shared-memory/counters.ts';
import { Region } from '../../shared-memory/region.ts';
import { PairHeap } from '../pair-heap.ts';
import type { Queue } from '../queue.ts';

/**
 * Due order can cost a page read for every message. When more than this are due at once, they leave in the order in
 * which they are stored instead, which is the same order for equal delays.
 */
const MAX_BATCH_BY_TIME = 4096;
const MAX_BATCH = 32 * 1024;

const delayHeader = new HeaderSetter(DELAY_HEADER);

/**
 * The hidden queue of an `x-delayed-message` exchange. Its messages are stored as any queue's are, and only their due
 * times and numbers are in memory, under one timer.
 */
export class Delay {
  private readonly due = new PairHeap();
  /** Messages whose time has come, the next one last. */
  private readonly batch: number[] = [];
  private readonly exchange: Buffer;

  constructor(private readonly queue: Queue) {
    this.exchange = Buffer.from(queue.entry.definition.name);
  }

  forward(): void {
    if (!this.sortArrivals()) return;
    const { queue, due, batch } = this;
    while (batch.length > 0 || this.fillBatch()) {
      if (!queue.host.mover.admits(queue, batch[batch.length - 1])) return;
      this.release(batch.pop() as number);
      queue.row.adjust(InRow.held, -1);
    }
    if (due.size > 0) queue.wakeAt(due.key + 1);
  }

  /** A copy of the due times and numbers of those that are not on their way out yet. */
  schedule(): PairHeap {
    return this.due.copy();
  }

  /** False if the message has gone, or is on its way out. */
  cancel(seq: number): boolean {
    if (!this.due.remove(seq)) return false;
    this.drop(seq);
    return true;
  }

  /** Drops up to `most` messages, and returns how many. */
  purge(most = Infinity): number {
    const { due, batch } = this;
    let count = 0;
    for (; count < most && batch.length > 0; count++) this.drop(batch.pop() as number);
    for (; count < most && due.size > 0; due.pop(), count++) this.drop(due.value);
    return count;
  }

  private drop(seq: number): void {
    this.queue.finish(seq, 1);
    this.queue.row.adjust(InRow.held, -1);
  }

  /** False if nothing is due. */
  private fillBatch(): boolean {
    const { due, batch } = this;
    const nowMs = this.queue.host.clock.now();
    for (; due.size > 0 && due.key < nowMs && batch.length < MAX_BATCH; due.pop()) batch.push(due.value);
    if (batch.length > MAX_BATCH_BY_TIME) batch.sort((a, b) => b - a);
    else batch.reverse();
    return batch.length > 0;
  }

  /** False if there are more than this turn has time for. */
  private sortArrivals(): boolean {
    const { queue } = this;
    const { store, mover } = queue.host;
    for (const lane = queue.front(); !lane.isEmpty; queue.take(lane, 1)) {
      if (!queue.mayWorkOn(lane.first)) return false;
      const offset = store.locate(lane.first);
      this.due.push(arrivalOf(store.region, offset) + delayOf(mover.parts.open(store.region, offset)), lane.first);
      queue.row.adjust(InRow.held, 1);
    }
    return true;
  }

  /** As with RabbitMQ's plugin, the header turns negative, which says that the delay has been served. */
  private release(seq: number): void {
    const { store, mover } = this.queue.host;
    const offset = store.locate(seq);
    const message = mover.parts.open(store.region, offset);
    const served = delayHeader.to(-delayOf(message));
    // It may have come through other exchanges. It goes on from this one, but keeps the address that it was sent to.
    const isOwn = this.exchange.compare(message.head.bytes, message.addressStart + 1, message.keyStart - 1) === 0;
    message.amend(served, isOwn ? undefined : new Region(encodeAddress(this.exchange, message.routingKey)));
    const route = mover.route(this.queue, copyKeysOf(message));
    if (!isOwn) message.open(store.region, offset).amend(served);
    message.automaticDeaths = 0;
    mover.move(this.queue, seq, route);
  }
}
