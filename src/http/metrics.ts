import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Metric, Registry } from 'prom-client';
import type { Family } from '../insight/metrics/family.ts';
import { brokerFamilies, clusterFamilies, networkFamilies, workerFamilies } from '../insight/metrics/leveret.ts';
import { delayedFamily, queueFamilies, summedQueueFamilies } from '../insight/metrics/queues.ts';
import { churnFamilies, identityFamilies, messageFamilies, nodeFamilies } from '../insight/metrics/rabbitmq.ts';
import type { MetricsSources } from '../insight/metrics/sources.ts';
import type { Services } from './services.ts';

type Sources = MetricsSources & Pick<Services, 'main'>;

export const METRICS_CONTENT_TYPE: string = Registry.PROMETHEUS_CONTENT_TYPE;
const HELP_AND_TYPE = /^.*\n.*\n/;

async function* detailed(sources: Sources, query: URLSearchParams): AsyncGenerator<Family> {
  const names = query.getAll('vhost');
  const vhosts = [...sources.catalog.vhosts.values()].filter(({ name }) => names.length === 0 || names.includes(name));
  const queues = vhosts.flatMap((vhost) => [...vhost.queues.values()]);
  yield* identityFamilies(sources, 'detailed');
  yield* queueFamilies(sources.insight.figures, queues, query.getAll('family'));
}

async function* whole(sources: Sources, isPerObject: boolean): AsyncGenerator<Family> {
  const { figures } = sources.insight;
  const vhosts = [...sources.catalog.vhosts.values()];
  const { counts } = figures.totals();
  const levels = figures.levels();
  const queueCount = vhosts.reduce((sum, vhost) => sum + vhost.queues.size, 0);
  const stores = vhosts.flatMap((vhost) => [...vhost.exchanges.values()].flatMap(({ delayStore }) => delayStore ?? []));
  yield* identityFamilies(sources, isPerObject ? 'per-object' : 'aggregated');
  yield* churnFamilies(counts, queueCount, levels.consumers);
  yield* messageFamilies(counts);
  yield* brokerFamilies(counts, sources.alarms());
  yield* workerFamilies(figures);
  yield delayedFamily(figures, stores, isPerObject);
  if (!isPerObject) yield* summedQueueFamilies({ ...counts, ...levels });
  else
    yield* queueFamilies(
      figures,
      vhosts.flatMap((vhost) => [...vhost.queues.values()]),
    );
  yield* await nodeFamilies(sources);
  const network = await sources.networkStatus();
  if (network !== undefined) yield* networkFamilies(network);
  const cluster = await sources.main.call('clusterStatus');
  if (cluster !== undefined) yield* clusterFamilies(cluster);
}

/** Answers /metrics, /metrics/per-object and /metrics/detailed in Prometheus's text format, piece by piece. */
export async function* metricsText(sources: Sources, path: string, query: URLSearchParams): AsyncGenerator<string> {
  const families = path.includes('/detailed') ? detailed(sources, query) : whole(sources, path.includes('/per-object'));
  for await (const family of families) {
    const registry = new Registry();
    // The library's own metric classes would hash the labels of every series, only to find that each is new.
    registry.registerMetric({ name: family.name, get: () => family } as unknown as Metric);
    const text = await registry.metrics();
    yield family.isContinued ? text.replace(HELP_AND_TYPE, '') : text;
    if (family.isContinued) await nextTurn();
  }
}
