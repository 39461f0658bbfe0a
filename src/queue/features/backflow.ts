import { PRIORITY_MASK, traitsOf } from '../../codec/message.ts';
import { InRow } from '../../shared-memory/counters.ts';
import { PairHeap } from '../pair-heap.ts';
import type { Queue } from '../queue.ts';

const isNeeded = ({ options }: Queue): boolean => options.maxPriority > 0 || options.maxLengthBytes !== undefined;

/**
 * Requeued messages of a queue that must read each one, for its priority or its size, to take it back. They may be on
 * disk and be very many, so this is bulk work. The queue delivers nothing until it is done.
 */
export class Backflow {
  private readonly runs = new PairHeap();

  static of(queue: Queue): Backflow | undefined {
    return queue.backflow ?? (isNeeded(queue) ? new Backflow(queue) : undefined);
  }

  private constructor(private readonly queue: Queue) {}

  get isWanted(): boolean {
    return isNeeded(this.queue);
  }

  get isEmpty(): boolean {
    return this.runs.size === 0;
  }

  add(seq: number, count: number): void {
    this.runs.push(seq, count);
    this.queue.row.adjust(InRow.held, count);
    this.place();
  }

  /** Goes as far as this turn has time for. */
  place(): void {
    const { queue, runs } = this;
    const { store } = queue.host;
    while (runs.size > 0) {
      const seq = runs.key;
      if (!queue.mayWorkOn(seq)) return;
      const offset = store.locate(seq);
      if (runs.value > 1) runs.replaceTop(seq + 1, runs.value - 1);
      else runs.pop();
      queue.putBack(seq, 1, traitsOf(store.region, offset) & PRIORITY_MASK);
      queue.row.adjust(InRow.held, -1);
    }
  }

  purge(): void {
    for (; this.runs.size > 0; this.runs.pop()) this.queue.finish(this.runs.key, this.runs.value);
  }
}
