/** Exchanges, queues and bindings. One that exists is left as it is, and must agree with the file. */
import { isReplyQueue, NO_ARGUMENTS, NO_OWNER, type QueueRequest } from '../catalog/definitions.ts';
import { checkName, invalid, listedVhost } from '../catalog/edits/checks.ts';
import { checkSameExchange } from '../catalog/exchange-options.ts';
import { checkSameQueue, isHonouredArgument, withDefaultType } from '../catalog/queue-options.ts';
import { encodeTable } from '../codec/field-table.ts';
import { tableFromJson } from '../codec/table-json.ts';
import type { Entry } from './entries.ts';
import { describeBinding, inVhost } from './findings.ts';
import type { Plan } from './plan.ts';

const MAX_ROUTING_KEY_BYTES = 255;

/** A copy, since a view would take the encoder's whole buffer to every thread. */
const encode = (json: Record<string, unknown>): Uint8Array =>
  Object.keys(json).length === 0 ? NO_ARGUMENTS : new Uint8Array(encodeTable(tableFromJson(json)));

export function planExchange(plan: Plan, entry: Entry<'exchanges'>): void {
  const { vhost, name, type, durable, internal, auto_delete: autoDelete } = entry;
  plan.what = inVhost('exchange', entry);
  const exchange = { vhost, name, type, durable, autoDelete, internal, arguments: encode(entry.arguments) };
  const current = listedVhost(plan.catalog, vhost).exchanges.get(name);
  if (current !== undefined) checkSameExchange(exchange, current.definition);
  else if (name.startsWith('amq.'))
    throw invalid("it is not one of Leveret's built-in exchanges, and 'amq.' is reserved");
  else {
    checkName('an exchange', name);
    plan.edit({ kind: 'declare-exchange', exchange });
  }
}

export function planQueue(plan: Plan, entry: Entry<'queues'>): void {
  const { vhost, name, durable, auto_delete: autoDelete } = entry;
  plan.what = inVhost('queue', entry);
  checkName('a queue', name);
  if (isReplyQueue(name)) throw invalid('the name is reserved for direct reply-to');
  const { queues, definition } = listedVhost(plan.catalog, vhost);
  // rabbitmqctl writes the type beside the arguments, as `quorum` or as `rabbit_quorum_queue`.
  const type = entry.type?.replace(/^rabbit_|_queue$/g, '') ?? definition.defaultQueueType;
  const args = type === definition.defaultQueueType ? entry.arguments : { 'x-queue-type': type, ...entry.arguments };
  const queue: QueueRequest = { vhost, name, durable, autoDelete, owner: NO_OWNER, arguments: encode(args) };
  const current = queues.get(name)?.definition;
  if (current === undefined) plan.edit({ kind: 'declare-queue', queue });
  else if (current.owner !== NO_OWNER) throw invalid('a connection has an exclusive queue of that name');
  else checkSameQueue(withDefaultType(queue, definition.defaultQueueType), current);

  if (queues.get(name)?.options.type === 'quorum')
    plan.note('a quorum queue has no replicas of its own, and no delivery limit unless one is set');
  for (const key of Object.keys(args)) {
    if (key.startsWith('x-') && !isHonouredArgument(key)) plan.note(`'${key}' is kept, and has no effect in Leveret`);
  }
}

export function planBinding(plan: Plan, entry: Entry<'bindings'>): void {
  const { vhost, source, destination, destination_type: destinationKind, routing_key: routingKey } = entry;
  plan.what = describeBinding(source, destinationKind, destination, vhost);
  const { queues } = listedVhost(plan.catalog, vhost);
  // Every queue has this one, and listings show it.
  if (source === '' && destinationKind === 'queue' && routingKey === destination && queues.has(destination)) return;
  if (source === '' || destination === '') throw invalid('the default exchange cannot be bound');
  if (Buffer.byteLength(routingKey) > MAX_ROUTING_KEY_BYTES)
    throw invalid(`its routing key is longer than ${MAX_ROUTING_KEY_BYTES} bytes`);
  if (destinationKind === 'queue' && (queues.get(destination)?.definition.owner ?? NO_OWNER) !== NO_OWNER)
    throw invalid('the queue is exclusive to a connection');
  const binding = { vhost, source, destinationKind, destination, routingKey, arguments: encode(entry.arguments) };
  plan.edit({ kind: 'bind', binding });
}
