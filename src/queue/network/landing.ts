import { createHash } from 'node:crypto';
import { PERSISTENT, sizeOf, traitsOf } from '../../codec/message.ts';
import { type Address, bootOf, firstMessageOf, manifestOf, type Terms } from '../../codec/parcel.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { Mark } from '../../storage/log-records.ts';
import type { Partition } from '../partition.ts';
import { QueueSet } from '../queue-set.ts';
import { Consignment, type Shipper } from './shipper.ts';

/** What one partition is to do with a parcel. Both lists follow the manifest's addresses. */
export interface Delivery {
  /** Names the queue that the parcel came from. */
  readonly stream: string;
  readonly seq: number;
  /** Of the sender's present run. */
  readonly senderBoot: number;
  /** The partition's queues. */
  readonly handles: readonly (readonly number[])[];
  /** Where to send the messages on to. */
  readonly onward: readonly (readonly Address[])[] | undefined;
}

/** One stream's progress through the parcel in hand. */
interface Progress {
  readonly id: number;
  readonly mark: Mark;
}

/**
 * Takes parcels into a partition, each message once. With the messages, and in their batch, it logs a mark of how far it
 * has come. A parcel that is sent again, after a crash on either side or a cut link, is skipped up to that mark.
 */
export class Landing {
  private readonly ids = new Map<string, number>();

  constructor(
    private readonly partition: Partition,
    private readonly shipper: Shipper,
  ) {}

  take(delivery: Delivery, region: Region, parcel: number): void {
    const { partition, shipper } = this;
    const [, sections] = manifestOf(region, parcel);
    const isLogged = (traitsOf(region, parcel) & PERSISTENT) !== 0;
    const boot = bootOf(region, parcel);
    const own = this.progressOf(delivery, boot, '');
    const sets = new Map<number | string, QueueSet>();
    let index = 0;
    let at = firstMessageOf(region, parcel);
    // The shipper stores parcels of its own, which must not fall inside one of the intake's runs.
    shipper.flush();
    partition.store.log.keepTogether(() => {
      for (const [count, places, terms] of sections) {
        const key =
          places.length === 1 && terms?.loan === undefined ? places[0] : `${places} ${terms?.loan !== undefined}`;
        const set =
          sets.get(key) ??
          this.setOf(
            places.flatMap((place) => delivery.handles[place]),
            terms,
          );
        sets.set(key, set);
        const spill = terms === undefined ? undefined : set.queues[0]?.spill;
        for (let i = 0; i < count; i++, index++, at += sizeOf(region, at)) {
          if (set.queues.length === 0 || index < own.mark.count) continue;
          const isWanted =
            terms === undefined || (spill?.arrives(terms, i, sizeOf(region, at)) ?? terms.loan === undefined);
          if (isWanted) partition.intake.add(set, 0, region, at);
          this.advance(own, index + 1, isLogged);
        }
      }
      partition.intake.endRun();
    });
    if (delivery.onward !== undefined) this.sendOn(delivery, delivery.onward, region, parcel);
  }

  /** What goes on has a mark for each broker that it is for, since the ways may differ when it comes again. */
  private sendOn(delivery: Delivery, onward: readonly (readonly Address[])[], region: Region, parcel: number): void {
    const [, sections] = manifestOf(region, parcel);
    const needsLog = (traitsOf(region, parcel) & PERSISTENT) !== 0;
    const brokers = new Set(onward.flat().map(([broker]) => broker));
    const progress = new Map(
      [...brokers].map((broker) => [broker, this.progressOf(delivery, bootOf(region, parcel), broker)]),
    );
    const progressOf = ([broker]: Address): Progress => progress.get(broker) as Progress;
    let index = 0;
    let at = firstMessageOf(region, parcel);
    for (const [count, places, terms] of sections) {
      const end = index + count;
      // A parcel's share of a section is never split, so a mark lies between sections.
      const addresses = places
        .flatMap((place) => onward[place])
        .filter((address) => progressOf(address).mark.count < end);
      const consignment = new Consignment(this.shipper, addresses, {
        needsLog,
        isWhole: true,
        terms: () => terms,
        packed: (_, packed) => {
          for (const address of packed) this.advance(progressOf(address), end, needsLog);
        },
      });
      for (; index < end; index++, at += sizeOf(region, at)) consignment.send(region, at);
    }
    this.shipper.flush();
  }

  private setOf(handles: number[], terms: Terms | undefined): QueueSet {
    const { queues, retiredCount } = this.partition.setOf(handles);
    // The lender keeps a loan on its own disk.
    const set = new QueueSet(queues, retiredCount, terms?.loan === undefined);
    set.isConfirmed = true;
    return set;
  }

  /** Its mark's count says how many of this parcel's messages have been taken already. */
  private progressOf({ stream, seq, senderBoot }: Delivery, boot: number, onwardTo: string): Progress {
    const { marks } = this.partition.storage;
    const name = `${stream}\n${onwardTo}`;
    const id = this.ids.get(name) ?? createHash('sha256').update(name).digest().readUIntLE(0, 6);
    this.ids.set(name, id);
    const mark = marks.get(id);
    // A mark from the sender's future is of a broker that had this name before, on a clock that was ahead.
    const order = mark === undefined || mark.boot > senderBoot ? 1 : boot - mark.boot || seq - mark.seq;
    if (order > 0) marks.set(id, { boot, seq, count: 0 });
    return { id, mark: order < 0 ? { boot, seq, count: Infinity } : (marks.get(id) as Mark) };
  }

  private advance({ id, mark }: Progress, count: number, isLogged: boolean): void {
    mark.count = count;
    if (isLogged) this.partition.store.log.records.received(id, mark);
  }
}
