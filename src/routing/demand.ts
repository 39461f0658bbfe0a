import type { Catalog } from '../catalog/catalog.ts';
import type { BindingDefinition, ExchangeDefinition } from '../catalog/definitions.ts';
import { type Binding, bindingKey, Exchange, type Vhost } from '../catalog/entities.ts';
import type { BindingFact, Fact } from '../catalog/network/facts.ts';
import type { Broker, NetworkObserver } from '../catalog/network/map.ts';
import { decodeTable, type FieldTable } from '../codec/field-table.ts';
import { createMatcher } from './matchers/index.ts';
import type { Bound, Matcher } from './matchers/matcher.ts';
import { RemoteQueue } from './route.ts';

/** This type picks one of all its bindings, so those of different brokers cannot be matched apart. */
const PICKS_ONE = 'x-consistent-hash';
const NO_FIELDS: FieldTable = new Map();

/** A binding that other brokers have. Its destination is looked up by name, since it may be here or there. */
export class RemoteBinding implements Bound {
  readonly routingKey: string;
  readonly arguments: FieldTable;
  readonly destination: string;
  readonly target = undefined;
  brokerCount = 0;

  constructor(
    readonly definition: BindingDefinition,
    readonly key: string,
    readonly routingType: string,
  ) {
    this.routingKey = definition.routingKey;
    this.arguments = definition.arguments.length > 0 ? decodeTable(definition.arguments) : NO_FIELDS;
    this.destination = `${definition.destinationKind} ${definition.destination}`;
  }
}

export type AnyMatcher = Matcher<Binding | RemoteBinding>;

/** What other brokers have under one exchange's name. They need not agree on its type. */
class Shadow {
  readonly definitions = new Map<Broker, ExchangeDefinition>();
  readonly bindings = new Map<string, RemoteBinding>();
  readonly matchers = new Map<string, AnyMatcher>();

  bind({ definition, routingType }: BindingFact, step: 1 | -1): void {
    const ownKey = bindingKey(definition);
    const key = routingType + ownKey;
    const binding = this.bindings.get(key) ?? new RemoteBinding(definition, ownKey, routingType);
    binding.brokerCount += step;
    if (binding.brokerCount === 0) {
      this.bindings.delete(key);
      this.matchers.get(routingType)?.remove(binding);
    } else if (!this.bindings.has(key)) {
      this.bindings.set(key, binding);
      if (routingType === PICKS_ONE) return;
      if (!this.matchers.has(routingType)) this.matchers.set(routingType, createMatcher(routingType, NO_FIELDS));
      this.matchers.get(routingType)?.add(binding);
    }
  }

  matchersBeside(exchange: Exchange): AnyMatcher[] {
    const matchers = [...this.matchers.values()];
    if (exchange.options.routingType !== PICKS_ONE) return [exchange.matcher as AnyMatcher, ...matchers];
    const joint: AnyMatcher = createMatcher(PICKS_ONE, decodeTable(exchange.definition.arguments));
    for (const binding of exchange.outbound.values()) joint.add(binding);
    for (const binding of this.bindings.values()) {
      if (binding.routingType === PICKS_ONE && !exchange.outbound.has(binding.key)) joint.add(binding);
    }
    return [joint, ...matchers];
  }
}

const pathOf = (vhost: string, name: string): string => `${vhost.length} ${vhost}${name}`;

/** The exchanges, bindings and queues of the other brokers, in the form that routing needs. */
export class Demand implements NetworkObserver {
  private readonly shadows = new Map<string, Shadow>();
  /** These three hold until `refresh`. A walk marks what it visits, so each name must keep its one object. */
  private readonly standIns = new Map<Shadow, Exchange>();
  private readonly remoteQueues = new Map<object, RemoteQueue>();
  private readonly matchers = new Map<Exchange, AnyMatcher[] | null>();

  constructor(private readonly catalog: Catalog) {
    catalog.network.observers.push(this);
  }

  factAdded(broker: Broker, fact: Fact): void {
    this.change(broker, fact, 1);
  }

  factRemoved(broker: Broker, fact: Fact): void {
    this.change(broker, fact, -1);
  }

  /** Called after the catalog has changed. */
  refresh(): void {
    this.standIns.clear();
    this.remoteQueues.clear();
    this.matchers.clear();
  }

  isBound({ vhost, definition }: Exchange): boolean {
    return (this.shadows.get(pathOf(vhost.name, definition.name))?.bindings.size ?? 0) > 0;
  }

  /** Stands in for an exchange that this broker does not have. */
  exchange(vhost: Vhost, name: string): Exchange | undefined {
    const shadow = this.shadows.get(pathOf(vhost.name, name));
    if (shadow === undefined || shadow.definitions.size === 0) return undefined;
    const [definition] = shadow.definitions.values();
    const standIn = this.standIns.get(shadow) ?? new Exchange(definition, vhost);
    this.standIns.set(shadow, standIn);
    return standIn;
  }

  /** Stands in for a queue that this broker does not have. */
  queue(vhost: Vhost, name: string): RemoteQueue | undefined {
    const { network } = this.catalog;
    const homes = network.homesOf(vhost.name, name);
    const known = this.remoteQueues.get(homes);
    const home = known === undefined ? network.homeOf(vhost.name, name) : undefined;
    if (home === undefined) return known;
    const queue = new RemoteQueue(this.remoteQueues.size, home[0].name, home[1]);
    this.remoteQueues.set(homes, queue);
    return queue;
  }

  /** All that is bound to the exchange, on any broker; null if that is only what its own matcher has. */
  matchersOf(exchange: Exchange): AnyMatcher[] | null {
    let matchers = this.matchers.get(exchange);
    if (matchers === undefined) {
      const shadow = this.shadows.get(pathOf(exchange.vhost.name, exchange.definition.name));
      matchers = shadow !== undefined && shadow.bindings.size > 0 ? shadow.matchersBeside(exchange) : null;
      this.matchers.set(exchange, matchers);
    }
    return matchers;
  }

  private change(broker: Broker, fact: Fact, step: 1 | -1): void {
    if (fact.kind !== 'exchange' && fact.kind !== 'binding') return;
    const path = pathOf(
      fact.definition.vhost,
      fact.kind === 'exchange' ? fact.definition.name : fact.definition.source,
    );
    const shadow = this.shadows.get(path) ?? new Shadow();
    if (fact.kind === 'binding') shadow.bind(fact, step);
    else if (step > 0) shadow.definitions.set(broker, fact.definition);
    else shadow.definitions.delete(broker);
    if (shadow.definitions.size + shadow.bindings.size > 0) this.shadows.set(path, shadow);
    else this.shadows.delete(path);
  }
}
