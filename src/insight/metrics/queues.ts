import type { QueueEntry } from '../../catalog/entities.ts';
import type { Flow } from '../../shared-memory/counters.ts';
import type { Figures, Levels } from '../figures.ts';
import { type Family, family } from './family.ts';

/** A family comes in pieces, so that their garbage dies young and other requests get their turns. */
const PIECE_SERIES = 1000;

type Figure = keyof Levels | Flow;

/** The name, the family that selects it under /metrics/detailed, the help, and the figures that add up to it. */
const QUEUE_METRICS: readonly (readonly [string, string, string, ...Figure[]])[] = [
  ['rabbitmq_queue_messages_ready', 'queue_coarse_metrics', 'Messages ready for a consumer.', 'ready'],
  ['rabbitmq_queue_messages_unacked', 'queue_coarse_metrics', 'Messages delivered and not settled.', 'unacked'],
  ['rabbitmq_queue_messages', 'queue_coarse_metrics', 'Ready, unacked and held.', 'ready', 'unacked', 'held'],
  ['rabbitmq_queue_consumers', 'queue_consumer_count', 'Consumers.', 'consumers'],
  ['rabbitmq_queue_messages_published_total', 'queue_metrics', 'Messages put in.', 'enqueued'],
  ['rabbitmq_queue_messages_delivered_ack_total', 'queue_delivery_metrics', 'Deliveries to be acked.', 'delivered'],
  ['rabbitmq_queue_messages_delivered_total', 'queue_delivery_metrics', 'Deliveries with no ack.', 'deliveredNoAck'],
  ['rabbitmq_queue_get_ack_total', 'queue_delivery_metrics', 'Gets of a message to be acked.', 'got'],
  ['rabbitmq_queue_get_total', 'queue_delivery_metrics', 'Gets of a message with no ack.', 'gotNoAck'],
  ['rabbitmq_queue_get_empty_total', 'queue_delivery_metrics', 'Gets that found nothing.', 'gotEmpty'],
  ['rabbitmq_queue_messages_acked_total', 'queue_delivery_metrics', 'Deliveries acked.', 'acked'],
  ['rabbitmq_queue_messages_redelivered_total', 'queue_delivery_metrics', 'Redeliveries.', 'redelivered'],
  ['leveret_queue_messages_held', 'queue_metrics', 'Messages that wait out a retry delay.', 'held'],
  ['leveret_queue_messages_dead_lettered_total', 'queue_metrics', 'Dead letters made.', 'deadLettered'],
];

/** One series for all queues. The counts come from the workers' totals, so a deletion does not lower them. */
export const summedQueueFamilies = (sums: Record<Figure, number>): Family[] =>
  QUEUE_METRICS.map(([name, , help, ...figures]) =>
    family(
      name,
      help,
      figures.reduce((sum, figure) => sum + sums[figure], 0),
    ),
  );

/** A series for each queue, one family at a time. With `wanted`, only those families, under their detailed names. */
export function* queueFamilies(figures: Figures, queues: readonly QueueEntry[], wanted?: string[]): Generator<Family> {
  const metrics = QUEUE_METRICS.filter(([, group]) => wanted?.includes(group) ?? true);
  for (const [name, , help, ...parts] of metrics) {
    const shownName = wanted === undefined ? name : name.replace('_', '_detailed_');
    for (let start = 0; start < queues.length; start += PIECE_SERIES) {
      const values = queues.slice(start, start + PIECE_SERIES).map((queue) => ({
        labels: { vhost: queue.definition.vhost, queue: queue.definition.name },
        value: parts.reduce((sum, figure) => sum + figures.level(queue, figure), 0),
      }));
      yield { ...family(shownName, help, values), isContinued: start > 0 };
    }
  }
}

/** `stores` are the delayed exchanges' hidden queues. Without `isPerObject` there is one series for all. */
export function delayedFamily(figures: Figures, stores: readonly QueueEntry[], isPerObject: boolean): Family {
  const values = stores.map((store) => ({
    labels: { vhost: store.definition.vhost, exchange: store.definition.name },
    value: figures.level(store, 'held'),
  }));
  const sum = values.reduce((total, { value }) => total + value, 0);
  return family('leveret_exchange_messages_delayed', 'Messages that are not due yet.', isPerObject ? values : sum);
}
