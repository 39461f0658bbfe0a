import { cleanName } from '../../amqp/session.ts';
import { badRequest } from '../errors.ts';
import { Fields, queryFields } from '../fields.ts';
import { list, show } from '../listing.ts';
import { inOrder, neededVhost, queueOf, vhostOf, vhostsOf } from '../lookup.ts';
import { queueFields, queueView } from '../queue-json.ts';
import { type Call, NO_CONTENT, route, stored } from '../route.ts';
import { depthStats, flowStats, flowsPast, QUEUE_FLOWS } from '../stats.ts';
import { consumersJson } from './consumers.ts';

function listQueues(call: Call) {
  const queues = inOrder(
    call,
    vhostsOf(call).map((vhost) => vhost.queues),
  );
  return list(call.query, queues, queueView(call.services, call.query.get('disable_stats') !== 'true'));
}

async function showQueue(call: Call) {
  const { services, query } = call;
  const { insight } = services;
  const queue = queueOf(call);
  const now = insight.figures.queue(queue);
  const recall = (ageMs: number) => insight.history.queue(queue, ageMs);
  const consumers = now.consumers > 0 ? await insight.consumers({ queueId: queue.definition.id }) : [];
  return show(query, {
    ...queueFields(services, queue, now),
    ...depthStats(now, query, recall),
    message_stats: flowStats(QUEUE_FLOWS, now, flowsPast(query, recall)),
    consumer_details: consumersJson(call, consumers),
    exclusive_consumer_tag: consumers.find(({ exclusive }) => exclusive)?.tag ?? null,
    single_active_consumer_tag: consumers.find(({ activity }) => activity === 'single_active')?.tag ?? null,
  });
}

async function declareQueue(call: Call) {
  const vhost = neededVhost(call);
  const fields = Fields.parse(call.body);
  const queue = cleanName(call.params.name);
  if (queue === '') throw badRequest('a queue needs a name');
  const isNew = !vhost.queues.has(queue);
  await call.services.dispatcher.run(call, vhost, {
    name: 'queue.declare',
    queue,
    passive: false,
    durable: fields.flag('durable'),
    exclusive: false,
    autoDelete: fields.flag('auto_delete'),
    noWait: true,
    arguments: fields.table('arguments'),
  });
  return stored(isNew);
}

export const queueRoutes = [
  route('GET', '/queues', 'management', listQueues),
  route('GET', '/queues/detailed', 'management', listQueues),
  route('GET', '/queues/:vhost', 'viewer', listQueues),
  route('GET', '/queues/:vhost/:name', 'viewer', showQueue),
  route('PUT', '/queues/:vhost/:name', 'member', declareQueue),
  route('DELETE', '/queues/:vhost/:name', 'member', async (call) => {
    const flags = queryFields(call.query);
    const method = {
      queue: queueOf(call).definition.name,
      ifUnused: flags.flag('if-unused'),
      ifEmpty: flags.flag('if-empty'),
    };
    await call.services.dispatcher.run(call, vhostOf(call), { name: 'queue.delete', ...method, noWait: true });
    return NO_CONTENT;
  }),
  route('DELETE', '/queues/:vhost/:name/contents', 'member', async (call) => {
    const queue = queueOf(call).definition.name;
    await call.services.dispatcher.run(call, vhostOf(call), { name: 'queue.purge', queue, noWait: true });
    return NO_CONTENT;
  }),
];
