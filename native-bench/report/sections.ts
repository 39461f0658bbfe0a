/** Sorts a report's rows by what they show, and names their brokers as a reader knows them. */
import type { Figures } from '../meter.ts';
import { STANDARD_WORKLOADS } from '../standard-workloads.ts';
import { comparesWorkers } from './json.ts';
import { isOurs, LEVERET, type Row } from './summary.ts';

const PRODUCTS = ['Leveret', 'LavinMQ', 'RabbitMQ', 'Redis', 'Valkey'];

export type Sections = Record<'throughput' | 'wide' | 'latency' | 'links' | 'scale' | 'workers', Row[]>;

export interface Entry {
  readonly product: string;
  readonly figures: Figures;
}

export function sectionsOf(rows: Row[]): Sections {
  const sections: Sections = { throughput: [], wide: [], latency: [], links: [], scale: [], workers: [] };
  for (const row of rows) sections[sectionOf(row)].push(row);
  return sections;
}

function sectionOf(row: Row): keyof Sections {
  const { link, rate, name } = row.workload;
  if (comparesWorkers(row)) return 'workers';
  if (row.scale) return 'scale';
  if (link) return 'links';
  if (rate > 0) return 'latency';
  return Object.hasOwn(STANDARD_WORKLOADS, name) ? 'throughput' : 'wide';
}

/** `lavinmq` and `lavinmq-nodelay` are one product. */
export const productOf = (broker: string): string =>
  PRODUCTS.find((product) => broker.split('-')[0] === product.toLowerCase()) ?? broker;

export const oursOf = ({ brokers }: Row): Figures | undefined =>
  brokers.find(({ broker }) => broker === LEVERET)?.median;

/** Each other product's best, and the best of them first. */
export function peersOf({ brokers, workload }: Row): Entry[] {
  const cost = ({ figures }: Entry): number =>
    workload.rate > 0 ? (figures.p99Micros ?? Number.MAX_VALUE) : -figures.deliveriesPerSecond;
  return brokers
    .flatMap(({ broker, median }) => (median && !isOurs(broker) ? { product: productOf(broker), figures: median } : []))
    .sort((a, b) => cost(a) - cost(b))
    .filter(({ product }, at, all) => all.findIndex((other) => other.product === product) === at);
}

export const cpuNanosOf = (figures: Figures | undefined): number | undefined =>
  figures?.deliveriesPerBrokerCpuSecond && 1e9 / figures.deliveriesPerBrokerCpuSecond;

/** Such as "medians of 5 runs of 4 s". Merged results may differ in this. */
export function methodOf(rows: Row[]): string {
  const methods = rows.flatMap(({ schedule }) => {
    if (!schedule) return [];
    return `${schedule.runs === 1 ? 'one run' : `medians of ${schedule.runs} alternating runs`} of ${schedule.measureMs / 1000} s`;
  });
  return [...new Set(methods)].join(', or ');
}
