import { AmqpError } from '../codec/errors.ts';
import { decodeTable, encodeTable, textField } from '../codec/field-table.ts';
import { Arguments, checkSameArguments, checkSameValue } from './arguments.ts';
import { describe, NO_OWNER, type PolicySettings, type QueueRequest, type QueueType } from './definitions.ts';
import { lowerLimit, NO_SETTINGS, OVERFLOWS } from './policies/settings.ts';

/** What a queue's arguments and policies ask for. */
export interface QueueOptions {
  readonly type: QueueType;
  readonly maxPriority: number;
  readonly messageTtlMs: number | undefined;
  readonly expiresMs: number | undefined;
  readonly maxLength: number | undefined;
  readonly maxLengthBytes: number | undefined;
  readonly overflow: (typeof OVERFLOWS)[number];
  readonly deadLetterExchange: string | undefined;
  readonly deadLetterRoutingKey: string | undefined;
  readonly deliveryLimit: number | undefined;
  readonly retryDelayMs: number | undefined;
  readonly retryMaxDelayMs: number;
  readonly consumerTimeoutMs: number | undefined;
  readonly hasSingleActiveConsumer: boolean;
  readonly hasGroups: boolean;
}

/** A redeclare must agree on these. Arguments that the broker does not know may differ. */
const COMPARED = [
  'x-expires',
  'x-message-ttl',
  'x-dead-letter-exchange',
  'x-dead-letter-routing-key',
  'x-max-length',
  'x-max-length-bytes',
  'x-max-priority',
  'x-overflow',
  'x-queue-mode',
  'x-single-active-consumer',
  'x-delivery-limit',
  'x-message-groups',
  'x-retry-delay',
  'x-retry-max-delay',
];

/** Whether a queue's argument has an effect here. */
export const isHonouredArgument = (name: string): boolean =>
  name !== 'x-queue-mode' && [...COMPARED, 'x-queue-type', 'x-consumer-timeout'].includes(name);

const DEFAULT_RETRY_MAX_DELAY_MS = 60 * 60 * 1000;
const MAX_NAME_BYTES = 255;

function readType(request: QueueRequest, args: Arguments): QueueOptions['type'] {
  // RabbitMQ 4 accepts this word, and makes a classic queue.
  if (args.text('x-queue-type') === 'undefined') return 'classic';
  const type = args.choice('x-queue-type', ['classic', 'quorum', 'stream']) ?? 'classic';
  if (type === 'stream') throw args.invalid('x-queue-type', 'Leveret has no streams; use classic or quorum');
  const { autoDelete, owner, durable } = request;
  const unfit = autoDelete ? 'auto-delete' : owner !== NO_OWNER ? 'exclusive-owner' : !durable && 'non-durable';
  if (type === 'quorum' && unfit) {
    throw new AmqpError('PRECONDITION_FAILED', `invalid property '${unfit}' for ${describe('queue', request)}`);
  }
  return type;
}

function readName(args: Arguments, name: string, kind: 'text' | 'exchangeName'): string | undefined {
  const value = args[kind](name);
  if (Buffer.byteLength(value ?? '') > MAX_NAME_BYTES) throw args.invalid(name, `longer than ${MAX_NAME_BYTES} bytes`);
  return value;
}

/** As in RabbitMQ, the lower of two limits counts, and otherwise the argument beats the policy. */
function readOptions(request: QueueRequest, policy: PolicySettings): QueueOptions {
  const args = new Arguments(decodeTable(request.arguments), describe('queue', request));
  const limit = (key: string, least: number): number | undefined =>
    lowerLimit(args.integer(`x-${key}`, least), policy[key] as number | undefined);
  const either = <T>(key: string, argument: T | undefined): T | undefined => argument ?? (policy[key] as T | undefined);
  args.choice('x-queue-mode', ['default', 'lazy']);
  args.integer('x-queue-version', 1, 2);
  const deliveryLimit = limit('delivery-limit', -Infinity);
  const delayMs = args.integer('x-retry-delay', 0);
  const maxDelayMs = args.integer('x-retry-max-delay', 0);
  const exchange = readName(args, 'x-dead-letter-exchange', 'exchangeName');
  const routingKey = readName(args, 'x-dead-letter-routing-key', 'text');
  if (routingKey !== undefined && exchange === undefined) {
    throw args.invalid('x-dead-letter-routing-key', 'routing_key_but_no_dlx_defined');
  }
  if (maxDelayMs !== undefined && delayMs === undefined)
    throw args.invalid('x-retry-max-delay', 'it needs x-retry-delay');
  const retryDelayMs = either('retry-delay', delayMs);
  return {
    type: readType(request, args),
    maxPriority: args.integer('x-max-priority', 0, 255) ?? 0,
    messageTtlMs: limit('message-ttl', 0),
    expiresMs: limit('expires', 1),
    maxLength: limit('max-length', 0),
    maxLengthBytes: limit('max-length-bytes', 0),
    overflow: either('overflow', args.choice('x-overflow', OVERFLOWS)) ?? 'drop-head',
    deadLetterExchange: either('dead-letter-exchange', exchange),
    deadLetterRoutingKey: either('dead-letter-routing-key', routingKey),
    deliveryLimit: deliveryLimit !== undefined && deliveryLimit >= 0 ? deliveryLimit : undefined,
    retryDelayMs: retryDelayMs || undefined,
    retryMaxDelayMs: either('retry-max-delay', maxDelayMs) ?? Math.max(retryDelayMs ?? 0, DEFAULT_RETRY_MAX_DELAY_MS),
    consumerTimeoutMs: limit('consumer-timeout', 0),
    hasSingleActiveConsumer: args.flag('x-single-active-consumer') ?? false,
    hasGroups: either('message-groups', args.flag('x-message-groups')) ?? false,
  };
}

const plainOptions = new WeakMap<PolicySettings, QueueOptions>();

/** Throws if the arguments are invalid. Queues without any share one result for each policy. */
export function queueOptions(request: QueueRequest, policy = NO_SETTINGS): QueueOptions {
  if (request.arguments.length > 0) return readOptions(request, policy);
  const options = plainOptions.get(policy) ?? readOptions(request, policy);
  plainOptions.set(policy, options);
  return options;
}

/** A queue that names no type gets its vhost's, if it is fit for that. */
export function withDefaultType(request: QueueRequest, type: QueueType): QueueRequest {
  if (type === 'classic' || !request.durable || request.autoDelete || request.owner !== NO_OWNER) return request;
  const table = decodeTable(request.arguments);
  if (table.has('x-queue-type')) return request;
  return { ...request, arguments: new Uint8Array(encodeTable(table.set('x-queue-type', textField(type)))) };
}

export function checkSameQueue(received: QueueRequest, current: QueueRequest): void {
  const resource = describe('queue', current);
  checkSameValue(resource, 'durable', received.durable, current.durable);
  checkSameValue(resource, 'auto_delete', received.autoDelete, current.autoDelete);
  checkSameArguments(resource, COMPARED, decodeTable(received.arguments), decodeTable(current.arguments));
  checkSameValue(resource, 'x-queue-type', queueOptions(received).type, queueOptions(current).type);
}
