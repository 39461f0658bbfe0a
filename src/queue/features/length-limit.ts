import { bodySizeOf } from '../../codec/message.ts';
import { InRow } from '../../shared-memory/counters.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { Runs } from '../../storage/runs.ts';
import { PairHeap } from '../pair-heap.ts';
import type { Queue, QueueHost } from '../queue.ts';
import { Stocktake } from './stocktake.ts';

/** Dropping more than this, as after a large requeue, is bulk work. */
const DROPS_AT_ONCE = 1024;
/** This also keeps a full queue that collects the events from causing one for each that it gets. */
const ANNOUNCE_EVERY_MS = 1000;

/** `x-max-length` and `x-max-length-bytes`, which count ready messages and their bodies. */
export class LengthLimit {
  /** True from when messages that come back take the queue over its limit, until it fits again. */
  isOverfilled = false;
  private maxCount = Infinity;
  private maxBytes = Infinity;
  /** Too low for as long as there is a stocktake. */
  private readyBytes = 0;
  private stocktake: Stocktake | undefined;
  private announcedAtMs = -Infinity;

  static of(queue: Queue): LengthLimit | undefined {
    const { maxLength = Infinity, maxLengthBytes = Infinity } = queue.options;
    const isWanted = maxLength < Infinity || maxLengthBytes < Infinity;
    const limit = queue.limit ?? (isWanted ? new LengthLimit(queue) : undefined);
    limit?.change(maxLength, maxLengthBytes);
    return isWanted ? limit : undefined;
  }

  /**
   * Sizes are stored with the messages, so a partition's queues with a byte limit are read through at start-up. They
   * go side by side, in the order of the log, so that a page that they share is read once.
   */
  static recover(queues: Iterable<Queue>, { store, arena }: QueueHost): void {
    const cursors: [LengthLimit, Runs][] = [];
    const next = new PairHeap();
    for (const queue of queues) {
      const { limit } = queue;
      if (limit === undefined || limit.maxBytes === Infinity) continue;
      for (const { fresh } of queue.lanes) {
        if (fresh.size > 0) next.push(fresh.first, cursors.push([limit, fresh.cursor()]) - 1);
      }
    }
    while (next.size > 0) {
      const { endSeq } = store.residentPage(next.key);
      while (next.size > 0 && next.key < endSeq) {
        const [limit, runs] = cursors[next.value];
        const count = Math.min(runs.firstCount, endSeq - runs.first);
        limit.count(runs.first, count, 1);
        runs.take(count);
        if (runs.size > 0) next.replaceTop(runs.first, next.value);
        else next.pop();
      }
      store.endTurn();
      arena.endTurn();
    }
  }

  private constructor(private readonly queue: Queue) {}

  /** True if the queue turns this new message away. */
  refuses(region: Region, offset: number): boolean {
    const { queue } = this;
    if (queue.options.overflow === 'drop-head') return false;
    // Messages that consumers have room for do not count, although the turn has not sent them yet.
    queue.canDeliverAtOnce(region, offset);
    queue.expiry?.sweep();
    return queue.readyCount >= this.maxCount || this.readyBytes + bodySizeOf(region, offset) > this.maxBytes;
  }

  get isExceeded(): boolean {
    const { options, readyCount } = this.queue;
    return options.overflow === 'drop-head' && (readyCount > this.maxCount || this.readyBytes > this.maxBytes);
  }

  /** Drops from the head until the queue fits. */
  enforce(): void {
    const { queue } = this;
    for (let drops = 0; this.isExceeded; drops++) {
      const lane = queue.front();
      const seq = lane.first;
      if (drops >= DROPS_AT_ONCE && !queue.mayWorkOn(seq)) return;
      const isSimple = this.maxBytes === Infinity && queue.groups === undefined;
      const count = isSimple ? Math.min(lane.runLength, queue.readyCount - this.maxCount) : 1;
      queue.take(lane, count);
      queue.discard(seq, count, 'maxlen');
      if (drops === 0) this.announce();
    }
    this.isOverfilled = false;
  }

  /** These messages have become ready (1), or stopped being so (-1). */
  count(seq: number, count: number, sign: 1 | -1): void {
    if (this.maxBytes === Infinity) return;
    const { store } = this.queue.host;
    for (let next = seq; next < seq + count; next++) {
      const offset = store.locate(next);
      const sizeBytes = bodySizeOf(store.region, offset);
      this.readyBytes += sign * sizeBytes;
      if (sign < 0) this.stocktake?.left(next, sizeBytes);
    }
    this.showBytes();
  }

  /** Goes on with the stocktake, if there is one. */
  measure(): void {
    if (this.stocktake === undefined) return;
    this.readyBytes += this.stocktake.advance();
    if (this.stocktake.isDone) this.stocktake = undefined;
    this.showBytes();
    if (!this.isExceeded) return;
    this.isOverfilled = true;
    this.queue.host.schedule(this.queue);
  }

  /** No message is ready. */
  reset(): void {
    this.readyBytes = 0;
    this.stocktake = undefined;
    this.showBytes();
  }

  private change(maxCount: number, maxBytes: number): void {
    const wasCountingBytes = this.maxBytes < Infinity;
    this.maxCount = maxCount;
    this.maxBytes = maxBytes;
    if (!wasCountingBytes || maxBytes === Infinity) this.reset();
    if (!wasCountingBytes && maxBytes < Infinity && this.queue.readyCount > 0)
      this.stocktake = new Stocktake(this.queue);
    this.isOverfilled = this.isExceeded;
    this.showBytes();
  }

  private showBytes(): void {
    const isKnown = this.maxBytes < Infinity && this.stocktake === undefined;
    this.queue.row.set(InRow.readyBytes, isKnown ? this.readyBytes : Number.NaN);
  }

  private announce(): void {
    const { host } = this.queue;
    if (host.clock.now() - this.announcedAtMs < ANNOUNCE_EVERY_MS) return;
    this.announcedAtMs = host.clock.now();
    host.announce('evicted', this.queue);
  }
}
