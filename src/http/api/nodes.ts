import { availableParallelism } from 'node:os';
import { inspectMachine } from '../../config/machine.ts';
import { RESERVE_BYTES } from '../../storage/disk-space.ts';
import { EXCHANGE_TYPES, VERSIONS } from '../about.ts';
import { notFound } from '../errors.ts';
import { list, show } from '../listing.ts';
import { type Call, route } from '../route.ts';
import type { Services } from '../services.ts';
import type { WorkerJson } from '../shapes.ts';
import { BROKER_FLOWS, CHURN, flowStats, pastOf, rounded, samplesOf } from '../stats.ts';

const { openFiles } = inspectMachine();

function nodeJson(services: Services): object {
  const { settings } = services;
  const alarms = services.alarms();
  return {
    ...VERSIONS,
    name: settings.nodeName,
    type: 'disc',
    running: true,
    being_drained: false,
    partitions: [],
    cluster_links: [],
    uptime: Date.now() - services.startedAtMs,
    os_pid: String(process.pid),
    processors: availableParallelism(),
    mem_used: process.memoryUsage.rss(),
    mem_limit: settings.memoryBudgetBytes,
    mem_alarm: alarms.includes('memory'),
    mem_calculation_strategy: 'rss',
    disk_free: services.diskFreeBytes(),
    disk_free_limit: RESERVE_BYTES,
    disk_free_alarm: alarms.includes('disk'),
    sockets_used: services.loads.reduce((sum, load) => sum + load),
    sockets_total: settings.maxConnections,
    fd_total: Math.min(openFiles, 2 ** 31 - 1),
    // rabbitmqadmin needs these two, which count Erlang's processes.
    proc_total: 0,
    run_queue: 0,
    db_dir: settings.dataDir,
    rates_mode: 'basic',
    exchange_types: EXCHANGE_TYPES,
    enabled_plugins: [],
    applications: [],
    contexts: [],
    http_server: services.serverName,
    workers: settings.workers,
    ...flowStats(CHURN, services.insight.figures.totals()),
  };
}

function workersJson({ services: { catalog, insight, loads }, query }: Call): WorkerJson[] {
  const { figures, history } = insight;
  const queueCounts = Array.from(loads, () => 0);
  for (const { queues } of catalog.vhosts.values())
    for (const queue of queues.values()) queueCounts[figures.workerOf(queue)]++;
  const past = pastOf(query, ['age', 'incr'], (ageMs) => history.broker(ageMs));
  return queueCounts.map((queues, index) => {
    const { rates } = figures.totals(index);
    return {
      index,
      load: Math.min(1, rounded(rates.busyMs) / 1000),
      connections: loads[index],
      queues,
      publish_rate: rates.received,
      deliver_rate: rounded(BROKER_FLOWS.deliver_get(rates)),
      samples: past && samplesOf(past, (sample) => sample.loads[index]),
    };
  });
}

export const nodeRoutes = [
  route('GET', '/nodes', 'monitoring', ({ services, query }) => list(query, [nodeJson(services)])),
  route('GET', '/nodes/:name', 'monitoring', ({ services, params, query }) => {
    if (params.name !== services.settings.nodeName) throw notFound();
    return show(query, nodeJson(services));
  }),
  route('GET', '/workers', 'monitoring', workersJson),
];
