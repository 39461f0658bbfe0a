import { LRUCache } from 'lru-cache';
import { describe } from '../catalog/definitions.ts';
import type { Exchange, Vhost } from '../catalog/entities.ts';
import type { User } from '../catalog/users.ts';
import { AmqpError } from '../codec/errors.ts';
import { compilePattern, expandVariables, type Pattern } from './pattern.ts';

export type Right = 'configure' | 'write' | 'read';
export type TopicRight = Exclude<Right, 'configure'>;

/** What permissions call the default exchange. */
const DEFAULT_EXCHANGE = 'amq.default';
const MAX_PATTERNS = 1024;
const MAX_RESULTS = 256;
const MAX_REMEMBERED_LENGTH = 255;
/** How long one connection's expressions may run before the worker's other connections get a turn. */
const TURN_MS = 5;

/** Each with its latest results. */
const patterns = new LRUCache<string, { readonly matches: Pattern; readonly results: Map<string, boolean> }>({
  max: MAX_PATTERNS,
  memoMethod: (source) => ({ matches: compilePattern(source, 'permission'), results: new Map() }),
});

/** What one user may do in one vhost. It reads the catalog's entries as they are now, so it never goes stale. */
export class Grant {
  /** How long its expressions have run since `beginTurn`, and whether that is enough for one turn. */
  spentMs = 0;
  isSpent = false;

  constructor(
    readonly user: User,
    readonly vhost: Vhost,
  ) {}

  /** Why the user may not be in the vhost at all, if that is so. */
  get revocation(): string | undefined {
    const { user, vhost } = this;
    if (user.isRemoved) return `user '${user.name}' is deleted`;
    if (vhost.isRemoved) return `vhost '${vhost.name}' is deleted`;
    if (vhost.permissions.has(user.name)) return undefined;
    return `access to vhost '${vhost.name}' refused for user '${user.name}'`;
  }

  get isValid(): boolean {
    return this.revocation === undefined;
  }

  beginTurn(): void {
    this.spentMs = 0;
    this.isSpent = false;
  }

  /** `name` is a queue's or an exchange's. */
  may(right: Right, name: string): boolean {
    const permission = this.user.isRemoved ? undefined : this.vhost.permissions.get(this.user.name);
    return permission !== undefined && this.allows(permission[right], name || DEFAULT_EXCHANGE);
  }

  /** Throws ACCESS_REFUSED. */
  check(right: Right, kind: 'queue' | 'exchange', name: string): void {
    if (this.may(right, name)) return;
    throw this.refusal(right, describe(kind, { vhost: this.vhost.name, name: name || DEFAULT_EXCHANGE }));
  }

  /** Which routing keys of the exchange it may use, or undefined if all. It holds until permissions change. */
  topics(right: TopicRight, exchange: string): Pattern | undefined {
    const { user, vhost } = this;
    const written = vhost.topicPermissions.get(user.name)?.get(exchange)?.[right];
    if (written === undefined || written === '.*') return undefined;
    const source = expandVariables(written, user.name, vhost.name);
    return (key) => this.allows(source, key);
  }

  mayTopic(right: TopicRight, exchange: string, routingKey: string): boolean {
    return this.topics(right, exchange)?.(routingKey) ?? true;
  }

  /** Throws ACCESS_REFUSED. Only an exchange that routes by topic has topics. */
  checkTopic(right: TopicRight, { definition, options }: Exchange, routingKey: string): void {
    if (options.routingType !== 'topic' || this.mayTopic(right, definition.name, routingKey)) return;
    throw this.refusal(right, `topic '${routingKey}' in ${describe('exchange', definition)}`);
  }

  private allows(source: string, text: string): boolean {
    if (source === '.*') return true;
    // As in RabbitMQ, the empty expression stands for `^$`.
    if (source === '') return text === '';
    const { matches, results } = patterns.memo(source);
    const known = results.get(text);
    if (known !== undefined) return known;
    const startMs = performance.now();
    const result = matches(text);
    this.spentMs += performance.now() - startMs;
    this.isSpent = this.spentMs > TURN_MS;
    if (results.size === MAX_RESULTS) results.clear();
    if (text.length <= MAX_REMEMBERED_LENGTH) results.set(text, result);
    return result;
  }

  private refusal(right: Right, resource: string): AmqpError {
    return new AmqpError('ACCESS_REFUSED', `${right} access to ${resource} refused for user '${this.user.name}'`);
  }
}
