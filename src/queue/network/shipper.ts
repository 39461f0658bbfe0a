import { type HiddenKind, parseHiddenName } from '../../catalog/network/hidden-queues.ts';
import type { Broker, NetworkMap } from '../../catalog/network/map.ts';
import { sizeOf, traitsOf } from '../../codec/message.ts';
import { type Address, copyParcel } from '../../codec/parcel.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { Partition } from '../partition.ts';
import type { Queue } from '../queue.ts';
import { type Abroad, QueueSet } from '../queue-set.ts';
import { Bundle, type Leg, type Source } from './bundle.ts';

const ADDRESS_BYTES = 32;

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
    let { bundle } = leg;
    if (bundle === undefined || bundle.isClosed || !(bundle.hasRoomFor(sizeBytes) || leg.source?.isWhole)) {
      bundle = leg.bundle = this.bundleFor(leg.queue, sizeBytes);
      bundle.manifestBytes += leg.manifestBytes;
    }
    bundle.add(leg, region, offset, isRepeat);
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
    if (open?.hasRoomFor(sizeBytes) && open.takesAddresses) return open;
    if (open !== undefined) open.isClosed = true;
    const bundle = new Bundle(queue);
    this.open.set(queue, bundle);
    this.bundles.push(bundle);
    return bundle;
  }

  private pack(bundle: Bundle): void {
    const { arena } = this.partition;
    const parcel = bundle.pack(arena, this.boot);
    this.store(bundle.queue, arena.allocated, parcel, () => bundle.tellSources());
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
    const set = this.sets.getOrInsertComputed(queue, () => new QueueSet([queue], 0));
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
