import { type Histogram, performance } from 'node:perf_hooks';
import { cpuSeconds, diskBytes, rssBytes, type Thread, threadsOf } from './process-usage.ts';

/** One run's results. While a backlog fills, a confirmed publish counts as a delivery. */
export interface Figures {
  readonly deliveriesPerSecond: number;
  readonly p50Micros?: number;
  readonly p99Micros?: number;
  readonly p999Micros?: number;
  readonly maxMicros?: number;
  readonly brokerCores?: number;
  readonly deliveriesPerBrokerCpuSecond?: number;
  readonly brokerPeakRssBytes?: number;
  readonly diskBytesPerSecond?: number;
  readonly diskBytesPerDelivery?: number;
  readonly generatorCores: number;
  readonly generatorNanosPerDelivery: number;
  /** Declaring, connecting and subscribing; closing and deleting. */
  readonly setupSeconds?: number;
  readonly cleanupSeconds?: number;
  /** The deliveries of the workload that ran beside this one. */
  readonly besidePerSecond?: number;
  /** Shares of the broker's CPU time. */
  readonly mainThreadShare?: number;
  readonly busiestWorkerShare?: number;
  readonly idlestWorkerShare?: number;
}

/** Running totals at one moment. */
export interface Reading {
  readonly seconds: number;
  readonly deliveries: number;
  readonly generatorCpuSeconds: number;
  readonly brokerCpuSeconds?: number;
  readonly diskBytes?: number;
}

export function figuresBetween(start: Reading, end: Reading): Figures {
  const change = (key: keyof Reading): number => (end[key] ?? Number.NaN) - (start[key] ?? Number.NaN);
  const per = (amount: keyof Reading, unit: keyof Reading): number => change(amount) / change(unit);
  const known = (value: number): number | undefined => (Number.isFinite(value) ? value : undefined);
  return {
    deliveriesPerSecond: per('deliveries', 'seconds'),
    brokerCores: known(per('brokerCpuSeconds', 'seconds')),
    deliveriesPerBrokerCpuSecond: known(per('deliveries', 'brokerCpuSeconds')),
    diskBytesPerSecond: known(per('diskBytes', 'seconds')),
    diskBytesPerDelivery: known(per('diskBytes', 'deliveries')),
    generatorCores: per('generatorCpuSeconds', 'seconds'),
    generatorNanosPerDelivery: per('generatorCpuSeconds', 'deliveries') * 1e9,
  };
}

/** Nothing for a broker without threads that are named as Leveret's workers are. */
export function sharesOf(
  before: Map<number, Thread>,
  after: Map<number, Thread>,
  pid: number | undefined,
): Partial<Figures> {
  const used = [...after].map(([id, { name, seconds }]) => ({
    id,
    name,
    seconds: seconds - (before.get(id)?.seconds ?? 0),
  }));
  const total = used.reduce((sum, { seconds }) => sum + seconds, 0);
  const workers = used.filter(({ name }) => /^worker-\d+$/.test(name)).map(({ seconds }) => seconds);
  if (workers.length === 0 || total === 0) return {};
  return {
    mainThreadShare: (used.find(({ id }) => id === pid)?.seconds ?? 0) / total,
    busiestWorkerShare: Math.max(...workers) / total,
    idlestWorkerShare: Math.min(...workers) / total,
  };
}

/** Measures from its creation until `finish`. */
export class Meter {
  private readonly brokerPids: (number | undefined)[];
  private readonly deliveries: () => number;
  private readonly start: Reading;
  private readonly threadsAtStart: Map<number, Thread>;
  private peakRssBytes = 0;

  constructor(brokerPids: (number | undefined)[], deliveries: () => number) {
    this.threadsAtStart = threadsOf(brokerPids[0]);
    this.brokerPids = brokerPids;
    this.deliveries = deliveries;
    this.start = this.read();
  }

  sampleMemory(): void {
    this.peakRssBytes = Math.max(this.peakRssBytes, this.total(rssBytes) ?? 0);
  }

  finish(latencyMicros?: Histogram): Figures {
    const figures = figuresBetween(this.start, this.read());
    if (figures.deliveriesPerSecond === 0) throw new Error('stalled: nothing arrived in the time measured');
    this.sampleMemory();
    const timed = latencyMicros?.count ? latencyMicros : undefined;
    const [pid] = this.brokerPids;
    return {
      ...figures,
      ...sharesOf(this.threadsAtStart, threadsOf(pid), pid),
      brokerPeakRssBytes: this.peakRssBytes || undefined,
      p50Micros: timed?.percentile(50),
      p99Micros: timed?.percentile(99),
      p999Micros: timed?.percentile(99.9),
      maxMicros: timed?.max,
    };
  }

  private total(measure: (pid: number | undefined) => number | undefined): number | undefined {
    const sum = this.brokerPids.reduce((sum: number, pid) => sum + (measure(pid) ?? Number.NaN), 0);
    return Number.isNaN(sum) ? undefined : sum;
  }

  private read(): Reading {
    const { user, system } = process.cpuUsage();
    return {
      seconds: performance.now() / 1000,
      deliveries: this.deliveries(),
      generatorCpuSeconds: (user + system) / 1e6,
      brokerCpuSeconds: this.total(cpuSeconds),
      diskBytes: this.total(diskBytes),
    };
  }
}
