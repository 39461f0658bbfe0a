import { matchesName } from '../../config/name-pattern.ts';
import { brokerNameOf, type Settings } from '../../config/settings.ts';
import type { Catalog } from '../catalog.ts';
import { NO_ARGUMENTS, NO_OWNER, type QueueRequest, SYSTEM_VHOST } from '../definitions.ts';
import { type Binding, Exchange, QueueEntry } from '../entities.ts';
import {
  type Advert,
  type Fact,
  type FactKey,
  type NamedFact,
  type NetworkChange,
  type NetworkEdit,
  storedPartOf,
} from './facts.ts';
import { type HiddenKind, hiddenName } from './hidden-queues.ts';

export type Entity = QueueEntry | Exchange | Binding;

export type NetworkSettings = Pick<
  Settings,
  'nodeName' | 'clusterName' | 'networkMaxHops' | 'networkInclude' | 'networkExclude'
>;

/** What the advertiser needs of the catalog's writer. */
export interface AdvertiserHost {
  readonly partitionCount: number;
  declare(queue: QueueRequest, partition: number): void;
  /** Told of each change once the catalog has it, with what is to be stored of it. */
  record(change: NetworkChange, stored: NetworkChange | undefined): void;
}

/** Whether a queue or a channel of this name is shared with other brokers. */
export const crossesLinks = (settings: NetworkSettings, name: string): boolean =>
  settings.networkInclude.some((pattern) => matchesName(pattern, name)) &&
  !settings.networkExclude.some((pattern) => matchesName(pattern, name));

function factOf(entity: Entity): Fact | undefined {
  const { isStored } = entity;
  if (entity instanceof Exchange) return { kind: 'exchange', definition: entity.definition, isStored };
  if (!(entity instanceof QueueEntry)) {
    return { kind: 'binding', definition: entity.definition, routingType: entity.source.options.routingType, isStored };
  }
  const { vhost, name, owner, isDelayStore } = entity.definition;
  if (isDelayStore || vhost === SYSTEM_VHOST) return undefined;
  return { kind: 'queue', vhost, name, isStored, isExclusive: owner !== NO_OWNER };
}

const keyOf = (fact: NamedFact): string => `${fact.kind} ${fact.name}`;

/** On the main thread: keeps this broker's facts in step with its catalog, and takes in those of the others. */
export class Advertiser {
  private readonly boot: number;
  private version = 0;
  private readonly keys = new Map<Entity, number>();
  private nextKey = 0;
  /** True at the start, when there may be more partitions than before, and when a release has deleted some. */
  private mayLackHidden = true;
  /** The next advert. A key that is in both is dropped first. */
  private readonly put = new Map<FactKey, Fact>();
  private readonly drop = new Set<FactKey>();

  constructor(
    private readonly catalog: Catalog,
    private readonly settings: NetworkSettings,
    private readonly host: AdvertiserHost,
  ) {
    // The clock orders the runs of a folder that has been wiped or restored, and the stored boot guards against the clock.
    this.boot = Math.max(Date.now(), (catalog.network.brokers.get(brokerNameOf(settings))?.boot ?? 0) + 1);
    for (const queue of catalog.queuesByHandle.values()) this.added(queue);
    for (const exchange of [...catalog.vhosts.values()].flatMap((vhost) => [...vhost.exchanges.values()])) {
      this.added(exchange);
      for (const binding of exchange.outbound.values()) this.added(binding);
    }
    catalog.watcher = this;
  }

  added(entity: Entity): void {
    const fact = factOf(entity);
    if (fact === undefined || !this.admits(fact)) return;
    this.keys.set(entity, this.nextKey);
    this.put.set(this.nextKey++, fact);
  }

  removed(entity: Entity): void {
    this.mayLackHidden ||= entity.definition.vhost === SYSTEM_VHOST;
    const key = this.keys.get(entity);
    if (key === undefined) return;
    this.keys.delete(entity);
    if (!this.put.delete(key)) this.drop.add(key);
  }

  /** Returns whether anything changed. */
  edit(edit: NetworkEdit): boolean {
    if (edit.kind === 'learn') return this.learn(edit.advert);
    if (edit.kind === 'forget') {
      if (this.catalog.network.brokers.get(edit.name)?.isReachable !== false) return false;
      const change = { kind: 'forget-broker', name: edit.name } as const;
      this.catalog.apply(change);
      this.host.record(change, change);
      return true;
    }
    for (const fact of edit.drop) {
      this.put.delete(keyOf(fact));
      this.drop.add(keyOf(fact));
    }
    for (const fact of edit.put) {
      if (fact.kind === 'link') this.declareHidden(fact.name, ['out', 'held']);
      this.put.set(keyOf(fact), fact);
    }
    return true;
  }

  /** Called before each group commits, so that no worker sees a queue or a binding without its fact. */
  flush(): void {
    // Not in the first flush, when a new partition has no files yet.
    if (this.mayLackHidden && this.version > 0) {
      this.mayLackHidden = false;
      for (const { name, isOwn } of this.catalog.network.brokers.values())
        if (!isOwn) this.declareHidden(name, ['held']);
    }
    if (this.version > 0 && this.put.size === 0 && this.drop.size === 0) return;
    const [broker, maxHops] = [brokerNameOf(this.settings), this.settings.networkMaxHops];
    const [put, drop] = [[...this.put], [...this.drop]];
    this.put.clear();
    this.drop.clear();
    const version = ++this.version;
    this.apply({ broker, boot: this.boot, version, maxHops, isWhole: version === 1, put, drop }, true);
  }

  private learn(advert: Advert): boolean {
    if (!this.catalog.network.isNews(advert)) return false;
    if (advert.isWhole) this.declareHidden(advert.broker, ['held']);
    this.apply({ ...advert, put: advert.put.filter(([, fact]) => this.admits(fact)) }, false);
    return true;
  }

  private apply(advert: Advert, isOwn: boolean): void {
    const change = { kind: 'advert', advert, isOwn } as const;
    this.host.record(change, this.catalog.apply(change) ? storedPartOf(advert, isOwn) : undefined);
  }

  /** A fact that this broker does not admit is not passed on either. */
  private admits(fact: Fact): boolean {
    if (fact.kind === 'queue') return crossesLinks(this.settings, fact.name);
    if (fact.kind !== 'binding' || fact.definition.destinationKind !== 'queue') return true;
    return crossesLinks(this.settings, fact.definition.destination);
  }

  private declareHidden(broker: string, kinds: HiddenKind[]): void {
    const queue = { vhost: SYSTEM_VHOST, durable: true, autoDelete: false, owner: NO_OWNER, arguments: NO_ARGUMENTS };
    for (let partition = 0; partition < this.host.partitionCount; partition++) {
      for (const kind of kinds) this.host.declare({ ...queue, name: hiddenName(kind, partition, broker) }, partition);
    }
  }
}
