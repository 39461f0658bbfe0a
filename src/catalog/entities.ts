import { AmqpError } from '../codec/errors.ts';
import { canonicalTable, decodeTable, type FieldTable } from '../codec/field-table.ts';
import { createMatcher } from '../routing/matchers/index.ts';
import type { Bound, Matcher } from '../routing/matchers/matcher.ts';
import {
  type BindingDefinition,
  describe,
  type ExchangeDefinition,
  handleOf,
  NO_OWNER,
  type PermissionDefinition,
  type PolicyDefinition,
  type PolicySettings,
  PUBSUB_EXCHANGE,
  type QueueDefinition,
  type TopicPermissionDefinition,
  type VhostDefinition,
} from './definitions.ts';
import { type ExchangeOptions, exchangeOptions } from './exchange-options.ts';
import { mergeSettings, NO_SETTINGS } from './policies/settings.ts';
import { type QueueOptions, queueOptions } from './queue-options.ts';

export class QueueEntry {
  readonly handle: number;
  /** Whether it outlives the broker. An exclusive queue ends with its connection, durable or not. */
  readonly isStored: boolean;
  /** From its arguments and its policies. A change of policy replaces it. */
  options: QueueOptions;
  policy: PolicyDefinition | undefined;
  operatorPolicy: PolicyDefinition | undefined;
  readonly inbound = new Set<Binding>();
  /** For the router: the last walk that reached it. */
  visit = 0;

  constructor(readonly definition: QueueDefinition) {
    this.handle = handleOf(definition.id);
    this.options = queueOptions(definition);
    this.isStored = definition.durable && definition.owner === NO_OWNER;
  }

  /** What its two policies say together: RabbitMQ's `effective_policy_definition`. */
  get policySettings(): PolicySettings {
    return mergeSettings(this.policy?.definition ?? NO_SETTINGS, this.operatorPolicy?.definition ?? NO_SETTINGS);
  }
}

export class Traffic {
  published = 0;
  /** Once for each queue that a message was routed to. */
  routed = 0;

  constructor(readonly sinceMs: number) {}
}

export class Exchange {
  /** From its arguments and its policy. A change of policy replaces it. */
  options: ExchangeOptions;
  policy: PolicyDefinition | undefined;
  readonly isStored: boolean;
  readonly isBridge: boolean;
  readonly outbound = new Map<string, Binding>();
  readonly inbound = new Set<Binding>();
  readonly matcher: Matcher<Binding>;
  delayStore: QueueEntry | undefined;
  /** What this thread's clients have published to it, once they have. */
  traffic: Traffic | undefined;
  /** For the router: the last walk that reached it. */
  visit = 0;

  constructor(
    readonly definition: ExchangeDefinition,
    readonly vhost: Vhost,
  ) {
    this.options = exchangeOptions(definition);
    this.isStored = definition.durable;
    this.isBridge = definition.name === PUBSUB_EXCHANGE;
    this.matcher = createMatcher(this.options.routingType, decodeTable(definition.arguments));
  }
}

const NO_FIELDS: FieldTable = new Map();

/** Two bindings of one exchange are the same if this is. */
export function bindingKey({ destinationKind, destination, routingKey, arguments: args }: BindingDefinition): string {
  return JSON.stringify([destinationKind, destination, routingKey, canonicalTable(decodeTable(args))]);
}

export class Binding implements Bound {
  readonly routingKey: string;
  readonly arguments: FieldTable;
  readonly destination: string;

  constructor(
    readonly definition: BindingDefinition,
    readonly key: string,
    readonly source: Exchange,
    readonly target: QueueEntry | Exchange,
  ) {
    this.routingKey = definition.routingKey;
    this.arguments = definition.arguments.length > 0 ? decodeTable(definition.arguments) : NO_FIELDS;
    this.destination = `${definition.destinationKind} ${definition.destination}`;
  }

  get isStored(): boolean {
    return this.source.isStored && this.target.isStored;
  }
}

export function notFound(kind: 'queue' | 'exchange', vhost: string, name: string): AmqpError {
  return new AmqpError('NOT_FOUND', `no ${describe(kind, { vhost, name })}`);
}

export class Vhost {
  readonly exchanges = new Map<string, Exchange>();
  readonly queues = new Map<string, QueueEntry>();
  /** By user. */
  readonly permissions = new Map<string, PermissionDefinition>();
  /** By user, then by exchange. */
  readonly topicPermissions = new Map<string, Map<string, TopicPermissionDefinition>>();
  readonly policies = new Map<string, PolicyDefinition>();
  readonly operatorPolicies = new Map<string, PolicyDefinition>();
  readonly name: string;
  /** For those who still hold it. It is then empty, and a later vhost of the same name is another object. */
  isRemoved = false;

  constructor(
    public definition: VhostDefinition,
    readonly slot = -1,
  ) {
    this.name = definition.name;
  }

  /** With those in which its exchanges hold delayed messages. */
  allQueues(): QueueEntry[] {
    return [...this.queues.values(), ...[...this.exchanges.values()].flatMap(({ delayStore }) => delayStore ?? [])];
  }

  policiesOf(isOperator: boolean): Map<string, PolicyDefinition> {
    return isOperator ? this.operatorPolicies : this.policies;
  }

  exchange(name: string): Exchange {
    const exchange = this.exchanges.get(name);
    if (exchange === undefined) throw notFound('exchange', this.name, name);
    return exchange;
  }

  queue(name: string): QueueEntry {
    const queue = this.queues.get(name);
    if (queue === undefined) throw notFound('queue', this.name, name);
    return queue;
  }

  findBinding(definition: BindingDefinition): Binding | undefined {
    return this.exchanges.get(definition.source)?.outbound.get(bindingKey(definition));
  }

  /** Throws NOT_FOUND unless both ends exist. */
  resolveBinding(definition: BindingDefinition): Binding {
    const { source, destinationKind, destination } = definition;
    const exchange = this.exchange(source);
    const target = destinationKind === 'queue' ? this.queue(destination) : this.exchange(destination);
    return new Binding(definition, bindingKey(definition), exchange, target);
  }
}
