import { Runs } from '../storage/runs.ts';
import { Requeued } from './requeued.ts';

/** A queue's ready messages, in one lane or several. */
export interface Backlog {
  /** The lane to be served next. It is empty only if all are. */
  front(): Lane;
  /** The lane for messages of this priority. */
  laneFor(priority: number): Lane;
  /** With its index as the priority level. There may be holes. */
  readonly lanes: readonly Lane[];
}

/** Ready messages in the order of their numbers. One that comes back takes its old place. */
export class Lane implements Backlog {
  fresh = new Runs();
  /** Messages below this have been delivered before. */
  deliveredBelow = 0;
  /** Runs that have come back. They all precede the fresh ones, since they were taken from the front. */
  private returned: Requeued | undefined;

  get isEmpty(): boolean {
    return this.returned === undefined && this.fresh.size === 0;
  }

  get first(): number {
    return this.returned === undefined ? this.fresh.first : this.returned.first;
  }

  get isRedelivery(): boolean {
    return this.first < this.deliveredBelow;
  }

  /** How many messages from the first on are consecutive, and alike in whether they were delivered before. */
  get runLength(): number {
    if (this.returned !== undefined) return this.returned.runLength;
    const { first, firstCount } = this.fresh;
    return first < this.deliveredBelow ? Math.min(firstCount, this.deliveredBelow - first) : firstCount;
  }

  get lanes(): readonly Lane[] {
    return [this];
  }

  front(): Lane {
    return this;
  }

  laneFor(): Lane {
    return this;
  }

  /** `count` is at most `runLength`. */
  take(count: number): void {
    const { returned } = this;
    if (returned === undefined) {
      this.deliveredBelow = Math.max(this.deliveredBelow, this.fresh.first + count);
      this.fresh.take(count);
    } else {
      returned.take(count);
      if (returned.isEmpty) this.returned = undefined;
    }
  }

  /** Moves every message to a new lane. */
  takeAll(): Lane {
    const taken = new Lane();
    [taken.fresh, this.fresh] = [this.fresh, taken.fresh];
    [taken.returned, this.returned] = [this.returned, undefined];
    return taken;
  }

  /** A copy to take from, which does not see later changes. */
  cursor(): Lane {
    const copy = new Lane();
    copy.fresh = this.fresh.cursor();
    copy.returned = this.returned?.cursor();
    copy.deliveredBelow = this.deliveredBelow;
    return copy;
  }

  restore(seq: number, count: number): void {
    this.returned ??= new Requeued();
    this.returned.add(seq, count);
    this.deliveredBelow = Math.max(this.deliveredBelow, seq + count);
  }
}
