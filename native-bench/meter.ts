import { type Histogram, performance } from 'node:perf_hooks';
import { cpuSeconds, diskBytes, rssBytes, threadSeconds } from './process-usage.ts';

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

/** Threads have no names in /proc, so the workers are taken to be the busiest ones besides the main thread. */
export function sharesOf(
  before: Map<number, number>,
  after: Map<number, number>,
  pid: number | undefined,
  workers: number,
): Partial<Figures> {
  const used = (thread: number): number => (after.get(thread) ?? 0) - (before.get(thread) ?? 0);
  const total = [...after.keys()].reduce((sum, thread) => sum + used(thread), 0);
  if (pid === undefined || total === 0) return {};
  const others = [...after.keys()]
    .filter((thread) => thread !== pid)
    .map(used)
    .sort((a, b) => b - a);
  return {
    mainThreadShare: used(pid) / total,
    busiestWorkerShare: others[0] / total,
    idlestWorkerShare: others[workers - 1] / total,
  };
}

/** Measures from its creation until `finish`. */
export class Meter {
  private readonly brokerPids: (number | undefined)[];
  private readonly deliveries: () => number;
  private readonly start: Reading;
  private readonly workers: number | undefined;
  private readonly threadsAtStart: Map<number, number> | undefined;
  private peakRssBytes = 0;

  constructor(brokerPids: (number | undefined)[], deliveries: () => number, workers?: number) {
    this.workers = workers;
    this.threadsAtStart = workers ? threadSeconds(brokerPids[0]) : undefined;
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
      ...(this.threadsAtStart && sharesOf(this.threadsAtStart, threadSeconds(pid), pid, this.workers ?? 1)),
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
