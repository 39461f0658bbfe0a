/** What the catalog stores and sends between threads. Arguments are encoded field tables. */
import type { NetworkChange } from './network/facts.ts';

export interface ExchangeDefinition {
  readonly vhost: string;
  readonly name: string;
  readonly type: string;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly internal: boolean;
  readonly arguments: Uint8Array;
}

/** A queue as a client asks for it. */
export interface QueueRequest {
  readonly vhost: string;
  readonly name: string;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  /** The connection that has it exclusively, or NO_OWNER. */
  readonly owner: number;
  readonly arguments: Uint8Array;
}

export interface QueueDefinition extends QueueRequest {
  /** Never reused, so a log record cannot be mistaken for a later queue of the same name. */
  readonly id: number;
  readonly partition: number;
  /** True for the hidden queue in which the exchange of the same name holds delayed messages. */
  readonly isDelayStore: boolean;
}

export interface BindingDefinition {
  readonly vhost: string;
  readonly source: string;
  readonly destinationKind: 'queue' | 'exchange';
  readonly destination: string;
  readonly routingKey: string;
  readonly arguments: Uint8Array;
}

export const VHOST_LIMITS = ['max-connections', 'max-queues'] as const;
export const USER_LIMITS = ['max-connections', 'max-channels'] as const;
export type VhostLimit = (typeof VHOST_LIMITS)[number];
export type UserLimit = (typeof USER_LIMITS)[number];
/** One that is absent or negative is no limit. */
export type Limits<Name extends string> = { readonly [N in Name]?: number };

export type QueueType = 'classic' | 'quorum';

export interface VhostDefinition {
  readonly name: string;
  readonly description: string;
  readonly tags: readonly string[];
  readonly defaultQueueType: QueueType;
  readonly limits: Limits<VhostLimit>;
}

/** As in RabbitMQ's `hashing_algorithm` and `password_hash`: `hash` is base64, and begins with its salt. */
export interface PasswordHash {
  readonly algorithm: string;
  readonly hash: string;
}

export interface UserDefinition {
  readonly name: string;
  readonly tags: readonly string[];
  /** Null for a user whom only a certificate lets in. */
  readonly password: PasswordHash | null;
  readonly limits: Limits<UserLimit>;
}

/** Regular expressions for the names of queues and exchanges. */
export interface PermissionDefinition {
  readonly vhost: string;
  readonly user: string;
  readonly configure: string;
  readonly write: string;
  readonly read: string;
}

/** Regular expressions for the routing keys of one topic exchange. */
export interface TopicPermissionDefinition {
  readonly vhost: string;
  readonly user: string;
  readonly exchange: string;
  readonly write: string;
  readonly read: string;
}

/** A policy's keys, such as `max-length`, with their values. */
export type PolicySettings = Readonly<Record<string, string | number | boolean>>;

export interface PolicyName {
  readonly vhost: string;
  readonly name: string;
  readonly isOperator: boolean;
}

export interface PolicyDefinition extends PolicyName {
  readonly pattern: string;
  /** `all`, `exchanges`, `queues`, `classic_queues`, `quorum_queues` or `streams`. */
  readonly applyTo: string;
  readonly priority: number;
  readonly definition: PolicySettings;
}

/** Which policies a queue or an exchange is under. It is worked out on the main thread alone, and never stored. */
export interface Assignment {
  readonly vhost: string;
  readonly resource: 'queue' | 'exchange';
  readonly name: string;
  readonly policy: string | undefined;
  readonly operatorPolicy: string | undefined;
}

/** Removing a user removes its permissions. */
export type AccessChange =
  | { readonly kind: 'set-user'; readonly user: UserDefinition }
  | { readonly kind: 'remove-user'; readonly name: string }
  | { readonly kind: 'set-permission'; readonly permission: PermissionDefinition }
  | { readonly kind: 'remove-permission'; readonly vhost: string; readonly user: string }
  | { readonly kind: 'set-topic-permission'; readonly permission: TopicPermissionDefinition }
  | {
      readonly kind: 'remove-topic-permission';
      readonly vhost: string;
      readonly user: string;
      readonly exchange: string;
    };

/** Removing a queue or an exchange removes its bindings, and removing a vhost all that it has besides queues. */
export type Change =
  | AccessChange
  | NetworkChange
  | { readonly kind: 'set-cluster-name'; readonly name: string }
  | { readonly kind: 'set-vhost'; readonly vhost: VhostDefinition }
  | { readonly kind: 'remove-vhost'; readonly name: string }
  | { readonly kind: 'set-policy'; readonly policy: PolicyDefinition }
  | { readonly kind: 'remove-policy'; readonly policy: PolicyName }
  | { readonly kind: 'assign-policies'; readonly assignment: Assignment }
  | { readonly kind: 'add-exchange'; readonly exchange: ExchangeDefinition }
  | { readonly kind: 'remove-exchange'; readonly vhost: string; readonly name: string }
  | { readonly kind: 'add-queue'; readonly queue: QueueDefinition }
  | { readonly kind: 'remove-queue'; readonly id: number }
  | { readonly kind: 'add-binding'; readonly binding: BindingDefinition }
  | { readonly kind: 'remove-binding'; readonly binding: BindingDefinition };

/** Holds the broker's own queues. It is not among the catalog's `vhosts`, and has no exchanges and no policies. */
export const SYSTEM_VHOST = '';
export const DEFAULT_VHOST = '/';

export const plainVhost = (name: string): VhostDefinition => ({
  name,
  description: '',
  tags: [],
  defaultQueueType: 'classic',
  limits: {},
});

/** The name that a client consumes from, and puts in `reply_to`, to get replies without a queue of its own. */
export const DIRECT_REPLY_TO = 'amq.rabbitmq.reply-to';
export const isReplyQueue = (name: string): boolean => name.startsWith(`${DIRECT_REPLY_TO}.`);

/** True for the broker's own queues, which are neither listed nor counted. */
export const isHiddenQueue = (queue: QueueDefinition): boolean => queue.isDelayStore || queue.vhost === SYSTEM_VHOST;

/** Joins Redis's channels and AMQP's routing keys. */
export const PUBSUB_EXCHANGE = 'amq.pubsub';
export const EVENT_EXCHANGE = 'amq.rabbitmq.event';

export const NO_OWNER = 0;
export const NO_ARGUMENTS: Uint8Array = new Uint8Array(0);

/** A queue's id cut to one ring word. No two queues that exist at once have the same handle. */
export const handleOf = (queueId: number): number => queueId % 2 ** 30;

/** How RabbitMQ names a resource in reply texts. */
export function describe(kind: 'queue' | 'exchange', resource: { vhost: string; name: string }): string {
  return `${kind} '${resource.name}' in vhost '${resource.vhost}'`;
}
