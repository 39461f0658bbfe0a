/** The broker as a whole, under the names of RabbitMQ's Prometheus plugin. */
import { readdir } from 'node:fs/promises';
import { inspectMachine } from '../../config/machine.ts';
import { version } from '../../config/version.ts';
import { SIZE_BUCKETS } from '../../shared-memory/counters.ts';
import { RESERVE_BYTES } from '../../storage/disk-space.ts';
import type { Totals } from '../figures.ts';
import { type Family, family } from './family.ts';
import type { MetricsSources } from './sources.ts';

const AMQP = { protocol: 'amqp091' };
/** Quorum queues are the same thing here, so they are not counted apart. */
const CLASSIC = { queue_type: 'rabbit_classic_queue' };
const DELIVERED = { ...AMQP, ...CLASSIC };
const DEAD = { ...CLASSIC, dead_letter_strategy: 'at_least_once' };
const { openFiles } = inspectMachine();

/** RabbitMQ's dashboards join every series to these. */
export function identityFamilies({ catalog, settings }: MetricsSources, endpoint: string): Family[] {
  const cluster = catalog.clusterName ?? settings.nodeName;
  return [
    family('rabbitmq_identity_info', 'The names of this broker.', 1, {
      rabbitmq_node: settings.nodeName,
      rabbitmq_cluster: cluster,
      rabbitmq_cluster_permanent_id: cluster,
      rabbitmq_endpoint: endpoint,
    }),
    family('rabbitmq_build_info', 'The versions of Leveret and Node.', 1, {
      rabbitmq_version: `leveret-${version}`,
      erlang_version: `node-${process.versions.node}`,
    }),
  ];
}

export async function nodeFamilies(sources: MetricsSources): Promise<Family[]> {
  const alarms = sources.alarms();
  const isOn = (resource: string): number => Number(alarms.includes(resource));
  return [
    family('rabbitmq_erlang_uptime_seconds', 'Time since the process started.', process.uptime()),
    family('rabbitmq_process_resident_memory_bytes', 'Resident memory of the process.', process.memoryUsage.rss()),
    family('rabbitmq_resident_memory_limit_bytes', 'The memory budget.', sources.settings.memoryBudgetBytes),
    family('rabbitmq_disk_space_available_bytes', "Free space on the data folder's disk.", sources.diskFreeBytes()),
    family('rabbitmq_disk_space_available_limit_bytes', 'Below this, publishers are blocked.', RESERVE_BYTES),
    family('rabbitmq_process_open_fds', 'Open file descriptors.', (await readdir('/dev/fd')).length),
    family('rabbitmq_process_max_fds', 'The limit on file descriptors.', openFiles),
    family('rabbitmq_alarms_memory_used_watermark', '1 while lack of memory blocks publishers.', isOn('memory')),
    family('rabbitmq_alarms_free_disk_space_watermark', '1 while lack of disk blocks publishers.', isOn('disk')),
  ];
}

export function churnFamilies(totals: Totals, queueCount: number, consumerCount: number): Family[] {
  return [
    family('rabbitmq_connections', 'Open AMQP connections.', totals.connectionsOpened - totals.connectionsClosed),
    family('rabbitmq_connections_opened_total', 'AMQP connections accepted.', totals.connectionsOpened),
    family('rabbitmq_connections_closed_total', 'AMQP connections that have ended.', totals.connectionsClosed),
    family('rabbitmq_connection_incoming_bytes_total', 'Bytes read from AMQP clients.', totals.bytesIn),
    family('rabbitmq_connection_outgoing_bytes_total', 'Bytes written to AMQP clients.', totals.bytesOut),
    family('rabbitmq_channels', 'Open channels.', totals.channelsOpened - totals.channelsClosed),
    family('rabbitmq_channels_opened_total', 'Channels opened.', totals.channelsOpened),
    family('rabbitmq_channels_closed_total', 'Channels that have ended.', totals.channelsClosed),
    family('rabbitmq_channel_messages_unconfirmed', 'Publishes that wait for their confirm.', totals.unconfirmed),
    family('rabbitmq_consumers', 'Consumers of all queues.', consumerCount),
    family('rabbitmq_global_consumers', 'Consumers of all queues.', consumerCount, AMQP),
    family('rabbitmq_global_publishers', 'Open channels that have published.', totals.publishers, AMQP),
    family('rabbitmq_queues', 'Queues in all vhosts.', queueCount),
    family('rabbitmq_queues_declared_total', 'Declares of a queue, new or not.', totals.queuesDeclared),
    family('rabbitmq_queues_created_total', 'Queues made.', totals.queuesCreated),
    family('rabbitmq_queues_deleted_total', 'Queues deleted, by anyone or by expiry.', totals.queuesDeleted),
    family('rabbitmq_io_sync_ops_total', "Syncs of the partitions' logs.", totals.syncs),
    family('rabbitmq_io_sync_time_seconds_total', 'Time taken to write and sync the logs.', totals.syncMs / 1000),
    family('rabbitmq_io_write_bytes_total', 'Bytes written to the logs.', totals.syncedBytes),
  ];
}

export function messageFamilies(totals: Totals): Family[] {
  const { delivered, deliveredNoAck, got, gotNoAck } = totals;
  const counter = (what: string, help: string, value: number, labels: Record<string, string>): Family =>
    family(`rabbitmq_global_messages_${what}_total`, help, value, labels);
  return [
    counter('received', 'Messages that clients published.', totals.received, AMQP),
    counter('received_confirm', 'Those published in confirm mode.', totals.receivedConfirm, AMQP),
    counter('confirmed', 'Confirms sent, of either kind.', totals.confirmed, AMQP),
    counter('routed', 'Messages put in queues, once for each queue.', totals.enqueued, AMQP),
    counter('unroutable_dropped', 'Messages that had no queue.', totals.unroutableDropped, AMQP),
    counter('unroutable_returned', 'Messages sent back to their publisher.', totals.unroutableReturned, AMQP),
    counter('delivered', 'Deliveries of every kind.', delivered + deliveredNoAck + got + gotNoAck, DELIVERED),
    counter('delivered_consume_manual_ack', 'Deliveries to consumers that ack.', delivered, DELIVERED),
    counter('delivered_consume_auto_ack', 'Deliveries to consumers that do not.', deliveredNoAck, DELIVERED),
    counter('delivered_get_manual_ack', 'Gets of a message to be acked.', got, DELIVERED),
    counter('delivered_get_auto_ack', 'Gets of a message that needs no ack.', gotNoAck, DELIVERED),
    counter('get_empty', 'Gets that found nothing.', totals.gotEmpty, DELIVERED),
    counter('redelivered', 'Deliveries marked as redelivered.', totals.redelivered, DELIVERED),
    counter('acknowledged', 'Deliveries acked.', totals.acked, DELIVERED),
    counter('dead_lettered_rejected', 'Dead letters that a consumer rejected.', totals.deadRejected, DEAD),
    counter('dead_lettered_expired', 'Dead letters whose time ran out.', totals.deadExpired, DEAD),
    counter('dead_lettered_maxlen', 'Dead letters of full queues.', totals.deadMaxlen, DEAD),
    counter('dead_lettered_delivery_limit', 'Dead letters that came back too often.', totals.deadDeliveryLimit, DEAD),
    sizeHistogram(totals),
  ];
}

/** As the stock dashboard asks for it. Prometheus 2 compares the label's text. */
function spellBound(bound: number): string {
  if (bound === Infinity) return '+Inf';
  return bound < 1e6 ? bound.toFixed(1) : bound.toExponential().replace('+', '+0');
}

function sizeHistogram(totals: Totals): Family {
  const name = 'rabbitmq_message_size_bytes';
  let count = 0;
  const buckets = SIZE_BUCKETS.map(([total, mostBytes]) => {
    count += totals[total];
    return { metricName: `${name}_bucket`, labels: { ...AMQP, le: spellBound(mostBytes) }, value: count };
  });
  const values = [
    ...buckets,
    { metricName: `${name}_count`, labels: AMQP, value: count },
    { metricName: `${name}_sum`, labels: AMQP, value: totals.bodyBytes },
  ];
  return { name, type: 'histogram', help: 'Published bodies. Those read together count as their mean.', values };
}
