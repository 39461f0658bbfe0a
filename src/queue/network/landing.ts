import type { NetworkMap } from '../../catalog/network/map.ts';
import { PERSISTENT, sizeOf, traitsOf } from '../../codec/message.ts';
import { type Address, bootOf, firstMessageOf, manifestOf, type Section } from '../../codec/parcel.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { Partition } from '../partition.ts';
import type { Queue } from '../queue.ts';
import { QueueSet } from '../queue-set.ts';
import { Marks, type Origin, type Progress } from './marks.ts';
import type { Shipper } from './shipper.ts';
import { type Onward, sendOn } from './transit.ts';

/** The sets that are kept start afresh once they name this many queues in all. */
const MAX_SET_MEMBERS = 64 * 1024;

const NO_QUEUES = new QueueSet([], 0);

/** In place of a handle, for a queue that is not the partition's. */
export const NOT_HERE = -1;

/** What one partition is to do with a parcel. Both lists follow the manifest's addresses. */
export interface Delivery extends Origin {
  /** One for each of the address's queues, or none at all. */
  readonly handles: readonly (readonly number[])[];
  readonly onward: Onward | undefined;
}

/** Takes parcels into a partition, each message once. */
export class Landing {
  private readonly marks: Marks;
  /** By their handles. Making a set costs more than taking a message, and each message may have another. */
  private readonly sets = new Map<number | string, QueueSet>();
  private memberCount = 0;

  constructor(
    private readonly partition: Partition,
    private readonly shipper: Shipper,
    private readonly network: NetworkMap,
  ) {
    this.marks = new Marks(partition);
  }

  take(delivery: Delivery, region: Region, parcel: number): void {
    const [addresses, sections] = manifestOf(region, parcel);
    const id = { boot: bootOf(region, parcel), seq: delivery.seq };
    const isLogged = (traitsOf(region, parcel) & PERSISTENT) !== 0;
    const progressFor = (broker?: string): Progress => this.marks.progressOf(delivery, id, isLogged, broker);
    const own = progressFor();
    const onward = own.count === 0 ? this.withStrays(delivery, addresses) : delivery.onward;
    // The shipper stores parcels of its own, which must not fall inside one of the intake's runs.
    this.shipper.flush();
    this.partition.store.log.keepTogether(() => this.unload(delivery, own, sections, region, parcel));
    if (onward !== undefined) sendOn(this.shipper, onward, sections, region, parcel, progressFor);
  }

  forgetSets(): void {
    this.sets.clear();
    this.memberCount = 0;
  }

  private unload(
    delivery: Delivery,
    own: Progress,
    sections: readonly Section[],
    region: Region,
    parcel: number,
  ): void {
    const { intake, clock } = this.partition;
    const nowMs = clock.now();
    const setsByPlace: QueueSet[] = [];
    let index = 0;
    let at = firstMessageOf(region, parcel);
    for (const [count, places, terms] of sections) {
      const isLoan = terms?.loan !== undefined;
      const isPlain = places.length === 1 && !isLoan;
      const set = (isPlain && setsByPlace[places[0]]) || this.setOf(delivery, places, isLoan);
      if (isPlain) setsByPlace[places[0]] = set;
      const spill = set.queues[0]?.spill;
      for (let i = 0; i < count; i++, index++, at += sizeOf(region, at)) {
        if (set.queues.length === 0 || index < own.count) continue;
        const isWanted = terms === undefined || (spill?.arrives(terms, i, sizeOf(region, at), nowMs) ?? !isLoan);
        if (isWanted) intake.add(set, 0, region, at);
        own.advance(index + 1);
      }
    }
    intake.endRun();
  }

  /** A queue may have been deleted since the delivery was planned. Its namesakes live on, and get its messages. */
  private withStrays({ handles, onward }: Delivery, addresses: readonly Address[]): Onward | undefined {
    const isGone = (handle: number): boolean => handle !== NOT_HERE && this.liveQueue(handle) === undefined;
    if (!handles.some((own) => own.some(isGone))) return onward;
    return addresses.map((address, place) => {
      const names = address[3].filter((_, index) => isGone(handles[place][index] ?? NOT_HERE));
      return [...(onward?.[place] ?? []), ...this.network.readdress(address, names)];
    });
  }

  private liveQueue(handle: number): Queue | undefined {
    const queue = this.partition.queues.get(handle);
    return queue?.whenGone === undefined ? queue : undefined;
  }

  private setOf({ handles }: Delivery, places: readonly number[], isLoan: boolean): QueueSet {
    const { partition } = this;
    const own = places.length === 1 ? handles[places[0]] : places.flatMap((place) => handles[place]);
    if (own.length === 0) return NO_QUEUES;
    const key = own.length === 1 && !isLoan ? own[0] : `${own} ${isLoan}`;
    const known = this.sets.get(key);
    if (known !== undefined && partition.live(known) === known) return known;
    const { queues, retiredCount } = partition.setOf([...new Set(own)]);
    // The lender keeps a loan on its own disk.
    const set = new QueueSet(queues, retiredCount, !isLoan);
    set.isConfirmed = true;
    this.memberCount += own.length + 1;
    if (this.memberCount > MAX_SET_MEMBERS) this.forgetSets();
    this.sets.set(key, set);
    return set;
  }
}
