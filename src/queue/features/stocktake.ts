import { bodySizeOf } from '../../codec/message.ts';
import type { Queue } from '../queue.ts';
import { ReadyCursor } from '../ready-cursor.ts';

/**
 * Adds up the bodies that were ready when a queue was given a byte limit. They may be on disk and be very many, so it
 * is bulk work, and the queue goes on meanwhile.
 */
export class Stocktake {
  private readonly cursor: ReadyCursor;
  private readonly endSeq: number;
  /** The sizes of messages that left before it got to them, by when they may be gone. */
  private readonly departed = new Map<number, number>();

  constructor(private readonly queue: Queue) {
    this.cursor = new ReadyCursor(queue.lanes);
    this.endSeq = queue.host.store.nextSeq;
  }

  get isDone(): boolean {
    return this.cursor.isDone;
  }

  left(seq: number, sizeBytes: number): void {
    if (seq >= this.cursor.lane.first && seq < this.endSeq) this.departed.set(seq, sizeBytes);
  }

  /** Returns the bytes that this turn had time to find. */
  advance(): number {
    const { queue, cursor, departed } = this;
    const { store } = queue.host;
    let foundBytes = 0;
    for (; !cursor.isDone; cursor.skip(1)) {
      const seq = cursor.lane.first;
      const known = departed.get(seq);
      if (known !== undefined) {
        departed.delete(seq);
        foundBytes += known;
      } else if (queue.mayWorkOn(seq)) {
        const offset = store.locate(seq);
        foundBytes += bodySizeOf(store.region, offset);
      } else break;
    }
    return foundBytes;
  }
}
