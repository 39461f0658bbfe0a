import { integerOf } from '../../codec/field-table.ts';
import { HeaderSetter } from '../../codec/header-setter.ts';
import { arrivalOf, MessageParts, mayBeRepeat } from '../../codec/message.ts';
import { headerOf } from '../../routing/routing-headers.ts';
import { InRow } from '../../shared-memory/counters.ts';
import { ReturnCounts } from '../../storage/return-counts.ts';
import { PairHeap } from '../pair-heap.ts';
import type { Queue } from '../queue.ts';

/** What putting a count into a message costs, out of a turn's budget. */
const REWRITE_COST = 1024;
const COUNT_HEADER = 'x-delivery-count';
const COUNT_HEADER_BYTES = Buffer.from(COUNT_HEADER);
/** A publisher may have put any number in the header. */
const MAX_INHERITED_COUNT = 1_000_000;
const countHeader = new HeaderSetter(COUNT_HEADER);
const parts = new MessageParts();

/** Counts how often each message has come back, for `x-delivery-count`, `x-delivery-limit` and `x-retry-delay`. */
export class Returns {
  private counts = new ReturnCounts();
  /** Rejected messages that sit out their delay, by when it ends. */
  private readonly resting = new PairHeap();
  private showsCount = false;

  static of(queue: Queue): Returns | undefined {
    const { type, deliveryLimit, retryDelayMs } = queue.options;
    const showsCount = type === 'quorum' || deliveryLimit !== undefined;
    const returns = queue.returns ?? (showsCount || retryDelayMs !== undefined ? new Returns(queue) : undefined);
    if (returns !== undefined) returns.showsCount = showsCount;
    return returns;
  }

  private constructor(private readonly queue: Queue) {}

  get isWanted(): boolean {
    return this.showsCount || this.queue.options.retryDelayMs !== undefined;
  }

  get isEmpty(): boolean {
    return this.resting.size === 0;
  }

  /** True while some message may need its count put in. */
  get isMarking(): boolean {
    return this.showsCount && !this.counts.isEmpty;
  }

  get restingCount(): number {
    return this.resting.size;
  }

  recover(counts: ReturnCounts): void {
    this.counts = counts;
  }

  /**
   * A message that came back on another broker brings its count in the header. That is read as it goes out here, when
   * it is in memory anyway.
   */
  inherit(first: number, length: number): void {
    if (this.queue.spill === undefined || !this.showsCount) return;
    const { store } = this.queue.host;
    for (let seq = first; seq < first + length; seq++) {
      const offset = store.locate(seq);
      if (!mayBeRepeat(store.region, offset) || this.counts.get(seq) > 0) continue;
      const count = integerOf(headerOf(parts.open(store.region, offset), COUNT_HEADER_BYTES)) ?? 0;
      parts.close();
      if (count > 0) this.counts.set(seq, Math.min(count, MAX_INHERITED_COUNT));
    }
  }

  /** Those that are ready again at once go back as runs. */
  add(first: number, length: number, wasRejected: boolean): void {
    const { queue, counts } = this;
    const { deliveryLimit = Infinity, retryDelayMs } = queue.options;
    let runStart = first;
    for (let seq = first; seq < first + length; seq++) {
      const count = counts.get(seq) + 1;
      if (count > deliveryLimit) queue.discard(seq, 1, 'delivery_limit');
      else {
        counts.set(seq, count);
        queue.host.store.recordReturn(queue.logId, seq, count);
        if (!wasRejected || retryDelayMs === undefined) continue;
        this.rest(seq, retryDelayMs * 2 ** (count - 1));
      }
      if (runStart < seq) queue.restore(runStart, seq - runStart);
      runStart = seq + 1;
    }
    if (runStart < first + length) queue.restore(runStart, first + length - runStart);
  }

  /** A delay that has begun keeps its length, unless the queue no longer has one at all. */
  restoreDue(): void {
    const { queue, resting } = this;
    if (resting.size === 0) return;
    const nowMs = queue.options.retryDelayMs === undefined ? Infinity : queue.host.clock.now();
    while (resting.size > 0 && resting.key <= nowMs) {
      const seq = resting.value;
      if (!queue.mayWorkOn(seq)) return;
      resting.pop();
      queue.restore(seq, 1);
      queue.row.adjust(InRow.held, -1);
    }
    if (resting.size > 0) queue.wakeAt(resting.key);
  }

  /** Given a message in the store's `region`, leaves there what its consumer is to get: a copy, if it has a count. */
  mark(seq: number, offset: number): number {
    const count = this.showsCount ? this.counts.get(seq) : 0;
    if (count === 0) return offset;
    const { store, arena } = this.queue.host;
    parts.open(store.region, offset).amend(countHeader.to(count));
    const copy = parts.store(arena, arrivalOf(store.region, offset));
    parts.close();
    this.queue.host.budget -= REWRITE_COST;
    store.region = arena.allocated;
    return copy;
  }

  forget(seq: number, count: number): void {
    this.counts.forget(seq, count);
  }

  /** Ends the resting messages, and returns how many. */
  purge(): number {
    const count = this.resting.size;
    for (; this.resting.size > 0; this.resting.pop()) this.queue.finish(this.resting.value, 1);
    this.queue.row.adjust(InRow.held, -count);
    return count;
  }

  private rest(seq: number, delayMs: number): void {
    const { queue } = this;
    const endsAtMs = queue.host.clock.now() + Math.min(delayMs, queue.options.retryMaxDelayMs) + 1;
    this.resting.push(endsAtMs, seq);
    queue.row.adjust(InRow.held, 1);
    queue.groups?.suspend(seq);
    queue.wakeAt(endsAtMs);
  }
}
