import { InRow } from '../../shared-memory/counters.ts';
import type { Lane } from '../lane.ts';
import type { Queue } from '../queue.ts';

const RETRY_MS = 250;

type Run = readonly [seq: number, count: number, isRedelivery: boolean];

function takeRuns(lane: Lane): Run[] {
  const taken = lane.takeAll();
  taken.deliveredBelow = lane.deliveredBelow;
  const runs: Run[] = [];
  for (; !taken.isEmpty; taken.take(runs[runs.length - 1][1]))
    runs.push([taken.first, taken.runLength, taken.isRedelivery]);
  return runs;
}

/** The copies in a queue of messages that other brokers have lent it. */
export class Borrowed {
  /** By the copy's number: what to do once it is settled. */
  private readonly copies = new Map<number, () => void>();
  private retryAtMs = 0;

  constructor(private readonly queue: Queue) {}

  get count(): number {
    return this.copies.size;
  }

  add(seq: number, settled: () => void): void {
    this.copies.set(seq, settled);
  }

  finished(seq: number, count: number): void {
    for (const copy of this.copiesIn(seq, count)) {
      this.copies.get(copy)?.();
      this.copies.delete(copy);
    }
  }

  /** Drops every copy, or none while some is still out: its group must not move then. Returns whether it did. */
  dropAll(): boolean {
    if (this.copies.size === 0) return true;
    const nowMs = this.queue.host.clock.now();
    if (nowMs >= this.retryAtMs) {
      if (this.dropIfAllReady()) return true;
      this.retryAtMs = nowMs + RETRY_MS;
    }
    this.queue.wakeAt(this.retryAtMs);
    return false;
  }

  private dropIfAllReady(): boolean {
    const { queue } = this;
    const lanes = queue.lanes.map((lane) => [lane, takeRuns(lane)] as const);
    const readyCount = lanes
      .flatMap(([, runs]) => runs)
      .reduce((sum, [seq, count]) => sum + this.copiesIn(seq, count).length, 0);
    const isAll = readyCount === this.copies.size;
    for (const [lane, runs] of lanes) {
      for (const [first, count, isRedelivery] of runs) {
        let seq = first;
        for (const end of [...(isAll ? this.copiesIn(first, count) : []), first + count]) {
          if (end > seq && isRedelivery) lane.restore(seq, end - seq);
          else if (end > seq) lane.fresh.push(seq, end - seq);
          seq = end + 1;
        }
      }
    }
    if (!isAll) return false;
    const seqs = [...this.copies.keys()];
    this.copies.clear();
    queue.readyCount -= seqs.length;
    queue.row.set(InRow.ready, queue.readyCount);
    for (const seq of seqs) {
      queue.limit?.count(seq, 1, -1);
      queue.finish(seq, 1);
    }
    return true;
  }

  /** In rising order. */
  private copiesIn(first: number, count: number): number[] {
    if (count > this.copies.size) return [...this.copies.keys()].filter((seq) => seq >= first && seq < first + count);
    return Array.from({ length: count }, (_, i) => first + i).filter((seq) => this.copies.has(seq));
  }
}
