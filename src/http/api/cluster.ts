import type { ClusterStatus } from '../../cluster/status.ts';
import { route } from '../route.ts';

/** A broker without replicas. A cluster's epochs start at 1. */
const alone = (nodeName: string, name: string): ClusterStatus => ({
  name,
  leader: nodeName,
  epoch: 0,
  in_sync: [nodeName],
  min_in_sync: 1,
  blocked: false,
  etcd_reachable: true,
  followers: [],
});

export const clusterRoutes = [
  route('GET', '/cluster', 'monitoring', async ({ services: { main, settings, catalog } }) => {
    return (await main.call('clusterStatus')) ?? alone(settings.nodeName, catalog.clusterName ?? settings.nodeName);
  }),
];
