import { createHash } from 'node:crypto';
import { orderAfter, type ParcelId } from '../../codec/parcel.ts';
import type { Mark } from '../../storage/log-records.ts';
import type { Partition } from '../partition.ts';

/** Where a parcel has come from. */
export interface Origin {
  /** Names the sender's queue. */
  readonly stream: string;
  readonly seq: number;
  /** Of the sender's present run. */
  readonly senderBoot: number;
}

/** One stream's progress through the parcel in hand. */
export interface Progress {
  /** How many of its messages have been taken, now or when it came before. */
  readonly count: number;
  /** The mark is logged in the batch of the last message that was stored. */
  advance(count: number): void;
}

/**
 * How far a partition has come in each stream of parcels. A parcel that is sent again, after a crash on either side or a
 * cut link, is skipped up to its stream's mark.
 */
export class Marks {
  private readonly ids = new Map<string, number>();

  constructor(private readonly partition: Partition) {}

  /** What goes on to another broker has a mark of its own, since the ways may differ when it comes again. */
  progressOf({ stream, senderBoot }: Origin, parcel: ParcelId, isLogged: boolean, onwardTo = ''): Progress {
    const { storage, store } = this.partition;
    const id = this.idOf(`${stream}\n${onwardTo}`);
    const order = orderAfter(storage.marks.get(id), parcel, senderBoot);
    if (order > 0) storage.marks.set(id, { ...parcel, count: 0 });
    const mark = storage.marks.get(id) as Mark;
    const progress = {
      count: order < 0 ? Infinity : mark.count,
      advance(count: number): void {
        progress.count = mark.count = count;
        if (isLogged) store.log.records.received(id, mark);
      },
    };
    return progress;
  }

  private idOf(name: string): number {
    return this.ids.getOrInsertComputed(name, () => createHash('sha256').update(name).digest().readUIntLE(0, 6));
  }
}
