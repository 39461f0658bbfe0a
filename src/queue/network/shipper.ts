import { type HiddenKind, parseHiddenName } from '../../catalog/network/hidden-queues.ts';
import type { Broker, NetworkMap } from '../../catalog/network/map.ts';
import { markAsRepeat, PERSISTENT, sizeOf, traitsOf } from '../../codec/message.ts';
import { type Address, beginParcel, copyParcel, type Section, type Terms } from '../../codec/parcel.ts';
import { KiB } from '../../config/units.ts';
import { copy, type Region } from '../../shared-memory/region.ts';
import type { Partition } from '../partition.ts';
import type { Queue } from '../queue.ts';
import { type Abroad, QueueSet } from '../queue-set.ts';

/** A parcel takes no further message beyond this size. A few fit a slab, and one a page. */
const PARCEL_BYTES = 192 * KiB;
/** Nor a message for further addresses once its manifest is about this large. */
const MANIFEST_BYTES = 512 * KiB;
const ADDRESS_BYTES = 32;

/** Where the messages of a consignment come from, if that must hear of them. */
export interface Source {
  /** True if the parcel is to be logged whatever the messages are. */
  readonly needsLog: boolean;
  /** True if the messages must share a parcel. They have shared one before, so it stays small. */
  readonly isWhole: boolean;
  /** For the `count` messages after those that it was last asked about. */
  terms(count: number): Terms | undefined;
  /** They are in a parcel. What this writes to the log is in the parcel's batch. */
  packed(count: number, addresses: readonly Address[]): void;
}

/** The addresses of a consignment that lie the same way. */
interface Leg {
  readonly queue: Queue;
  readonly addresses: Address[];
  readonly source: Source | undefined;
  isStored: boolean;
  /** About what the addresses add to a manifest. */
  manifestBytes: number;
  bundle: Bundle | undefined;
}

/** The messages of a parcel to come. They stay where they are until the turn ends. */
class Bundle {
  readonly runs: { readonly leg: Leg; count: number }[] = [];
  readonly regions: Region[] = [];
  /** The complement of the offset, for a message that is to be marked as a repeat. */
  readonly offsets: number[] = [];
  sizeBytes = 0;
  manifestBytes = 0;
  isPersistent = false;
  /** True once a later bundle has begun, so that no message overtakes that one's. */
  isClosed = false;

  constructor(readonly queue: Queue) {}
}

/** Messages that all go to the same addresses. */
export class Consignment implements Abroad {
  private legs: Leg[] = [];
  private flushCount = -1;

  constructor(
    private readonly shipper: Shipper,
    private readonly addresses: readonly Address[],
    private readonly source?: Source,
  ) {}

  send(region: Region, offset: number, isRepeat = false): void {
    const { shipper } = this;
    if (this.flushCount !== shipper.flushCount) this.legs = shipper.legsOf(this.addresses, this.source);
    this.flushCount = shipper.flushCount;
    for (let i = 0; i < this.legs.length; i++) shipper.add(this.legs[i], region, offset, isRepeat);
  }
}

/**
 * Packs a partition's messages for other brokers into parcels, and queues each for the link that leads towards them.
 * A parcel is sent only once it is synced: after a crash, whatever a neighbour has seen is still here, under its number.
 */
export class Shipper {
  /** The ways can change only between flushes. */
  flushCount = 0;
  /** By the broker that they are for. */
  private readonly hidden = { out: new Map<string, Queue>(), held: new Map<string, Queue>() };
  /** The brokers whose held parcels may be ready to be passed on. */
  private readonly stirred = new Set<string>();
  private readonly open = new Map<Queue, Bundle>();
  private readonly bundles: Bundle[] = [];
  private readonly unsynced: { readonly queue: Queue; readonly seq: number; isSynced: boolean }[] = [];
  private readonly sets = new WeakMap<Queue, QueueSet>();

  constructor(
    private readonly partition: Partition,
    private readonly network: NetworkMap,
  ) {}

  /** Told of each hidden queue of the partition. */
  added(queue: Queue): void {
    const { kind, broker } = parseHiddenName(queue.entry.definition.name);
    this.hidden[kind].set(broker, queue);
  }

  removed(queue: Queue): void {
    const { kind, broker } = parseHiddenName(queue.entry.definition.name);
    this.hidden[kind].delete(broker);
  }

  dispatched(queue: Queue): void {
    const { kind, broker } = parseHiddenName(queue.entry.definition.name);
    if (kind === 'held' && queue.readyCount > 0) this.stirred.add(broker);
  }

  pathsChanged(): void {
    for (const held of this.hidden.held.values()) this.partition.schedule(held);
  }

  /** An address on a broker that has been forgotten has no leg. */
  legsOf(addresses: readonly Address[], source: Source | undefined): Leg[] {
    const legs: Leg[] = [];
    for (const address of addresses) {
      const [broker, , isStored, names] = address;
      const held = this.queueOf('held', broker);
      const queue = (held?.readyCount ? undefined : this.outboxTo(broker)) ?? held;
      if (queue === undefined) continue;
      const manifestBytes = names.reduce((sum, name) => sum + name.length + 1, ADDRESS_BYTES);
      const leg = legs.find((other) => other.queue === queue);
      if (leg === undefined)
        legs.push({ queue, addresses: [address], source, isStored, manifestBytes, bundle: undefined });
      else {
        leg.addresses.push(address);
        leg.isStored ||= isStored;
        leg.manifestBytes += manifestBytes;
      }
    }
    return legs;
  }

  add(leg: Leg, region: Region, offset: number, isRepeat: boolean): void {
    const sizeBytes = sizeOf(region, offset);
    const isFull = leg.bundle !== undefined && leg.bundle.sizeBytes + sizeBytes > PARCEL_BYTES && !leg.source?.isWhole;
    if (leg.bundle?.isClosed !== false || isFull) {
      leg.bundle = this.bundleFor(leg.queue, sizeBytes);
      leg.bundle.manifestBytes += leg.manifestBytes;
    }
    const { bundle } = leg;
    const run = bundle.runs.at(-1);
    if (run?.leg === leg) run.count++;
    else bundle.runs.push({ leg, count: 1 });
    bundle.regions.push(region);
    bundle.offsets.push(isRepeat ? ~offset : offset);
    bundle.sizeBytes += sizeBytes;
    bundle.isPersistent ||=
      (leg.isStored && (traitsOf(region, offset) & PERSISTENT) !== 0) || leg.source?.needsLog === true;
  }

  /** Must come before the turn ends or the catalog changes. */
  flush(): void {
    this.flushCount++;
    if (this.bundles.length > 0) {
      this.open.clear();
      for (const bundle of this.bundles.splice(0)) this.pack(bundle);
    }
    for (const broker of this.stirred) {
      this.stirred.delete(broker);
      const held = this.queueOf('held', broker);
      if (held === undefined) continue;
      try {
        this.passOn(held, broker);
      } catch (error) {
        this.partition.stopIfDamaged(held, error);
      }
    }
  }

  private get boot(): number {
    return (this.network.self as Broker).boot;
  }

  private queueOf(kind: HiddenKind, broker: string): Queue | undefined {
    const queue = this.hidden[kind].get(broker);
    return queue?.whenGone === undefined ? queue : undefined;
  }

  private outboxTo(broker: string): Queue | undefined {
    const via = this.network.brokers.get(broker)?.via;
    return via === undefined ? undefined : this.queueOf('out', via);
  }

  private bundleFor(queue: Queue, sizeBytes: number): Bundle {
    const open = this.open.get(queue);
    if (open !== undefined && open.sizeBytes + sizeBytes <= PARCEL_BYTES && open.manifestBytes < MANIFEST_BYTES)
      return open;
    if (open !== undefined) open.isClosed = true;
    const bundle = new Bundle(queue);
    this.open.set(queue, bundle);
    this.bundles.push(bundle);
    return bundle;
  }

  private pack({ queue, runs, regions, offsets, sizeBytes, isPersistent }: Bundle): void {
    const { arena } = this.partition;
    const places = new Map<Address, number>();
    const placeOf = (address: Address): number => places.get(address) ?? places.set(address, places.size).size - 1;
    const sections = runs.map(
      ({ leg: { addresses, source }, count }): Section => [count, addresses.map(placeOf), source?.terms(count)],
    );
    const parcel = beginParcel(
      arena,
      [[...places.keys()], sections],
      sizeBytes,
      this.boot,
      isPersistent ? PERSISTENT : 0,
    );
    const region = arena.allocated;
    let at = parcel + sizeOf(region, parcel) - sizeBytes;
    for (let i = 0; i < offsets.length; i++) {
      const offset = offsets[i] < 0 ? ~offsets[i] : offsets[i];
      const messageBytes = sizeOf(regions[i], offset);
      copy(regions[i], offset, messageBytes, region, at);
      if (offsets[i] < 0) markAsRepeat(region, at);
      at += messageBytes;
    }
    this.store(queue, region, parcel, () => {
      for (const { leg, count } of runs) leg.source?.packed(count, leg.addresses);
    });
  }

  /** Held parcels have never been sent, so they may take whatever way has opened. */
  private passOn(held: Queue, broker: string): void {
    const { partition } = this;
    const outbox = this.outboxTo(broker);
    if (outbox === undefined || !partition.isWorking(held)) return;
    for (const lane = held.front(); !lane.isEmpty && held.mayWorkOn(lane.first);) {
      const seq = lane.first;
      const offset = partition.store.locate(seq);
      const parcel = copyParcel(partition.arena, partition.store.region, offset, this.boot);
      partition.budget -= sizeOf(partition.arena.allocated, parcel);
      held.take(lane, 1);
      this.store(outbox, partition.arena.allocated, parcel, () => held.finish(seq, 1));
    }
  }

  private store(queue: Queue, region: Region, parcel: number, settleSources: () => void): void {
    const { store } = this.partition;
    const set = this.sets.get(queue) ?? new QueueSet([queue], 0);
    this.sets.set(queue, set);
    const targets = set.targetsFor(traitsOf(region, parcel));
    const entry = { queue, seq: store.nextSeq, isSynced: targets === undefined };
    store.log.keepTogether(() => {
      store.add(region, parcel, 1, targets);
      settleSources();
    });
    if (parseHiddenName(queue.entry.definition.name).kind === 'held') {
      queue.enqueue(entry.seq, 1, 0);
      return;
    }
    this.unsynced.push(entry);
    if (entry.isSynced) this.releaseSynced();
    else {
      store.log.whenSynced(() => {
        entry.isSynced = true;
        this.releaseSynced();
      });
    }
  }

  private releaseSynced(): void {
    const { unsynced } = this;
    let count = 0;
    for (; count < unsynced.length && unsynced[count].isSynced; count++) {
      const { queue, seq } = unsynced[count];
      if (queue.whenGone === undefined) queue.enqueue(seq, 1, 0);
      else queue.finish(seq, 1);
    }
    unsynced.splice(0, count);
  }
}
