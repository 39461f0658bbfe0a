import { pack } from 'msgpackr';
import type { Catalog } from '../../catalog/catalog.ts';
import { NO_OWNER, SYSTEM_VHOST } from '../../catalog/definitions.ts';
import { crossesLinks } from '../../catalog/network/advertiser.ts';
import type { Fact } from '../../catalog/network/facts.ts';
import type { Broker, NetworkMap, NetworkObserver } from '../../catalog/network/map.ts';
import type { Address } from '../../codec/parcel.ts';
import { type QueueSettings, queueSettingsFor } from '../../config/queue-settings.ts';
import type { Settings } from '../../config/settings.ts';
import type { Partition } from '../partition.ts';
import type { Queue } from '../queue.ts';
import { QueueSet } from '../queue-set.ts';
import type { DockHooks } from './hooks.ts';
import { Landing } from './landing.ts';
import type { AddressedNote, Note } from './note.ts';
import { Consignment, Shipper } from './shipper.ts';
import { Spill, type SpillHost } from './spill.ts';

/** When a link comes or goes every shared queue is reviewed. This many take a few milliseconds. */
const REVIEWS_AT_ONCE = 1024;
/** Notes that nobody waits for are spaced so that a partition sends each partner about this many a millisecond, at most. */
const LEISURELY_NOTES_PER_MS = 2;
const LEAST_LEISURE_MS = 20;

export type HandledNote = readonly [queueHandle: number, note: Note];

export interface DockContext {
  readonly catalog: Catalog;
  readonly settings: Settings;
  requestTurn(): void;
  post(broker: string, notes: Uint8Array): void;
}

/** Where a partition meets the network. */
export class Dock implements DockHooks, SpillHost, NetworkObserver {
  readonly network: NetworkMap;
  readonly shipper: Shipper;
  readonly landing: Landing;
  private readonly touched: Spill[] = [];
  private readonly notes = new Map<string, AddressedNote[]>();

  constructor(
    private readonly partition: Partition,
    private readonly number: number,
    private readonly context: DockContext,
  ) {
    this.network = context.catalog.network;
    this.shipper = new Shipper(partition, this.network);
    this.landing = new Landing(partition, this.shipper, this.network);
    this.network.observers.push(this);
    for (const queue of partition.queues.values()) this.added(queue);
  }

  /** From here on clients can connect, and the redistribution delay runs. */
  start(): void {
    for (const queue of this.partition.queues.values()) queue.spill?.gate.startDelay();
  }

  added(queue: Queue): void {
    const { vhost, name, owner, isDelayStore } = queue.entry.definition;
    if (vhost === SYSTEM_VHOST) this.shipper.added(queue);
    else if (owner === NO_OWNER && !isDelayStore && crossesLinks(this.context.settings, name)) {
      queue.spill = new Spill(queue, this);
    }
  }

  removed(queue: Queue): void {
    this.shipper.flush();
    this.landing.forgetSets();
    queue.spill?.close();
    if (queue.entry.definition.vhost === SYSTEM_VHOST) this.shipper.removed(queue);
  }

  dispatched(queue: Queue): void {
    if (queue.spill !== undefined) queue.spill.touch();
    else if (queue.entry.definition.vhost === SYSTEM_VHOST) this.shipper.dispatched(queue);
  }

  setOf(addresses: readonly Address[]): QueueSet {
    const set = new QueueSet([], -1);
    set.abroad = new Consignment(this.shipper, addresses);
    return set;
  }

  hear(from: string, notes: readonly HandledNote[]): void {
    // What is waiting for its parcel was sent on the terms so far.
    this.shipper.flush();
    for (const [handle, note] of notes) {
      const queue = this.partition.queues.get(handle);
      if (queue?.whenGone === undefined) queue?.spill?.hear(from, note);
    }
  }

  seal(): void {
    this.shipper.flush();
  }

  flush(): void {
    this.shipper.flush();
    if (this.touched.length === 0 || this.partition.isStopping) return;
    for (const spill of this.touched.splice(0, REVIEWS_AT_ONCE)) spill.review();
    for (const [broker, notes] of this.notes) this.context.post(broker, pack(notes));
    this.notes.clear();
  }

  get hasWork(): boolean {
    return this.touched.length > 0 && !this.partition.isStopping;
  }

  get leisureMs(): number {
    return Math.max(LEAST_LEISURE_MS, this.partition.queues.size / LEISURELY_NOTES_PER_MS);
  }

  factAdded(_broker: Broker, fact: Fact): void {
    const entry =
      fact.kind === 'queue' ? this.context.catalog.vhosts.get(fact.vhost)?.queues.get(fact.name) : undefined;
    if (entry?.definition.partition === this.number) this.partition.queues.get(entry.handle)?.spill?.meetAgain();
  }

  factRemoved(broker: Broker, fact: Fact): void {
    this.factAdded(broker, fact);
  }

  pathsChanged(): void {
    for (const queue of this.partition.queues.values()) queue.spill?.meetAgain();
    this.shipper.pathsChanged();
  }

  settingsOf(queue: Queue): QueueSettings {
    return queueSettingsFor(this.context.settings.queueSettings, queue.entry.definition.name);
  }

  reviewSoon(spill: Spill): void {
    if (this.touched.push(spill) === 1) this.context.requestTurn();
  }

  tell(broker: string, { entry }: Queue, note: Note): void {
    this.notes.getOrInsert(broker, []).push([entry.definition.vhost, entry.definition.name, note]);
  }
}
