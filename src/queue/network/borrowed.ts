import { InRow } from '../../shared-memory/counters.ts';
import type { Lane } from '../lane.ts';
import type { Queue } from '../queue.ts';

const RETRY_MS = 250;

type Run = readonly [seq: number, count: number, isRedelivery: boolean];

/** What is owed for one copy. */
export interface Debt {
  /** True once its lender has restarted, which forgets its loans and delivers the originals again. */
  hasLapsed(): boolean;
  settle(): void;
}

function takeRuns(lane: Lane): Run[] {
  const taken = lane.takeAll();
  taken.deliveredBelow = lane.deliveredBelow;
  const runs: Run[] = [];
  for (; !taken.isEmpty; taken.take(runs[runs.length - 1][1]))
    runs.push([taken.first, taken.runLength, taken.isRedelivery]);
  return runs;
}

/** Puts a run back without `gaps`, which rise. */
function putBack(lane: Lane, [first, count, isRedelivery]: Run, gaps: readonly number[]): void {
  let seq = first;
  for (const end of [...gaps, first + count]) {
    if (end > seq && isRedelivery) lane.restore(seq, end - seq);
    else if (end > seq) lane.fresh.push(seq, end - seq);
    seq = end + 1;
  }
}

/** The copies in a queue of messages that other brokers have lent it. */
export class Borrowed {
  /** By the copy's number, which rises. */
  private readonly debts = new Map<number, Debt>();
  private retryAtMs = 0;

  constructor(private readonly queue: Queue) {}

  get count(): number {
    return this.debts.size;
  }

  add(seq: number, debt: Debt): void {
    this.debts.set(seq, debt);
  }

  finished(seq: number, count: number): void {
    for (const copy of this.copiesIn(seq, count)) {
      this.debts.get(copy)?.settle();
      this.debts.delete(copy);
    }
  }

  /** Drops every copy, or none while some is still out: its group must not move then. Returns whether it did. */
  dropAll(): boolean {
    if (this.count === 0) return true;
    const nowMs = this.queue.host.clock.now();
    if (nowMs >= this.retryAtMs) {
      this.dropReady((ready) => (ready.length === this.count ? ready : []));
      if (this.count === 0) return true;
      this.retryAtMs = nowMs + RETRY_MS;
    }
    this.queue.wakeAt(this.retryAtMs);
    return false;
  }

  dropLapsed(): void {
    if (this.debts.values().some((debt) => debt.hasLapsed()))
      this.dropReady((ready) => ready.filter((seq) => this.debts.get(seq)?.hasLapsed()));
  }

  /** `choose` is given the copies that are ready. Their lenders are not told. */
  private dropReady(choose: (ready: number[]) => number[]): void {
    const { queue } = this;
    const runs = queue.lanes.flatMap((lane) =>
      takeRuns(lane).map((run) => ({ lane, run, copies: this.copiesIn(run[0], run[1]) })),
    );
    const chosen = new Set(choose(runs.flatMap(({ copies }) => copies)));
    const isChosen = (seq: number): boolean => chosen.has(seq);
    for (const { lane, run, copies } of runs) putBack(lane, run, copies.filter(isChosen));
    queue.readyCount -= chosen.size;
    queue.row.set(InRow.ready, queue.readyCount);
    for (const seq of chosen) {
      this.debts.delete(seq);
      queue.limit?.count(seq, 1, -1);
      queue.finish(seq, 1);
    }
  }

  /** In rising order. */
  private copiesIn(first: number, count: number): number[] {
    if (count > this.count) return [...this.debts.keys()].filter((seq) => seq >= first && seq < first + count);
    return Array.from({ length: count }, (_, i) => first + i).filter((seq) => this.debts.has(seq));
  }
}
