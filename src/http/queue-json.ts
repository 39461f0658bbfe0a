import { NO_OWNER } from '../catalog/definitions.ts';
import type { QueueEntry } from '../catalog/entities.ts';
import { encodedTableToJson } from '../codec/table-json.ts';
import type { Flows, QueueFigures } from '../insight/figures.ts';
import type { View } from './listing.ts';
import type { Services } from './services.ts';
import { DEPTHS, depthStats, flowStats, flowStatsText, QUEUE_FLOWS } from './stats.ts';

const RATE_PATH = /^message_stats\.(\w+)_details\.rate$/;
/** A kept row takes about 1 KiB, so a broker with more queues than this keeps none. */
const MAX_KEPT_ROWS = 20_000;

/** All but its depths, counts and rates. */
export function queueFields({ settings, insight }: Services, queue: QueueEntry, figures: QueueFigures) {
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

function sumOf(flows: Flows): number {
  let sum = 0;
  for (const flow in flows) sum += flows[flow as keyof Flows];
  return sum;
}

/** As in RabbitMQ, a queue that nothing has passed through has no `message_stats`. */
function listedJson(services: Services, queue: QueueEntry, now: QueueFigures, hasStats: boolean): object {
  const stats = hasStats && sumOf(now.counts) > 0 ? flowStats(QUEUE_FLOWS, now) : undefined;
  return Object.assign(queueFields(services, queue, now), depthStats(now), { message_stats: stats });
}

function listedText(services: Services, queue: QueueEntry, now: QueueFigures): string {
  const text = JSON.stringify(listedJson(services, queue, now, false));
  return sumOf(now.counts) > 0 ? `${text.slice(0, -1)},"message_stats":${flowStatsText(QUEUE_FLOWS, now)}}` : text;
}

/** All that an idle queue's JSON depends on and that can change. Counts only rise, so their sum stands for them. */
const stampOf = (queue: QueueEntry, now: QueueFigures): unknown[] => [
  sumOf(now.counts),
  now.ready,
  now.unacked,
  now.held,
  now.consumers,
  now.readyBytes,
  now.isStopped,
  queue.policy,
  queue.operatorPolicy,
];

/** Most queues are idle between two listings. Their figures are read each time, but serialised only when they change. */
const keptRows = new WeakMap<QueueEntry, { readonly stamp: unknown[]; readonly bytes: Buffer }>();

function rowOf(services: Services, queue: QueueEntry): Buffer {
  const now = services.insight.figures.queue(queue);
  // A rate changes by the moment, so such a row would never be used again.
  if (sumOf(now.rates) > 0) return Buffer.from(listedText(services, queue, now));
  const stamp = stampOf(queue, now);
  const kept = keptRows.get(queue);
  if (kept?.stamp.every((part, at) => part === stamp[at])) return kept.bytes;
  const text = listedText(services, queue, now);
  // A slice of the shared pool would keep all of the pool alive.
  const bytes = Buffer.allocUnsafeSlow(Buffer.byteLength(text));
  bytes.write(text);
  keptRows.set(queue, { stamp, bytes });
  return bytes;
}

export function queueView(services: Services, hasStats: boolean): View<QueueEntry> {
  const { figures } = services.insight;
  const keepsRows = hasStats && services.catalog.queuesByHandle.size <= MAX_KEPT_ROWS;
  return {
    name: ({ definition }) => definition.name,
    json: (queue) => listedJson(services, queue, figures.queue(queue), hasStats),
    bytes: keepsRows ? (queue) => rowOf(services, queue) : undefined,
    field(path) {
      const flow = RATE_PATH.exec(path)?.[1] ?? '';
      if (path === 'name' || path === 'vhost') return ({ definition }) => definition[path];
      if (path === 'consumers') return (queue) => figures.level(queue, 'consumers');
      if (Object.hasOwn(DEPTHS, path)) return (queue) => DEPTHS[path](figures.queue(queue));
      return Object.hasOwn(QUEUE_FLOWS, flow) ? (queue) => QUEUE_FLOWS[flow](figures.queue(queue).rates) : undefined;
    },
  };
}
