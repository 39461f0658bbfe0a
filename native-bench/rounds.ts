import { messageOf, Unsupported } from './errors.ts';
import type { Figures } from './meter.ts';
import { besideNeighbour } from './neighbour.ts';
import { formatCount, formatMicros } from './report/numbers.ts';
import { printLine, showStatus } from './report/progress.ts';
import { type Row, summarise } from './report/summary.ts';
import { Run, type RunListener, type Timing } from './run.ts';
import { type Endpoint, isSameWay, schemeOf } from './wire/endpoint.ts';
import { rowNames, type Workload } from './workload.ts';

/** One that has several URLs is several of these, under one name. */
export interface Broker {
  readonly name: string;
  readonly endpoint: Endpoint;
  /** Where publishers connect, if that is a broker linked to this one. */
  readonly upstream?: Endpoint;
  /** Its data folder is removed afterwards, so queues left in it do not matter. */
  readonly temporary?: boolean;
  readonly workers?: number;
}

export interface Schedule extends Timing {
  readonly runs: number;
}

interface Entrant {
  readonly broker: Broker;
  /** By round, then by row. */
  readonly runs: Figures[][];
  failure?: string;
  skipped?: string;
}

/**
 * Gives every broker of the workload's protocol one run in each round, so that a drift in the machine's speed touches
 * them alike. Each round starts with the next broker, and one that fails takes no further part. An interrupted
 * workload gives no rows.
 */
export async function runRounds(
  workload: Workload,
  brokers: Broker[],
  schedule: Schedule,
  signal: AbortSignal,
): Promise<Row[]> {
  const speakers = brokers.filter(({ endpoint }) => endpoint.protocol === workload.protocol);
  const entrants = [...new Map(speakers.map((broker) => [broker.name, broker])).values()].map((any): Entrant => {
    const broker = speakers.find(({ name, endpoint }) => name === any.name && isSameWay(endpoint, workload));
    return broker
      ? { broker, runs: [] }
      : { broker: any, runs: [], skipped: `it was given no ${schemeOf(workload)} URL` };
  });
  for (let round = 0; round < schedule.runs; round++) {
    for (let place = 0; place < entrants.length; place++) {
      const entrant = entrants[(round + place) % entrants.length];
      const label = `${workload.name} on ${entrant.broker.name}, run ${round + 1}/${schedule.runs}`;
      if ((entrant.failure ?? entrant.skipped) === undefined && !signal.aborted)
        await runOnce(workload, entrant, schedule, label, signal);
    }
  }
  if (signal.aborted) return [];
  return rowNames(workload).map((name, row) => {
    const outcomes = entrants.map(({ broker, runs, failure, skipped }) => {
      return { broker: broker.name, runs: runs.map((rows) => rows[row]), failure, skipped, workers: broker.workers };
    });
    return { ...summarise(name, workload, outcomes), schedule };
  });
}

async function runOnce(
  workload: Workload,
  entrant: Entrant,
  timing: Timing,
  label: string,
  signal: AbortSignal,
): Promise<void> {
  const { endpoint, upstream, temporary } = entrant.broker;
  const listener: RunListener = {
    onStatus: (phase, perSecond) => showStatus(`${label}: ${phase}${perSecond ? `, ${formatCount(perSecond)}/s` : ''}`),
    onLeftBehind: (problem) => temporary || printLine(`${label}: ${problem}`),
  };
  try {
    const perform = (): Promise<Figures[]> => new Run(workload, endpoint, timing, listener, upstream).perform(signal);
    const [figures, besidePerSecond] =
      workload.beside === 'none'
        ? [await perform()]
        : await besideNeighbour({ neighbour: workload.beside, endpoint, timing }, perform);
    const rows = figures.map((row) => ({ ...row, besidePerSecond }));
    entrant.runs.push(rows);
    printLine(`${label}: ${rows.map(describe).join(', then ')}`);
  } catch (error) {
    if (error instanceof Unsupported) {
      entrant.skipped = error.message;
      return printLine(`${label}: skipped: ${error.message}`);
    }
    entrant.failure = messageOf(error);
    printLine(`${label}: ${signal.aborted ? 'interrupted' : `FAILED: ${entrant.failure}`}`);
  }
}

function describe({ deliveriesPerSecond, p99Micros }: Figures): string {
  return `${formatCount(deliveriesPerSecond)}/s${p99Micros ? `, p99 ${formatMicros(p99Micros)}` : ''}`;
}
