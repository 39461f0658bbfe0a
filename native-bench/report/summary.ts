import type { Figures } from '../meter.ts';
import type { Schedule } from '../rounds.ts';
import type { Workload } from '../workload.ts';

export const LEVERET = 'leveret';
/** Two Leverets with a link between publishers and consumers. */
export const LINKED = 'linked';

/** The name of one of several Leverets that differ in their workers. */
export const withWorkers = (count: string): string => `${LEVERET}-${count}w`;
export const isOurs = (broker: string): boolean => /^leveret(-\d+w)?$/.test(broker);

/** Has runs, a failure or a reason to be skipped. One failed run voids the others. */
export interface Outcome {
  readonly broker: string;
  readonly runs: Figures[];
  readonly failure?: string;
  readonly skipped?: string;
  /** Only for a Leveret that was started. */
  readonly workers?: number;
}

export interface BrokerResult extends Outcome {
  /** Each figure's own median. */
  readonly median?: Figures;
}

/** Above 1, Leveret is ahead: in throughput, or for a workload with a rate, in p99 latency. */
export interface Ratio {
  readonly of: 'throughput' | 'p99';
  /** The peer with the best median. */
  readonly peer: string;
  /** The ratio of the medians. */
  readonly median: number;
  /** Among the ratios of runs in the same round. */
  readonly min: number;
  readonly max: number;
}

/** What the linked pair reaches of one broker's medians. The CPU time is that of both. */
export interface LinkShare {
  readonly perSecond: number;
  readonly perCpuSecond?: number;
}

export interface Row {
  readonly name: string;
  readonly workload: Workload;
  readonly brokers: BrokerResult[];
  readonly schedule?: Schedule;
  readonly ratio?: Ratio;
  readonly linkShare?: LinkShare;
  /** Set by `--scale`: the row that this is a multiple of, which has a factor of 1. */
  readonly scale?: { readonly of: string; readonly factor: number };
}

export function summarise(name: string, workload: Workload, outcomes: Outcome[]): Row {
  const brokers = outcomes.map((outcome): BrokerResult => {
    return (outcome.failure ?? outcome.skipped) === undefined
      ? { ...outcome, median: medianFigures(outcome.runs) }
      : { ...outcome, runs: [] };
  });
  if (workload.link) return { name, workload, brokers, linkShare: linkShareOf(brokers) };
  return { name, workload, brokers, ratio: ratioOf(brokers, workload.rate > 0 ? 'p99' : 'throughput') };
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function medianFigures(runs: Figures[]): Figures {
  const result: { -readonly [K in keyof Figures]: Figures[K] } = { ...runs[0] };
  for (const key of Object.keys(result) as (keyof Figures)[]) {
    const values = runs.flatMap((run) => run[key] ?? []);
    if (values.length > 0) result[key] = median(values);
  }
  return result;
}

function linkShareOf(brokers: BrokerResult[]): LinkShare | undefined {
  const [one, pair] = [LEVERET, LINKED].map((name) => brokers.find(({ broker }) => broker === name)?.median);
  if (!one || !pair) return undefined;
  const [ofOne, ofPair] = [one.deliveriesPerBrokerCpuSecond, pair.deliveriesPerBrokerCpuSecond];
  return {
    perSecond: pair.deliveriesPerSecond / one.deliveriesPerSecond,
    perCpuSecond: ofOne && ofPair && ofPair / ofOne,
  };
}

function ratioOf(brokers: BrokerResult[], of: Ratio['of']): Ratio | undefined {
  const score = (figures: Figures): number =>
    of === 'p99' ? 1 / (figures.p99Micros ?? Number.NaN) : figures.deliveriesPerSecond;
  const scored = brokers
    .flatMap(({ broker, runs, median }) => (median ? { broker, runs: runs.map(score), median: score(median) } : []))
    .filter(({ runs }) => runs.every(Number.isFinite))
    .sort((a, b) => b.median - a.median);
  const leveret = scored.find(({ broker }) => broker === LEVERET);
  const peer = scored.find(({ broker }) => !isOurs(broker));
  if (!leveret || !peer) return undefined;
  const ratios = leveret.runs.map((value, round) => value / peer.runs[round]);
  return {
    of,
    peer: peer.broker,
    median: leveret.median / peer.median,
    min: Math.min(...ratios),
    max: Math.max(...ratios),
  };
}
