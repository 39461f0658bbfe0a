import { verbatim } from '../../codec/resp-reply.ts';
import { version } from '../../config/version.ts';
import type { TopicKind } from '../../pubsub/topics.ts';
import type { Session } from '../session.ts';
import { modeOf } from './cluster.ts';
import type { Command } from './command.ts';
import { REDIS_VERSION } from './connection.ts';
import { activeNames } from './pubsub.ts';
import { defineSurvey, sessionsOf, sum } from './survey.ts';

type Fields = Record<string, string | number>;

const askClients = defineSurvey('clients', (server, _: null) => {
  const sessions = sessionsOf(server);
  return {
    count: sessions.length,
    subscribedCount: sessions.filter((session) => session.isSubscribed).length,
    maxOutputBytes: sessions.reduce((most, { client }) => Math.max(most, client.output.queuedBytes), 0),
  };
});

/** Above this many names, finding those that workers share is too much work for every INFO. */
const FEW_NAMES = 1000;
const RECOUNT_MS = 5000;

const askNameCount = defineSurvey('nameCount', ({ worker }, kind: TopicKind) => worker.hub.topics.byName[kind].size);
const recounts = new Map<TopicKind, { readonly atMs: number; readonly count: Promise<number> }>();

/** Libraries send INFO on every new connection, so a costly count is shared for a while. */
async function countNames(session: Session, kind: TopicKind): Promise<number> {
  const counts = await askNameCount(session, kind);
  const total = sum(counts);
  if (total === Math.max(...counts)) return total;
  const nowMs = session.worker.clock.now();
  const latest = recounts.get(kind);
  if (total > FEW_NAMES && latest !== undefined && nowMs - latest.atMs < RECOUNT_MS) return latest.count;
  const count = activeNames(session, kind).then((names) => names.length);
  if (total > FEW_NAMES) recounts.set(kind, { atMs: nowMs, count });
  return count;
}

const SECTIONS: Record<string, (session: Session) => Fields | Promise<Fields>> = {
  Server: (session) => ({
    redis_version: REDIS_VERSION,
    server_name: 'leveret',
    leveret_version: version,
    redis_mode: modeOf(session),
    arch_bits: 64,
    process_id: process.pid,
    tcp_port: session.worker.settings.redisPort ?? 0,
    uptime_in_seconds: Math.floor(process.uptime()),
    uptime_in_days: Math.floor(process.uptime() / 86_400),
    workers: session.worker.settings.workers,
  }),
  async Clients(session) {
    const workers = await askClients(session, null);
    return {
      connected_clients: sum(workers.map(({ count }) => count)),
      maxclients: session.worker.settings.maxConnections,
      client_recent_max_output_buffer: Math.max(...workers.map(({ maxOutputBytes }) => maxOutputBytes)),
      blocked_clients: 0,
      pubsub_clients: sum(workers.map(({ subscribedCount }) => subscribedCount)),
    };
  },
  Memory({ worker }) {
    const rssBytes = process.memoryUsage.rss();
    return {
      used_memory: rssBytes,
      used_memory_rss: rssBytes,
      maxmemory: worker.settings.memoryBudgetBytes,
      maxmemory_policy: 'noeviction',
    };
  },
  Persistence: () => ({ loading: 0 }),
  Stats: async (session) => ({
    total_connections_received: session.worker.hub.board.get('lastClientId'),
    pubsub_channels: await countNames(session, 'channel'),
    pubsub_patterns: await countNames(session, 'pattern'),
    pubsubshard_channels: await countNames(session, 'shard'),
    client_output_buffer_limit_disconnections: session.worker.hub.board.get('cutOffCount'),
  }),
  Replication: () => ({ role: 'master', connected_slaves: 0 }),
  Cluster: (session) => ({ cluster_enabled: modeOf(session) === 'cluster' ? 1 : 0 }),
  Keyspace: () => ({}),
};

export const INFO: Command = {
  name: 'info',
  arity: -1,
  usage: '[section...]',
  summary: 'Describes the server.',
  async run(session, args) {
    const wanted = new Set(args.map((word) => word.toLowerCase()));
    const wantsAll = wanted.size === 0 || ['all', 'default', 'everything'].some((word) => wanted.has(word));
    const texts: string[] = [];
    for (const [title, gather] of Object.entries(SECTIONS)) {
      if (!wantsAll && !wanted.has(title.toLowerCase())) continue;
      const lines = Object.entries(await gather(session)).map(([name, value]) => `${name}:${value}\r\n`);
      texts.push(`# ${title}\r\n${lines.join('')}`);
    }
    return verbatim(texts.join('\r\n'));
  },
};
