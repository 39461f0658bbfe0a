import { Runs } from '../storage/runs.ts';
import { PairHeap } from './pair-heap.ts';

/**
 * Runs of messages that have come back, lowest first. A closing channel may give back millions, but in rising order,
 * and those take a byte or two each. Only the others need the heap.
 */
export class Requeued {
  private risingEnd = 0;

  constructor(
    private readonly rising = new Runs(),
    private readonly others = new PairHeap(),
  ) {}

  get isEmpty(): boolean {
    return this.rising.size === 0 && this.others.size === 0;
  }

  get first(): number {
    return this.isRisingFirst ? this.rising.first : this.others.key;
  }

  get runLength(): number {
    return this.isRisingFirst ? this.rising.firstCount : this.others.value;
  }

  add(seq: number, count: number): void {
    if (seq < this.risingEnd && this.rising.size > 0) this.others.push(seq, count);
    else {
      this.rising.push(seq, count);
      this.risingEnd = seq + count;
    }
  }

  /** `count` is at most `runLength`. */
  take(count: number): void {
    const { others } = this;
    if (this.isRisingFirst) this.rising.take(count);
    else if (count < others.value) others.replaceTop(others.key + count, others.value - count);
    else others.pop();
  }

  /** A copy to take from. */
  cursor(): Requeued {
    return new Requeued(this.rising.cursor(), this.others.copy());
  }

  private get isRisingFirst(): boolean {
    return this.others.size === 0 || (this.rising.size > 0 && this.rising.first < this.others.key);
  }
}
