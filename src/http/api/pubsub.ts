import { mergeTopics } from '../../pubsub/topic-reports.ts';
import { compare, list } from '../listing.ts';
import { route } from '../route.ts';
import type { PubSubChannelJson } from '../shapes.ts';

export const pubsubRoutes = [
  // Applications use the name of a channel as a secret, so it is for monitors only.
  route('GET', '/pubsub/channels', 'monitoring', async ({ services, query }) => {
    const topics: PubSubChannelJson[] = mergeTopics(
      await Promise.all(services.workers.map((worker) => worker.call('topics'))),
    );
    return list(
      query,
      topics.sort((a, b) => compare(a.name, b.name) || compare(a.kind, b.kind)),
    );
  }),
];
