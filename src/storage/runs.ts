import { Varints } from '../codec/varint.ts';

/**
 * Ascending message numbers, first in and first out, held as runs. Consecutive numbers cost nothing, and scattered
 * ones a byte or two each, which is what keeps a long queue small.
 */
export class Runs {
  size = 0;
  /** The first run. It is empty only when everything is. */
  first = 0;
  firstCount = 0;
  /** The last run, if there is more than one. */
  private last = 0;
  private lastCount = 0;
  /** The runs between, each as its gap from the one before and, unless it is 1, its count. */
  private between: Varints | undefined;
  private pushedEnd = 0;
  private shiftedEnd = 0;

  /** `seq` is above every number held. */
  push(seq: number, count: number): void {
    if (this.size === 0) {
      this.first = seq;
      this.firstCount = count;
    } else if (this.lastCount === 0 && seq === this.first + this.firstCount) {
      this.firstCount += count;
    } else if (this.lastCount > 0 && seq === this.last + this.lastCount) {
      this.lastCount += count;
    } else {
      if (this.lastCount > 0) this.encodeLast();
      this.last = seq;
      this.lastCount = count;
    }
    this.size += count;
  }

  /** Removes numbers from the first run. */
  take(count: number): void {
    this.size -= count;
    this.first += count;
    this.firstCount -= count;
    if (this.firstCount > 0) return;
    const { between } = this;
    if (between === undefined || between.sizeBytes === 0) {
      this.first = this.last;
      this.firstCount = this.lastCount;
      this.lastCount = 0;
      if (between !== undefined && this.size === 0) this.between = undefined;
      return;
    }
    const code = between.shift();
    this.first = this.shiftedEnd + Math.floor(code / 2);
    this.firstCount = code & 1 ? between.shift() : 1;
    this.shiftedEnd = this.first + this.firstCount;
  }

  /** A copy to take from, which shares the encoded runs and does not see later changes. */
  cursor(): Runs {
    const rest: Runs = Object.assign(new Runs(), this);
    rest.between = this.between && new Varints(this.between.unread);
    return rest;
  }

  forEach(visit: (seq: number, count: number) => void): void {
    const rest = this.cursor();
    while (rest.size > 0) {
      visit(rest.first, rest.firstCount);
      rest.take(rest.firstCount);
    }
  }

  private encodeLast(): void {
    this.between ??= new Varints();
    if (this.between.sizeBytes === 0) this.pushedEnd = this.shiftedEnd = this.last;
    this.between.push((this.last - this.pushedEnd) * 2 + (this.lastCount > 1 ? 1 : 0));
    if (this.lastCount > 1) this.between.push(this.lastCount);
    this.pushedEnd = this.last + this.lastCount;
  }
}
