import type { Route } from '../route.ts';
import { bindingRoutes } from './bindings.ts';
import { channelRoutes } from './channels.ts';
import { clusterRoutes } from './cluster.ts';
import { connectionRoutes } from './connections.ts';
import { consumerRoutes } from './consumers.ts';
import { definitionRoutes } from './definitions.ts';
import { delayedRoutes } from './delayed.ts';
import { exchangeRoutes } from './exchanges.ts';
import { healthRoutes } from './health.ts';
import { limitRoutes } from './limits.ts';
import { messageRoutes } from './messages.ts';
import { networkRoutes } from './network.ts';
import { nodeRoutes } from './nodes.ts';
import { overviewRoutes } from './overview.ts';
import { parameterRoutes } from './parameters.ts';
import { permissionRoutes } from './permissions.ts';
import { policyRoutes } from './policies.ts';
import { publishRoutes } from './publish.ts';
import { pubsubRoutes } from './pubsub.ts';
import { queueRoutes } from './queues.ts';
import { sessionRoutes } from './session.ts';
import { topicPermissionRoutes } from './topic-permissions.ts';
import { userRoutes } from './users.ts';
import { vhostRoutes } from './vhosts.ts';

export const routes: readonly Route[] = [
  bindingRoutes,
  channelRoutes,
  clusterRoutes,
  connectionRoutes,
  consumerRoutes,
  definitionRoutes,
  delayedRoutes,
  exchangeRoutes,
  healthRoutes,
  limitRoutes,
  messageRoutes,
  networkRoutes,
  nodeRoutes,
  overviewRoutes,
  parameterRoutes,
  permissionRoutes,
  policyRoutes,
  publishRoutes,
  pubsubRoutes,
  queueRoutes,
  sessionRoutes,
  topicPermissionRoutes,
  userRoutes,
  vhostRoutes,
].flat();
