import type { QueueEntry } from '../catalog/entities.ts';
import {
  FLOW_COUNT,
  type Flow,
  InRow,
  ROW_FIELDS,
  RowState,
  TOTAL_NAMES,
  Total,
  type TotalName,
} from '../shared-memory/counters.ts';
import { perSecond } from './rates.ts';
import { NO_ROW, WorkerFigures } from './worker-figures.ts';

/** Counts since the broker started or, as rates, for each second of the last few. */
export type Flows = Record<Flow, number>;
export type Totals = Record<TotalName, number>;

export interface Levels {
  readonly ready: number;
  readonly unacked: number;
  /** Waiting out a retry delay or, in a delayed exchange's store, their delay. */
  readonly held: number;
  readonly consumers: number;
}

export interface QueueFigures extends Levels {
  /** Known only for a queue with a byte limit. */
  readonly readyBytes: number | undefined;
  /** True if it has met a damaged message. */
  readonly isStopped: boolean;
  readonly counts: Flows;
  readonly rates: Flows;
}

export interface TotalFigures {
  readonly counts: Totals;
  readonly rates: Totals;
}

function flowsOf(fields: Float64Array): Flows {
  return {
    enqueued: fields[InRow.enqueued],
    delivered: fields[InRow.delivered],
    deliveredNoAck: fields[InRow.deliveredNoAck],
    got: fields[InRow.got],
    gotNoAck: fields[InRow.gotNoAck],
    gotEmpty: fields[InRow.gotEmpty],
    acked: fields[InRow.acked],
    redelivered: fields[InRow.redelivered],
    deadLettered: fields[InRow.deadLettered],
  };
}

const totalsOf = (value: (field: number) => number): Totals =>
  Object.fromEntries(TOTAL_NAMES.map((name) => [name, value(Total[name])])) as Totals;

/** Reads the workers' counters as they are now. It sends them no message. */
export class Figures {
  private readonly workers: WorkerFigures[];
  /** The sums over the queues being read, laid out as a row. */
  private readonly sums = new Float64Array(ROW_FIELDS);
  private readonly rates = new Float64Array(FLOW_COUNT);

  /** `counters` has each worker's memory. */
  constructor(counters: readonly SharedArrayBuffer[]) {
    this.workers = counters.map((memory) => new WorkerFigures(memory, performance.now()));
  }

  get workerCount(): number {
    return this.workers.length;
  }

  workerOf(queue: QueueEntry): number {
    return queue.definition.partition % this.workers.length;
  }

  /** One figure and no allocation, for sorting. */
  level(queue: QueueEntry, name: keyof Levels | Flow): number {
    const worker = this.workers[this.workerOf(queue)];
    const at = worker.rowOf(queue.definition.id);
    return at === NO_ROW ? 0 : worker.fields[at + InRow[name]];
  }

  queue(queue: QueueEntry): QueueFigures {
    return this.queues([queue]);
  }

  /** Added up, as for a vhost. The counts fall when a queue is deleted, but the rates are never negative. */
  queues(queues: Iterable<QueueEntry>): QueueFigures {
    const { sums, rates } = this;
    sums.fill(0);
    rates.fill(0);
    const nowMs = performance.now();
    let isStopped = false;
    for (const queue of queues) {
      const worker = this.workers[this.workerOf(queue)];
      const { id } = queue.definition;
      const at = worker.rowOf(id);
      if (at === NO_ROW) continue;
      const { fields, older } = worker;
      for (let field = 0; field < ROW_FIELDS; field++) sums[field] += fields[at + field];
      isStopped ||= fields[at + InRow.state] === RowState.STOPPED;
      const isKnown = at < older.fields.length && older.fields[at + InRow.id] === id;
      for (let flow = 0; flow < FLOW_COUNT; flow++) {
        const change = fields[at + flow] - (isKnown ? older.fields[at + flow] : 0);
        if (change > 0) rates[flow] += perSecond(change, nowMs - older.timeMs);
      }
    }
    return {
      ready: sums[InRow.ready],
      unacked: sums[InRow.unacked],
      held: sums[InRow.held],
      consumers: sums[InRow.consumers],
      readyBytes: Number.isNaN(sums[InRow.readyBytes]) ? undefined : sums[InRow.readyBytes],
      isStopped,
      counts: flowsOf(sums),
      rates: flowsOf(rates),
    };
  }

  /** Over every queue that users see. */
  levels(): Levels {
    const sum = (level: number): number => this.workers.reduce((total, worker) => total + worker.sum(level), 0);
    return {
      ready: sum(InRow.ready),
      unacked: sum(InRow.unacked),
      held: sum(InRow.held),
      consumers: sum(InRow.consumers),
    };
  }

  /** The share of the last few seconds that a worker was busy, from 0 to 1. */
  loadOf(worker: number): number {
    return Math.min(1, this.totals(worker).rates.busyMs / 1000);
  }

  /** Of one worker, or of all. */
  totals(worker?: number): TotalFigures {
    const workers = worker === undefined ? this.workers : [this.workers[worker]];
    const sum = (value: (worker: WorkerFigures) => number): number => workers.reduce((all, one) => all + value(one), 0);
    const windowMs = performance.now() - workers[0].older.timeMs;
    const counts = totalsOf((field) => sum(({ fields }) => fields[field]));
    const rates = totalsOf((field) =>
      perSecond(
        sum(({ fields, older }) => fields[field] - older.fields[field]),
        windowMs,
      ),
    );
    return { counts, rates };
  }

  /** Called regularly. A rate runs from the last call but one until now. */
  sample(): void {
    for (const worker of this.workers) worker.sample(performance.now());
  }
}
