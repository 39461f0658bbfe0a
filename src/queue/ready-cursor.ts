import type { Lane } from './lane.ts';
import { PairHeap } from './pair-heap.ts';

/** Walks through what some lanes held when it was made, in the order of the messages' numbers. It changes no lane. */
export class ReadyCursor {
  private readonly lanes: Lane[];
  private readonly next = new PairHeap();

  constructor(lanes: readonly Lane[]) {
    this.lanes = lanes.filter((lane) => !lane.isEmpty).map((lane) => lane.cursor());
    this.lanes.forEach((lane, index) => {
      this.next.push(lane.first, index);
    });
  }

  get isDone(): boolean {
    return this.next.size === 0;
  }

  /** Its first message is the next one. */
  get lane(): Lane {
    return this.lanes[this.next.value];
  }

  /** `count` is at most the lane's `runLength`. */
  skip(count: number): void {
    const { lane, next } = this;
    lane.take(count);
    if (lane.isEmpty) next.pop();
    else next.replaceTop(lane.first, next.value);
  }
}
