/** What RabbitMQ has no name for. */
import type { ClusterStatus, FollowerStatus } from '../../cluster/status.ts';
import type { LinkStatus, NetworkStatus } from '../../network/status.ts';
import type { Figures, Totals } from '../figures.ts';
import { type Family, family } from './family.ts';

const RESOURCES = ['memory', 'disk'];

export function brokerFamilies(totals: Totals, alarms: readonly string[]): Family[] {
  const redisCount = totals.redisConnectionsOpened - totals.redisConnectionsClosed;
  const amqpCount = totals.connectionsOpened - totals.connectionsClosed;
  const alarmed = RESOURCES.map((resource) => ({ labels: { resource }, value: Number(alarms.includes(resource)) }));
  return [
    family('leveret_alarm', '1 while a shortage of the resource blocks publishers.', alarmed),
    family('leveret_connections', 'Open AMQP and Redis connections.', amqpCount + redisCount),
    family('leveret_redis_connections', 'Open Redis connections.', redisCount),
    family('leveret_pubsub_subscriptions', 'Subscriptions of Redis clients.', totals.subscriptions),
    family('leveret_pubsub_published_total', 'Messages published to Pub/Sub channels.', totals.pubsubPublished),
    family('leveret_pubsub_delivered_total', 'Those messages, once for each subscription.', totals.pubsubDelivered),
    family('leveret_pubsub_sent_to_brokers_total', 'Pub/Sub messages for other brokers.', totals.pubsubToBrokers),
    family('leveret_pubsub_received_from_brokers_total', 'Pub/Sub messages from them.', totals.pubsubFromBrokers),
    family('leveret_slow_subscribers', 'Redis clients that are 1 MiB or more behind.', totals.slowSubscribers),
    family('leveret_subscribers_cut_off_total', 'Redis clients dropped for their lag.', totals.subscribersCutOff),
    family('process_resident_memory_bytes', 'Resident memory of the process.', process.memoryUsage.rss()),
  ];
}

export function workerFamilies(figures: Figures): Family[] {
  const workers = Array.from({ length: figures.workerCount }, (_, worker) => figures.totals(worker).counts);
  const each = (name: string, help: string, value: (totals: Totals, worker: number) => number): Family =>
    family(
      `leveret_worker_${name}`,
      help,
      workers.map((totals, worker) => ({ labels: { worker: String(worker) }, value: value(totals, worker) })),
    );
  return [
    each('load', 'The share of the last few seconds that it was busy.', (_, worker) => figures.loadOf(worker)),
    each('busy_seconds_total', 'Time that it was busy.', (totals) => totals.busyMs / 1000),
    each('heap_bytes', 'Its JavaScript heap in use.', (totals) => totals.heapBytes),
    each('ring_bytes', 'Records that wait for it in its rings.', (totals) => totals.ringBytes),
    each('syncs_total', 'Syncs of its logs.', (totals) => totals.syncs),
    each('sync_seconds_total', 'Time taken to write and sync its logs.', (totals) => totals.syncMs / 1000),
  ];
}

export function networkFamilies({ brokers, links, failures }: NetworkStatus): Family[] {
  const each = (name: string, help: string, value: (link: LinkStatus) => number): Family =>
    family(
      `leveret_link_${name}`,
      help,
      links.map((link) => ({ labels: { broker: link.name }, value: value(link) })),
    );
  const reachable = brokers.map(({ name, hops }) => ({ labels: { broker: name }, value: Number(hops !== null) }));
  const held = brokers.map(({ name, parcels_held }) => ({ labels: { broker: name }, value: parcels_held }));
  return [
    each('up', '1 while the link to this neighbour is up.', (link) => Number(link.up)),
    each('messages_sent_total', 'Messages sent over it.', (link) => link.messages_sent),
    each('messages_received_total', 'Messages received over it.', (link) => link.messages_received),
    each('bytes_sent_total', 'Bytes sent over it.', (link) => link.bytes_sent),
    each('bytes_received_total', 'Bytes received over it.', (link) => link.bytes_received),
    each('messages_waiting', 'Messages that the neighbour has not confirmed.', (link) => link.parcels_waiting),
    family('leveret_network_broker_reachable', '1 while some way leads to this broker.', reachable),
    family('leveret_network_messages_held', 'Messages that wait until this broker can be reached.', held),
    family('leveret_network_failing_addresses', 'Addresses in network.links that do not answer.', failures.length),
  ];
}

export function clusterFamilies(status: ClusterStatus): Family[] {
  const each = (name: string, help: string, read: (follower: FollowerStatus) => number | null): Family =>
    family(
      `leveret_cluster_follower_${name}`,
      help,
      status.followers.flatMap((follower) => {
        const value = read(follower);
        return value === null ? [] : [{ labels: { follower: follower.name }, value }];
      }),
    );
  return [
    family('leveret_cluster_leader_info', 'Names the cluster and its leader.', 1, {
      cluster: status.name,
      leader: status.leader,
    }),
    // A follower answers for itself under these three names, so that a query can span the nodes.
    family('leveret_cluster_is_leader', 'Whether this node leads its cluster.', 1),
    family('leveret_cluster_has_leader', 'Whether this node knows of a leader.', 1),
    family('leveret_cluster_node_in_sync', 'Whether this node has all that was confirmed.', 1),
    family('leveret_cluster_epoch', 'Rises with each change of leader.', status.epoch),
    family(
      'leveret_cluster_in_sync_nodes',
      'The nodes that a confirm waits for, the leader among them.',
      status.in_sync.length,
    ),
    family('leveret_cluster_min_in_sync_nodes', 'The fewest that a confirm may stand on.', status.min_in_sync),
    family('leveret_cluster_blocked', '1 while too few are in sync, so that publishers wait.', Number(status.blocked)),
    family('leveret_cluster_etcd_reachable', '1 while etcd answers the leader.', Number(status.etcd_reachable)),
    each('up', '1 while this follower is connected.', ({ state }) => Number(state !== 'down')),
    each('in_sync', '1 while it is in the in-sync set.', ({ state }) => Number(state === 'in_sync')),
    each('lag_bytes', 'What it has not synced yet.', ({ lag_bytes }) => lag_bytes),
    each('lag_seconds', 'How long its oldest unanswered sync has waited.', ({ lag_ms }) => lag_ms && lag_ms / 1000),
  ];
}
