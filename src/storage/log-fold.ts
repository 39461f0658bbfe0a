import { EXPIRING, PRIORITY_MASK } from '../codec/message.ts';
import type { Batch } from './batch.ts';
import type { LogState, StoredLane, StoredPage, StoredQueue } from './checkpoint.ts';
import { type Mark, type Place, type RecordVisitor, readRecords } from './log-records.ts';
import { findPage } from './page.ts';
import { ReturnCounts } from './return-counts.ts';
import { Runs } from './runs.ts';
import type { Segment } from './segment.ts';

/** Ranges of settled messages, which arrive in any order. */
class Settlements {
  private readonly starts: number[] = [];
  private readonly ends: number[] = [];

  add(seq: number, count: number): void {
    if (this.ends.at(-1) === seq) this.ends[this.ends.length - 1] += count;
    else {
      this.starts.push(seq);
      this.ends.push(seq + count);
    }
  }

  /** The ranges never overlap, so their starts and their ends can be sorted apart. */
  sorted(): [starts: Float64Array, ends: Float64Array] {
    return [Float64Array.from(this.starts).sort(), Float64Array.from(this.ends).sort()];
  }
}

function subtract(runs: Runs, starts: Float64Array, ends: Float64Array): Runs {
  const rest = new Runs();
  let index = 0;
  runs.forEach((first, count) => {
    const end = first + count;
    for (let seq = first; seq < end;) {
      while (index < starts.length && ends[index] <= seq) index++;
      const gapEnd = index < starts.length ? Math.min(end, starts[index]) : end;
      if (gapEnd > seq) rest.push(seq, gapEnd - seq);
      seq = gapEnd < end ? ends[index] : end;
    }
  });
  return rest;
}

/** Calls `visit` with each stretch of a page that a queue holds. */
export function forEachHeld(state: LogState, visit: (pageIndex: number, start: number, end: number) => void): void {
  for (const { lanes } of state.queues.values()) {
    for (const { runs } of lanes.values()) {
      runs.forEach((first, count) => {
        for (let seq = first, index = findPage(state.pages, first); seq < first + count; index++) {
          const page = state.pages[index];
          const end = Math.min(first + count, page.firstSeq + page.count);
          visit(index, seq - page.firstSeq, end - page.firstSeq);
          seq = end;
        }
      });
    }
  }
}

/** Folds batches into a log's state. Recovery and checkpoints are both this, so they cannot disagree. */
export class LogFold implements RecordVisitor {
  private readonly settlements = new Map<number, Settlements>();
  private batchPage: Pick<StoredPage, 'segment' | 'start' | 'end'> = { segment: 0, start: 0, end: 0 };

  /** Queues that are not in `queueIds` have been deleted. */
  constructor(
    private readonly state: LogState,
    private readonly queueIds: ReadonlySet<number>,
  ) {}

  add(segment: Segment, batch: Batch): void {
    this.batchPage = { segment: segment.id, start: batch.start, end: batch.end };
    readRecords(batch.records, this);
    this.state.nextBatch = batch.number + 1;
    this.state.lastSegment = segment.id;
    this.state.nextOffset = batch.end;
  }

  /** Leaves only what is still wanted. */
  finish(): void {
    const { state } = this;
    for (const [id, queue] of state.queues) {
      if (this.settlements.has(id)) this.applySettlements(queue, this.settlements.get(id) as Settlements);
      for (const [level, lane] of queue.lanes) if (lane.runs.size === 0) queue.lanes.delete(level);
      if (queue.lanes.size === 0 || !this.queueIds.has(id)) state.queues.delete(id);
    }
    const isHeld = new Uint8Array(state.pages.length);
    forEachHeld(state, (index) => {
      isHeld[index] = 1;
    });
    state.pages = state.pages.filter((_, index) => isHeld[index] === 1);
  }

  page(firstSeq: number): void {
    const last = this.state.pages.at(-1);
    if (last?.firstSeq === firstSeq) last.end = this.batchPage.end;
    else this.state.pages.push({ firstSeq, count: 0, messageCount: 0, ...this.batchPage });
  }

  messages(seq: number, count: number): void {
    const page = this.state.pages.at(-1) as StoredPage;
    page.count = seq + count - page.firstSeq;
    page.messageCount += count;
    this.used(seq + count);
  }

  enqueued(queueId: number, maxPriority: number, seq: number, count: number, traits: number): void {
    const queue = this.queue(queueId);
    this.lane(queue, Math.min(maxPriority, traits & PRIORITY_MASK)).runs.push(seq, count);
    if (traits & EXPIRING) queue.hasExpiring = true;
  }

  settled(queueId: number, seq: number, count: number): void {
    let settlements = this.settlements.get(queueId);
    if (settlements === undefined) {
      settlements = new Settlements();
      this.settlements.set(queueId, settlements);
    }
    settlements.add(seq, count);
    this.used(seq + count);
  }

  returned(queueId: number, seq: number, count: number): void {
    this.queue(queueId).returns.set(seq, count);
    this.used(seq + 1);
  }

  delivered(queueId: number, level: number, belowSeq: number): void {
    this.lane(this.queue(queueId), level).deliveredBelow = belowSeq;
    this.used(belowSeq);
  }

  moved(firstSeq: number, fileId: number, place: Place): void {
    const page = this.state.pages[findPage(this.state.pages, firstSeq)];
    // A page that only transient queues hold is not in the state.
    if (page?.firstSeq === firstSeq) Object.assign(page, place, { segment: fileId });
  }

  received(stream: number, mark: Mark): void {
    this.state.marks.set(stream, mark);
  }

  started(): void {
    if (!this.state.isStopped) this.state.inDoubtBelow = this.state.nextSeq;
    this.state.isStopped = false;
  }

  stopped(): void {
    this.state.isStopped = true;
  }

  /** Records also mention transient messages, whose numbers must not be given out again either. */
  private used(belowSeq: number): void {
    this.state.nextSeq = Math.max(this.state.nextSeq, belowSeq);
  }

  private applySettlements(queue: StoredQueue, settlements: Settlements): void {
    const [starts, ends] = settlements.sorted();
    for (const lane of queue.lanes.values()) lane.runs = subtract(lane.runs, starts, ends);
    for (let i = 0; i < starts.length && !queue.returns.isEmpty; i++)
      queue.returns.forget(starts[i], ends[i] - starts[i]);
  }

  private queue(id: number): StoredQueue {
    let queue = this.state.queues.get(id);
    if (queue === undefined) {
      queue = { lanes: new Map(), returns: new ReturnCounts(), hasExpiring: false };
      this.state.queues.set(id, queue);
    }
    return queue;
  }

  private lane(queue: StoredQueue, level: number): StoredLane {
    let lane = queue.lanes.get(level);
    if (lane === undefined) {
      lane = { runs: new Runs(), deliveredBelow: 0 };
      queue.lanes.set(level, lane);
    }
    return lane;
  }
}
