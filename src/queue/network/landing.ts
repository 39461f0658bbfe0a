import { createHash } from 'node:crypto';
import type { NetworkMap } from '../../catalog/network/map.ts';
import { PERSISTENT, sizeOf, traitsOf } from '../../codec/message.ts';
import { type Address, bootOf, firstMessageOf, manifestOf, orderAfter, type Section } from '../../codec/parcel.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { Mark } from '../../storage/log-records.ts';
import type { Partition } from '../partition.ts';
import type { Queue } from '../queue.ts';
import { QueueSet } from '../queue-set.ts';
import { Consignment, type Shipper } from './shipper.ts';

/** The sets that are kept start afresh once they name this many queues in all. */
const MAX_SET_MEMBERS = 64 * 1024;

const NO_QUEUES = new QueueSet([], 0);

/** In place of a handle, for a queue that is not the partition's. */
export const NOT_HERE = -1;

/** What one partition is to do with a parcel. Both lists follow the manifest's addresses. */
export interface Delivery {
  /** Names the queue that the parcel came from. */
  readonly stream: string;
  readonly seq: number;
  /** Of the sender's present run. */
  readonly senderBoot: number;
  /** One for each of the address's queues, or none at all. */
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
  /** By their handles. Making a set costs more than taking a message, and each message may have another. */
  private readonly sets = new Map<number | string, QueueSet>();
  private memberCount = 0;

  constructor(
    private readonly partition: Partition,
    private readonly shipper: Shipper,
    private readonly network: NetworkMap,
  ) {}

  take(delivery: Delivery, region: Region, parcel: number): void {
    const [addresses, sections] = manifestOf(region, parcel);
    const own = this.progressOf(delivery, bootOf(region, parcel), '');
    const onward = own.mark.count === 0 ? this.withStrays(delivery, addresses) : delivery.onward;
    // The shipper stores parcels of its own, which must not fall inside one of the intake's runs.
    this.shipper.flush();
    this.partition.store.log.keepTogether(() => this.unload(delivery, own, sections, region, parcel));
    if (onward !== undefined) this.sendOn(delivery, onward, sections, region, parcel);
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
    const isLogged = (traitsOf(region, parcel) & PERSISTENT) !== 0;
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
        if (set.queues.length === 0 || index < own.mark.count) continue;
        const isWanted = terms === undefined || (spill?.arrives(terms, i, sizeOf(region, at), nowMs) ?? !isLoan);
        if (isWanted) intake.add(set, 0, region, at);
        this.advance(own, index + 1, isLogged);
      }
    }
    intake.endRun();
  }

  /** A queue may have been deleted since the delivery was planned. Its namesakes live on, and get its messages. */
  private withStrays({ handles, onward }: Delivery, addresses: readonly Address[]): Delivery['onward'] {
    const isGone = (handle: number): boolean => handle !== NOT_HERE && this.liveQueue(handle) === undefined;
    if (!handles.some((own) => own.some(isGone))) return onward;
    return addresses.map((address, place) => {
      const names = address[3].filter((_, index) => isGone(handles[place][index] ?? NOT_HERE));
      return [...(onward?.[place] ?? []), ...this.network.readdress(address, names)];
    });
  }

  /** What goes on has a mark for each broker that it is for, since the ways may differ when it comes again. */
  private sendOn(
    delivery: Delivery,
    onward: readonly (readonly Address[])[],
    sections: readonly Section[],
    region: Region,
    parcel: number,
  ): void {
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

  /** Its mark's count says how many of this parcel's messages have been taken already. */
  private progressOf({ stream, seq, senderBoot }: Delivery, boot: number, onwardTo: string): Progress {
    const { marks } = this.partition.storage;
    const name = `${stream}\n${onwardTo}`;
    const id = this.ids.get(name) ?? createHash('sha256').update(name).digest().readUIntLE(0, 6);
    this.ids.set(name, id);
    const order = orderAfter(marks.get(id), { boot, seq }, senderBoot);
    if (order > 0) marks.set(id, { boot, seq, count: 0 });
    return { id, mark: order < 0 ? { boot, seq, count: Infinity } : (marks.get(id) as Mark) };
  }

  private advance({ id, mark }: Progress, count: number, isLogged: boolean): void {
    mark.count = count;
    if (isLogged) this.partition.store.log.records.received(id, mark);
  }
}
