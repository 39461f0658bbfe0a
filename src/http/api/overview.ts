import type { Vhost } from '../../catalog/entities.ts';
import { clusterNameOf, EXCHANGE_TYPES, listenersOf, RABBITMQ_VERSION, VERSIONS } from '../about.ts';
import { Fields } from '../fields.ts';
import { show } from '../listing.ts';
import { type Call, NO_CONTENT, route } from '../route.ts';
import { BROKER_FLOWS, CHURN, depthStats, flowStats, flowsPast, QUEUE_FLOWS } from '../stats.ts';

const sum = <T>(items: T[], size: (item: T) => number): number => items.reduce((total, item) => total + size(item), 0);

const topologyOf = (vhosts: Vhost[]) => ({
  exchanges: sum(vhosts, ({ exchanges }) => exchanges.size),
  queues: sum(vhosts, ({ queues }) => queues.size),
});

function brokerFigures({ services, caller, query }: Call): object {
  const { figures, history } = services.insight;
  const totals = figures.totals();
  const levels = figures.levels();
  const recall = (ageMs: number) => history.broker(ageMs);
  const { connectionsOpened, connectionsClosed, channelsOpened, channelsClosed } = totals.counts;
  return {
    message_stats: flowStats(BROKER_FLOWS, totals, flowsPast(query, recall)),
    churn_rates: flowStats(CHURN, totals),
    queue_totals: depthStats(levels, query, recall),
    object_totals: {
      ...topologyOf(caller.visibleVhosts()),
      connections: connectionsOpened - connectionsClosed,
      channels: channelsOpened - channelsClosed,
      consumers: levels.consumers,
    },
    statistics_db_event_queue: 0,
    listeners: listenersOf(services),
    contexts: [],
  };
}

/** Without the `monitoring` tag, a user learns only of its own vhosts and connections. */
async function ownFigures({ services: { insight }, caller }: Call): Promise<object> {
  const vhosts = caller.visibleVhosts();
  const figures = insight.figures.queues(vhosts.flatMap(({ queues }) => [...queues.values()]));
  const connections = await insight.connections({ user: caller.name });
  return {
    message_stats: flowStats(QUEUE_FLOWS, figures),
    queue_totals: depthStats(figures),
    object_totals: {
      ...topologyOf(vhosts),
      connections: connections.length,
      channels: sum(connections, ({ channelCount }) => channelCount),
      consumers: figures.consumers,
    },
  };
}

export const overviewRoutes = [
  route('GET', '/overview', 'management', async (call) =>
    show(call.query, {
      ...VERSIONS,
      management_version: RABBITMQ_VERSION,
      cluster_name: clusterNameOf(call.services),
      cluster_tags: {},
      node: call.services.settings.nodeName,
      node_tags: {},
      rates_mode: 'basic',
      exchange_types: EXCHANGE_TYPES,
      default_queue_type: 'classic',
      disable_stats: false,
      enable_queue_totals: false,
      is_op_policy_updating_enabled: true,
      ...(call.caller.isMonitor ? brokerFigures(call) : await ownFigures(call)),
    }),
  ),
  route('GET', '/version', 'management', () => RABBITMQ_VERSION),
  route('GET', '/cluster-name', 'management', ({ services }) => ({ name: clusterNameOf(services) })),
  route('PUT', '/cluster-name', 'administrator', async ({ services, body }) => {
    await services.edit({ kind: 'set-cluster-name', name: Fields.parse(body).neededText('name') });
    return NO_CONTENT;
  }),
];
