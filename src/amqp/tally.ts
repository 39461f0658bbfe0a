import type { Publisher } from '../queue/wire/publisher.ts';
import { SIZE_BUCKETS, Total } from '../shared-memory/counters.ts';

const BOUNDS = SIZE_BUCKETS.map(([, mostBytes]) => mostBytes);

/** Carries a channel's publishes into its worker's totals from time to time, from the numbers that it keeps anyway. */
export class Tally {
  confirmedCount = 0;
  /** The publisher's figures at the latest report. */
  private tag = 0;
  private droppedCount = 0;
  private returnedCount = 0;
  /** The publishes since confirms were switched on that had not been confirmed at the latest report. */
  private unconfirmedCount = 0;

  constructor(
    private readonly publisher: Publisher,
    private readonly totals: Float64Array,
  ) {}

  get unconfirmed(): number {
    return this.unconfirmedCount;
  }

  /** Counts the bodies of messages that came together as if each had their mean size. */
  weigh(count: number, bodyBytes: number): void {
    let bucket = 0;
    while (bodyBytes > BOUNDS[bucket] * count) bucket++;
    this.totals[Total.upTo100B + bucket] += count;
    this.totals[Total.bodyBytes] += bodyBytes;
  }

  /** Must also be called just before confirms are switched on. */
  report(): void {
    const { totals } = this;
    const { tag, doneTag, droppedCount, returnedCount, wantsConfirms } = this.publisher;
    if (tag === this.tag && this.unconfirmedCount === 0 && returnedCount === this.returnedCount) return;
    const newCount = tag - this.tag;
    if (this.tag === 0) totals[Total.publishers]++;
    totals[Total.received] += newCount;
    totals[Total.unroutableDropped] += droppedCount - this.droppedCount;
    totals[Total.unroutableReturned] += returnedCount - this.returnedCount;
    [this.tag, this.droppedCount, this.returnedCount] = [tag, droppedCount, returnedCount];
    if (!wantsConfirms) return;
    const owed = this.unconfirmedCount + newCount;
    const unconfirmedCount = Math.min(owed, tag - doneTag);
    this.confirmedCount += owed - unconfirmedCount;
    totals[Total.receivedConfirm] += newCount;
    totals[Total.confirmed] += owed - unconfirmedCount;
    totals[Total.unconfirmed] += unconfirmedCount - this.unconfirmedCount;
    this.unconfirmedCount = unconfirmedCount;
  }

  /** Called once the publisher has closed. */
  close(): void {
    this.report();
    if (this.tag > 0) this.totals[Total.publishers]--;
  }
}
