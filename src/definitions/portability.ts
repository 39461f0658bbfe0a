import { isPortable } from '../auth/passwords.ts';
import {
  type BindingDefinition,
  EVENT_EXCHANGE,
  type ExchangeDefinition,
  type PasswordHash,
  type PolicyDefinition,
  type PolicySettings,
  PUBSUB_EXCHANGE,
  type UserDefinition,
} from '../catalog/definitions.ts';
import type { QueueEntry } from '../catalog/entities.ts';
import { describeBinding, GroupedFindings, inVhost } from './findings.ts';
import { NO_EFFECT } from './plan-policies.ts';
import type { Finding } from './report.ts';

const OWN_KEYS = ['message-groups', 'retry-delay', 'retry-max-delay'];
const OWN_ARGUMENTS = OWN_KEYS.map((key) => `x-${key}`);
const REFUSED_ARGUMENT = { classic: 'x-delivery-limit', quorum: 'x-max-priority' };
const PLUGINS = new Map([
  ['x-delayed-message', 'rabbitmq_delayed_message_exchange'],
  ['x-consistent-hash', 'rabbitmq_consistent_hash_exchange'],
]);

/** Names what an export has that does not carry over to RabbitMQ and, if it is meant for RabbitMQ, takes that out. */
export class Portability {
  private readonly found = new GroupedFindings();
  /** Each needs a new password, so none is folded into a count. */
  private readonly lockedOut: Finding[] = [];

  constructor(private readonly isForRabbitMq: boolean) {}

  findings(): { not_portable?: Finding[] } {
    const list = [...this.lockedOut, ...this.found.list()];
    return list.length > 0 ? { not_portable: list } : {};
  }

  password({ name, password }: UserDefinition): PasswordHash | null {
    if (password === null || isPortable(password)) return password;
    this.lockedOut.push({
      what: `user '${name}'`,
      why: 'RabbitMQ cannot check a scrypt hash: set the password again there',
    });
    return this.isForRabbitMq ? null : password;
  }

  policySettings(policy: PolicyDefinition): PolicySettings {
    const settings = this.without(policy.definition, OWN_KEYS, inVhost('policy', policy), 'refuses the policy key');
    return Object.keys(settings).length > 0 ? settings : NO_EFFECT;
  }

  queueArguments({ definition, options: { type } }: QueueEntry, args: Record<string, unknown>): object {
    const what = inVhost('queue', definition);
    const accepted = this.without(args, [REFUSED_ARGUMENT[type]], what, `refuses a ${type} queue with`);
    return this.without(accepted, OWN_ARGUMENTS, what, 'ignores the argument');
  }

  checkExchange(exchange: ExchangeDefinition): void {
    const plugin = PLUGINS.get(exchange.type);
    if (plugin !== undefined) this.found.add(inVhost('exchange', exchange), `RabbitMQ needs the plugin ${plugin}`);
  }

  keepsBinding({ source, destinationKind, destination, vhost }: BindingDefinition): boolean {
    const ends = destinationKind === 'exchange' ? [source, destination] : [source];
    const add = (why: string): void =>
      this.found.add(describeBinding(source, destinationKind, destination, vhost), why);
    if (ends.includes(EVENT_EXCHANGE)) add('RabbitMQ needs the plugin rabbitmq_event_exchange');
    if (!ends.includes(PUBSUB_EXCHANGE)) return true;
    add(`RabbitMQ has no ${PUBSUB_EXCHANGE}`);
    return !this.isForRabbitMq;
  }

  private without<T>(values: Record<string, T>, keys: string[], what: string, how: string): Record<string, T> {
    const present = keys.filter((key) => Object.hasOwn(values, key));
    for (const key of present) this.found.add(what, `RabbitMQ ${how} '${key}'`);
    if (!this.isForRabbitMq || present.length === 0) return values;
    return Object.fromEntries(Object.entries(values).filter(([key]) => !present.includes(key)));
  }
}
