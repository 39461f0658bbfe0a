import { cleanName } from '../../amqp/session.ts';
import { NO_OWNER } from '../../catalog/definitions.ts';
import type { QueueEntry } from '../../catalog/entities.ts';
import { encodedTableToJson } from '../../codec/table-json.ts';
import type { QueueFigures } from '../../insight/figures.ts';
import { badRequest } from '../errors.ts';
import { Fields, queryFields } from '../fields.ts';
import { list, show, type View } from '../listing.ts';
import { inOrder, neededVhost, queueOf, vhostOf, vhostsOf } from '../lookup.ts';
import { type Call, NO_CONTENT, route, stored } from '../route.ts';
import type { Services } from '../services.ts';
import { DEPTHS, depthStats, flowStats, flowsPast, QUEUE_FLOWS } from '../stats.ts';
import { consumersJson } from './consumers.ts';

const RATE_PATH = /^message_stats\.(\w+)_details\.rate$/;

/** All but its counts and rates. */
function queueFields({ settings, insight }: Services, queue: QueueEntry, figures: QueueFigures) {
  const { definition } = queue;
  return {
    name: definition.name,
    vhost: definition.vhost,
    type: queue.options.type,
    durable: definition.durable,
    auto_delete: definition.autoDelete,
    exclusive: definition.owner !== NO_OWNER,
    arguments: encodedTableToJson(definition.arguments),
    node: settings.nodeName,
    worker: insight.figures.workerOf(queue),
    state: figures.isStopped ? 'stopped' : 'running',
    policy: queue.policy?.name,
    operator_policy: queue.operatorPolicy?.name,
    effective_policy_definition: queue.policySettings,
    consumers: figures.consumers,
    messages_delayed: figures.held,
    message_bytes_ready: figures.readyBytes,
  };
}

/** As in RabbitMQ, a queue that nothing has passed through has no `message_stats`. */
const hasFlowed = ({ counts }: QueueFigures): boolean => Object.values(counts).some((count) => count > 0);

function queueView(services: Services, hasStats: boolean): View<QueueEntry> {
  const { figures } = services.insight;
  return {
    name: ({ definition }) => definition.name,
    json(queue) {
      const now = figures.queue(queue);
      const stats = hasStats && hasFlowed(now) ? flowStats(QUEUE_FLOWS, now) : undefined;
      return { ...queueFields(services, queue, now), ...depthStats(now), message_stats: stats };
    },
    field(path) {
      const flow = RATE_PATH.exec(path)?.[1] ?? '';
      if (path === 'name' || path === 'vhost') return ({ definition }) => definition[path];
      if (path === 'consumers') return (queue) => figures.level(queue, 'consumers');
      if (Object.hasOwn(DEPTHS, path)) return (queue) => DEPTHS[path](figures.queue(queue));
      return Object.hasOwn(QUEUE_FLOWS, flow) ? (queue) => QUEUE_FLOWS[flow](figures.queue(queue).rates) : undefined;
    },
  };
}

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
