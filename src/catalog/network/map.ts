import type { Address } from '../../codec/parcel.ts';
import {
  type Advert,
  type Fact,
  type FactKey,
  isStoredFact,
  type NetworkChange,
  type QueueFact,
  STORED_VERSION,
  storedPartOf,
} from './facts.ts';

/** What is known of one broker, this one included. */
export class Broker {
  boot = 0;
  version = STORED_VERSION;
  maxHops = 0;
  /** True if this data folder has run under that name. */
  isOwn = false;
  queueCount = 0;
  readonly facts = new Map<FactKey, Fact>();
  /** The boot of each neighbour, as this broker last said. */
  readonly links = new Map<string, number>();
  /** Infinity while no path of live links within `max_hops` leads there. */
  hops = Infinity;
  /** The neighbour with which that path begins. */
  via: string | undefined;

  constructor(readonly name: string) {}

  get isReachable(): boolean {
    return this.hops < Infinity;
  }

  get advert(): Advert {
    const { name, boot, version, maxHops } = this;
    return { broker: name, boot, version, maxHops, isWhole: true, put: [...this.facts], drop: [] };
  }
}

/** Called while a change is being applied. Facts are reported for other brokers only. */
export interface NetworkObserver {
  factAdded?(broker: Broker, fact: Fact): void;
  factRemoved?(broker: Broker, fact: Fact): void;
  /** Some link has come or gone, so paths may differ, and posts may have been lost. */
  pathsChanged?(): void;
  /** Last of all, and for this broker's own adverts too. */
  applied?(advert: Advert): void;
}

const NOWHERE: ReadonlyMap<Broker, QueueFact> = new Map();

/** Every broker's facts, and the shortest ways to them. Knowing all links is what makes cycles harmless. */
export class NetworkMap {
  readonly brokers = new Map<string, Broker>();
  /** Undefined unless this broker is part of a network. */
  self: Broker | undefined;
  readonly observers: NetworkObserver[] = [];
  /** By vhost and name. */
  private readonly homes = new Map<string, Map<string, Map<Broker, QueueFact>>>();
  private haveLinksChanged = false;

  /** The other brokers that have this queue. */
  homesOf(vhost: string, name: string): ReadonlyMap<Broker, QueueFact> {
    return this.homes.get(vhost)?.get(name) ?? NOWHERE;
  }

  /** Where a message for the queue goes: the nearest of those, or failing that one that keeps it through an outage. */
  homeOf(vhost: string, name: string): [Broker, QueueFact] | undefined {
    let best: [Broker, QueueFact] | undefined;
    for (const home of this.homesOf(vhost, name)) {
      const [{ hops, name: broker, isReachable }, { isStored }] = home;
      if (!isReachable && !isStored) continue;
      if (best === undefined || hops < best[0].hops || (hops === best[0].hops && broker < best[0].name)) best = home;
    }
    return best;
  }

  /** Where to send what was meant for these queues of the address, now that they are not there. */
  readdress([, vhost, isStored]: Address, names: readonly string[]): Address[] {
    const byBroker = new Map<string, string[]>();
    for (const name of names) {
      const broker = this.homeOf(vhost, name)?.[0].name;
      if (broker !== undefined) byBroker.getOrInsert(broker, []).push(name);
    }
    return Array.from(byBroker, ([broker, queues]) => [broker, vhost, isStored, queues]);
  }

  /** False for what is known already, or is a step from a version that is not. */
  isNews({ broker, boot, version, isWhole }: Advert): boolean {
    const known = this.brokers.get(broker);
    if (known === undefined) return isWhole;
    if (known === this.self) return false;
    if (!isWhole) return boot === known.boot && version === known.version + 1 && known.version !== STORED_VERSION;
    return known.version === STORED_VERSION || boot > known.boot || (boot === known.boot && version > known.version);
  }

  /** False if the change leaves every route as it is, as the coming and going of Redis subscriptions does. */
  changesRoutes(change: NetworkChange): boolean {
    if (change.kind === 'forget-broker' || change.advert.isWhole) return true;
    const { broker, put, drop } = change.advert;
    const facts = [...put.map(([, fact]) => fact), ...drop.map((key) => this.brokers.get(broker)?.facts.get(key))];
    return facts.some((fact) => fact !== undefined && fact.kind !== 'subscriptions');
  }

  /** Returns whether the change has a part that outlives the broker. */
  apply(change: NetworkChange): boolean {
    if (change.kind === 'forget-broker') {
      const broker = this.brokers.get(change.name) as Broker;
      for (const key of broker.facts.keys()) this.remove(broker, key);
      return this.brokers.delete(change.name);
    }
    const { advert, isOwn } = change;
    const broker = this.brokers.get(advert.broker) ?? new Broker(advert.broker);
    const touchesStored =
      advert.drop.some((key) => isStoredFact(broker.facts.get(key))) ||
      advert.put.some(([, fact]) => isStoredFact(fact));
    this.brokers.set(broker.name, broker);
    for (const key of advert.isWhole ? broker.facts.keys() : advert.drop) this.remove(broker, key);
    Object.assign(broker, { boot: advert.boot, version: advert.version, maxHops: advert.maxHops, isOwn });
    if (isOwn && advert.version !== STORED_VERSION) this.self = broker;
    for (const [key, fact] of advert.put) this.add(broker, key, fact);
    if (this.haveLinksChanged || advert.isWhole) this.findPaths();
    for (const observer of this.observers) observer.applied?.(advert);
    return advert.isWhole || (touchesStored && !isOwn);
  }

  storedChanges(): NetworkChange[] {
    return Array.from(this.brokers.values(), (broker) => storedPartOf(broker.advert, broker.isOwn));
  }

  private add(broker: Broker, key: FactKey, fact: Fact): void {
    this.remove(broker, key);
    broker.facts.set(key, fact);
    if (fact.kind === 'queue') broker.queueCount++;
    if (fact.kind === 'link') {
      broker.links.set(fact.name, fact.boot);
      this.haveLinksChanged = true;
    }
    if (broker.isOwn) return;
    if (fact.kind === 'queue') {
      this.homes.getOrInsert(fact.vhost, new Map()).getOrInsert(fact.name, new Map()).set(broker, fact);
    }
    for (const observer of this.observers) observer.factAdded?.(broker, fact);
  }

  private remove(broker: Broker, key: FactKey): void {
    const fact = broker.facts.get(key);
    if (fact === undefined) return;
    broker.facts.delete(key);
    if (fact.kind === 'queue') broker.queueCount--;
    if (fact.kind === 'link') {
      broker.links.delete(fact.name);
      this.haveLinksChanged = true;
    }
    if (broker.isOwn) return;
    if (fact.kind === 'queue') {
      const byName = this.homes.get(fact.vhost);
      const homes = byName?.get(fact.name);
      homes?.delete(broker);
      if (homes?.size === 0) byName?.delete(fact.name);
      if (byName?.size === 0) this.homes.delete(fact.vhost);
    }
    for (const observer of this.observers) observer.factRemoved?.(broker, fact);
  }

  /** A link counts once both ends have said so of each other's present run. Ties go by name, so paths hold still. */
  private findPaths(): void {
    const { self } = this;
    this.haveLinksChanged = false;
    if (self === undefined) return;
    for (const broker of this.brokers.values()) Object.assign(broker, { hops: Infinity, via: undefined });
    self.hops = 0;
    const reached = [self];
    for (const from of reached) {
      if (from.hops === self.maxHops) break;
      for (const name of [...from.links.keys()].sort()) {
        const to = this.brokers.get(name);
        if (to === undefined || to.isReachable) continue;
        if (from.links.get(name) !== to.boot || to.links.get(from.name) !== from.boot) continue;
        to.hops = from.hops + 1;
        to.via = from.via ?? name;
        reached.push(to);
      }
    }
    for (const observer of this.observers) observer.pathsChanged?.();
  }
}
