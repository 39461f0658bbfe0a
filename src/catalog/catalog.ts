import { AmqpError } from '../codec/errors.ts';
import { builtInExchanges, isBuiltInExchange } from './built-in-exchanges.ts';
import {
  type Change,
  DEFAULT_VHOST,
  type ExchangeDefinition,
  handleOf,
  plainVhost,
  type QueueDefinition,
  SYSTEM_VHOST,
  type VhostDefinition,
} from './definitions.ts';
import { type Binding, Exchange, QueueEntry, Vhost } from './entities.ts';
import { NetworkMap } from './network/map.ts';
import { assignPolicies } from './policies/assign.ts';
import { Slots } from './slots.ts';
import { accessChanges, applyAccessChange, type User } from './users.ts';

export { DEFAULT_VHOST, SYSTEM_VHOST };

export interface QueueObserver {
  queueAdded(queue: QueueEntry): void;
  queueRemoved(queue: QueueEntry): void;
  /** A policy has given it other options. */
  queueChanged?(queue: QueueEntry): void;
}

/** Told of every queue, exchange and binding that comes or goes, for whatever reason. */
export interface Watcher {
  added(entity: QueueEntry | Exchange | Binding): void;
  removed(entity: QueueEntry | Exchange | Binding): void;
}

/** All that the broker is told to have. The main thread has the original and others a replica; all apply the same changes. */
export class Catalog {
  readonly vhosts = new Map<string, Vhost>();
  readonly users = new Map<string, User>();
  readonly queuesByHandle = new Map<number, QueueEntry>();
  readonly network = new NetworkMap();
  readonly slots = new Slots();
  /** Each is called soon after a change to who may do what, once for all changes that came together. */
  readonly accessWatchers = new Set<() => void>();
  /** Undefined until one is set: the node's name stands in. */
  clusterName: string | undefined;
  /** Goes up with every change that may alter a route, so that whatever is derived from the catalog can tell when it is stale. */
  generation = 0;
  /** Goes up with every change to who may do what. */
  accessGeneration = 0;
  observer: QueueObserver | undefined;
  watcher: Watcher | undefined;
  private readonly systemVhost = new Vhost(plainVhost(SYSTEM_VHOST));
  private readonly emptyVhost = this.furnish(new Vhost(plainVhost(DEFAULT_VHOST)));

  /** A catalog that nothing routes from can do without the bindings' indexes, which take most of the memory. */
  constructor(private readonly isIndexed = true) {}

  /** Throws NOT_FOUND. A name from a client is looked up in `vhosts`, which lacks the system's own. */
  vhost(name: string): Vhost {
    const vhost = name === SYSTEM_VHOST ? this.systemVhost : this.vhosts.get(name);
    if (vhost === undefined) throw new AmqpError('NOT_FOUND', `vhost '${name}' not found`);
    return vhost;
  }

  /** `/` or, while that is deleted, one in which nothing is bound. */
  get defaultVhost(): Vhost {
    return this.vhosts.get(DEFAULT_VHOST) ?? this.emptyVhost;
  }

  queueById(id: number): QueueEntry | undefined {
    const queue = this.queuesByHandle.get(handleOf(id));
    return queue?.definition.id === id ? queue : undefined;
  }

  /** The change must be valid here. Returns whether it concerns something that outlives the broker. */
  apply(change: Change): boolean {
    if (change.kind === 'advert' || change.kind === 'forget-broker') {
      if (this.network.changesRoutes(change)) this.generation++;
      return this.network.apply(change);
    }
    this.generation++;
    switch (change.kind) {
      case 'add-exchange':
        return this.addExchange(this.vhost(change.exchange.vhost), change.exchange);
      case 'remove-exchange':
        return this.removeExchange(this.vhost(change.vhost).exchange(change.name));
      case 'add-queue':
        return this.addQueue(change.queue);
      case 'remove-queue':
        return this.removeQueue(this.queueById(change.id) as QueueEntry);
      case 'add-binding':
        return this.addBinding(this.vhost(change.binding.vhost).resolveBinding(change.binding));
      case 'remove-binding':
        return this.removeBinding(this.vhost(change.binding.vhost).findBinding(change.binding) as Binding);
      case 'assign-policies':
        assignPolicies(this.vhost(change.assignment.vhost), change.assignment, this.observer);
        return false;
      case 'set-policy':
        this.vhost(change.policy.vhost).policiesOf(change.policy.isOperator).set(change.policy.name, change.policy);
        return true;
      case 'remove-policy':
        this.vhost(change.policy.vhost).policiesOf(change.policy.isOperator).delete(change.policy.name);
        return true;
      case 'set-cluster-name':
        this.clusterName = change.name;
        return true;
      case 'set-vhost':
        this.setVhost(change.vhost);
        return true;
      case 'remove-vhost':
        this.removeVhost(this.vhost(change.name));
        return true;
      default:
        applyAccessChange(this, change);
        this.accessChanged();
        return true;
    }
  }

  /** The changes that rebuild what outlives the broker or, with `andTransient`, the rest too. */
  storedChanges(andTransient = false): Change[] {
    const vhosts = [...this.vhosts.values()];
    const exchanges = vhosts.flatMap((vhost) => [...vhost.exchanges.values()]);
    const changes: Change[] = [];
    if (this.clusterName !== undefined) changes.push({ kind: 'set-cluster-name', name: this.clusterName });
    for (const { definition, policies, operatorPolicies } of vhosts) {
      changes.push({ kind: 'set-vhost', vhost: definition });
      for (const policy of [...policies.values(), ...operatorPolicies.values()])
        changes.push({ kind: 'set-policy', policy });
    }
    for (const change of accessChanges(this)) changes.push(change);
    for (const { isStored, definition } of exchanges) {
      if ((isStored || andTransient) && !isBuiltInExchange(definition.name))
        changes.push({ kind: 'add-exchange', exchange: definition });
    }
    for (const { isStored, definition } of this.queuesByHandle.values()) {
      if (isStored || andTransient) changes.push({ kind: 'add-queue', queue: definition });
    }
    for (const { outbound } of exchanges) {
      for (const { isStored, definition } of outbound.values()) {
        if (isStored || andTransient) changes.push({ kind: 'add-binding', binding: definition });
      }
    }
    return [...changes, ...this.network.storedChanges()];
  }

  private accessChanged(): void {
    const generation = ++this.accessGeneration;
    if (this.accessWatchers.size === 0) return;
    queueMicrotask(() => {
      if (generation === this.accessGeneration) for (const review of this.accessWatchers) review();
    });
  }

  private setVhost(definition: VhostDefinition): void {
    const vhost = this.vhosts.get(definition.name);
    if (vhost === undefined) this.vhosts.set(definition.name, this.furnish(new Vhost(definition, this.slots.take())));
    else vhost.definition = definition;
  }

  /** Its queues have been removed. */
  private removeVhost(vhost: Vhost): void {
    this.accessChanged();
    for (const exchange of vhost.exchanges.values()) this.removeExchange(exchange);
    vhost.permissions.clear();
    vhost.isRemoved = true;
    this.vhosts.delete(vhost.name);
    this.slots.release(vhost.slot);
  }

  private furnish(vhost: Vhost): Vhost {
    for (const definition of builtInExchanges(vhost.name)) this.addExchange(vhost, definition);
    return vhost;
  }

  private addExchange(vhost: Vhost, definition: ExchangeDefinition): boolean {
    const exchange = new Exchange(definition, vhost);
    vhost.exchanges.set(definition.name, exchange);
    this.watcher?.added(exchange);
    return exchange.isStored;
  }

  private removeExchange(exchange: Exchange): boolean {
    for (const binding of exchange.outbound.values()) this.removeBinding(binding);
    for (const binding of exchange.inbound) this.removeBinding(binding);
    exchange.vhost.exchanges.delete(exchange.definition.name);
    this.watcher?.removed(exchange);
    return exchange.isStored;
  }

  private addQueue(definition: QueueDefinition): boolean {
    const queue = new QueueEntry(definition);
    const vhost = this.vhost(definition.vhost);
    if (definition.isDelayStore) vhost.exchange(definition.name).delayStore = queue;
    else vhost.queues.set(definition.name, queue);
    this.queuesByHandle.set(queue.handle, queue);
    this.watcher?.added(queue);
    this.observer?.queueAdded(queue);
    return queue.isStored;
  }

  private removeQueue(queue: QueueEntry): boolean {
    for (const binding of queue.inbound) this.removeBinding(binding);
    const vhost = this.vhost(queue.definition.vhost);
    if (queue.definition.isDelayStore) vhost.exchange(queue.definition.name).delayStore = undefined;
    else vhost.queues.delete(queue.definition.name);
    this.queuesByHandle.delete(queue.handle);
    this.watcher?.removed(queue);
    this.observer?.queueRemoved(queue);
    return queue.isStored;
  }

  private addBinding(binding: Binding): boolean {
    binding.source.outbound.set(binding.key, binding);
    if (this.isIndexed) binding.source.matcher.add(binding);
    binding.target.inbound.add(binding);
    this.watcher?.added(binding);
    return binding.isStored;
  }

  private removeBinding(binding: Binding): boolean {
    binding.source.outbound.delete(binding.key);
    if (this.isIndexed) binding.source.matcher.remove(binding);
    binding.target.inbound.delete(binding);
    this.watcher?.removed(binding);
    return binding.isStored;
  }
}
