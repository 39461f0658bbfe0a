import { locked } from '../../amqp/session.ts';
import { Grant } from '../../auth/grant.ts';
import { NO_OWNER } from '../../catalog/definitions.ts';
import type { QueueEntry } from '../../catalog/entities.ts';
import type { AckMode } from '../../insight/reports.ts';
import { Fields, queryFields } from '../fields.ts';
import { needed, neededVhost } from '../lookup.ts';
import { bodyOptions, messageJson, pageOptions } from '../message-json.ts';
import { bulky, type Call, route } from '../route.ts';
import type { BrowsedJson, MessagesJson, RedriveJson } from '../shapes.ts';

const ACK_MODES: AckMode[] = ['ack_requeue_true', 'ack_requeue_false', 'reject_requeue_true', 'reject_requeue_false'];

const grantOf = (call: Call): Grant => new Grant(call.caller.user, neededVhost(call));

/** The path's queue, if the caller could consume from it. */
function readableQueue(call: Call): QueueEntry {
  const grant = grantOf(call);
  const queue = needed('queue', grant.vhost.queues.get(call.params.name));
  grant.check('read', 'queue', queue.definition.name);
  if (queue.definition.owner !== NO_OWNER) throw locked(queue);
  return queue;
}

async function get(call: Call) {
  const queue = readableQueue(call);
  const fields = Fields.parse(call.body).require('ackmode', 'count', 'encoding');
  const { encoding, maxBodyBytes } = bodyOptions(fields);
  const [count, ackMode] = [fields.integer('count') as number, fields.choice('ackmode', ACK_MODES) as AckMode];
  const messages = await call.services.insight.get(queue, { count, ackMode, maxBodyBytes });
  return messages.map((message) => ({ ...messageJson(message, encoding), message_count: message.messageCount }));
}

async function browse(call: Call): Promise<MessagesJson<BrowsedJson>> {
  const { encoding, ...page } = pageOptions(queryFields(call.query));
  const { total, messages } = await call.services.insight.browse(readableQueue(call), page);
  return {
    total,
    messages: messages.map((message) => ({
      ...messageJson(message, encoding),
      position: message.position,
      arrived_at: Math.floor(message.arrivalMs),
    })),
  };
}

/** A publisher can forge the headers that say where a message goes, so this takes the right to publish to any queue. */
function redrive(call: Call): Promise<RedriveJson> {
  const queue = readableQueue(call);
  grantOf(call).check('write', 'exchange', '');
  const fields = Fields.parse(call.body);
  return call.services.insight.redrive(queue, { count: fields.integer('count'), origin: fields.text('origin') });
}

export const messageRoutes = [
  bulky(route('POST', '/queues/:vhost/:name/get', 'member', get)),
  bulky(route('GET', '/queues/:vhost/:name/messages', 'member', browse)),
  route('POST', '/queues/:vhost/:name/redrive', 'member', redrive),
];
