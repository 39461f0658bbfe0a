const LIMIT = 0;
const USED = 1;

/**
 * One prefetch limit for all the consumers of a channel, whose queues may be on any thread. Partitions take places in
 * it as they deliver, and the channel gives them back as the client settles.
 */
export class PrefetchWindow {
  private readonly counts: Int32Array;

  constructor(readonly memory: SharedArrayBuffer = new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT)) {
    this.counts = new Int32Array(memory);
  }

  get hasRoom(): boolean {
    return this.admits(Atomics.load(this.counts, USED));
  }

  /** Infinity if there is no limit. */
  get room(): number {
    const { limit } = this;
    return limit === 0 ? Infinity : limit - Atomics.load(this.counts, USED);
  }

  get limit(): number {
    return Atomics.load(this.counts, LIMIT);
  }

  /** 0 is no limit. */
  setLimit(limit: number): void {
    Atomics.store(this.counts, LIMIT, limit);
  }

  /** False if there is no room, as when another thread has just taken it. */
  take(): boolean {
    for (;;) {
      const used = Atomics.load(this.counts, USED);
      if (!this.admits(used)) return false;
      if (Atomics.compareExchange(this.counts, USED, used, used + 1) === used) return true;
    }
  }

  add(count: number): void {
    Atomics.add(this.counts, USED, count);
  }

  private admits(used: number): boolean {
    const { limit } = this;
    return limit === 0 || used < limit;
  }
}
