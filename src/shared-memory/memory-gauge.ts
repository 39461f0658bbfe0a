import { KiB } from '../config/units.ts';

/** Once raised, the alarm stays until use is below this share of the budget. Claims stay below it too. */
const CLEAR_SHARE = 0.9;
/** Without room, large messages pass at this pace, at which the disk and the collector keep up. */
const OVERDRAFT_BYTES_PER_MS = 64 * KiB;

const ALARM = 0;
const RESIDENT_KIB = 1;
const CLAIMED_KIB = 2;
/** Counts the claims that found no room, and wraps around. */
const SHORTAGES = 3;
/** When the latest large message should have left memory. It wraps around, so only differences mean anything. */
const SETTLED_AT_MS = 4;
const FIRST_THREAD = 5;

const toKib = (sizeBytes: number): number => Math.ceil(sizeBytes / KiB);
/** The same on every thread. */
const monotonicMs = (): number => Math.floor(process.uptime() * 1000);

/** `threadCount` threads will report their use. */
export const createMemoryGauge = (threadCount: number): SharedArrayBuffer =>
  new SharedArrayBuffer((FIRST_THREAD + threadCount) * Int32Array.BYTES_PER_ELEMENT);

/**
 * Adds up the memory that the threads report, and raises an alarm when it passes the budget. One large message can
 * outrun that, so it claims its room beforehand. Claims go by the process's resident size, since a shared buffer stays
 * until every thread that has seen it has collected it, and no thread's own figures say when that is.
 */
export class MemoryGauge {
  private readonly shared: Int32Array;

  /** `fixedBytes` is the part of the budget that the arena and the rings take. */
  constructor(
    memory: SharedArrayBuffer,
    private readonly thread: number,
    readonly budgetBytes: number,
    private readonly fixedBytes: number,
  ) {
    this.shared = new Int32Array(memory);
  }

  get isAlarmed(): boolean {
    return Atomics.load(this.shared, ALARM) === 1;
  }

  /** Changes whenever a claim finds no room. */
  get shortages(): number {
    return Atomics.load(this.shared, SHORTAGES);
  }

  /** Replaces this thread's figure, and the process's. */
  report(usedBytes: number, residentBytes: number): void {
    const { shared } = this;
    Atomics.store(shared, RESIDENT_KIB, toKib(residentBytes));
    Atomics.store(shared, FIRST_THREAD + this.thread, toKib(usedBytes));
    let totalBytes = 0;
    for (let at = FIRST_THREAD; at < shared.length; at++) totalBytes += Atomics.load(shared, at) * KiB;
    const allowedBytes = this.budgetBytes - this.fixedBytes;
    if (totalBytes > allowedBytes) Atomics.store(shared, ALARM, 1);
    else if (totalBytes < allowedBytes * CLEAR_SHARE) Atomics.store(shared, ALARM, 0);
    // Keeps the time from falling so far behind that it wraps into the future.
    this.postponeOverdraft(0);
  }

  /**
   * Resident memory may never shrink, so a claim without room is granted too, once the previous message has had time to
   * leave and nothing else is claimed. One that `isUrgent` does not wait for the others, which a client can draw out.
   */
  claim(sizeBytes: number, isUrgent: boolean): boolean {
    const { shared } = this;
    const othersKib = Atomics.add(shared, CLAIMED_KIB, toKib(sizeBytes));
    const totalBytes = (Atomics.load(shared, RESIDENT_KIB) + othersKib) * KiB + sizeBytes;
    if (totalBytes > this.budgetBytes * CLEAR_SHARE) {
      Atomics.add(shared, SHORTAGES, 1);
      if (this.unsettledMs() > 0 || (othersKib > 0 && !isUrgent)) {
        Atomics.sub(shared, CLAIMED_KIB, toKib(sizeBytes));
        return false;
      }
    }
    this.postponeOverdraft(sizeBytes);
    return true;
  }

  /** Undoes a `claim` of the same size. */
  release(sizeBytes: number): void {
    this.postponeOverdraft(sizeBytes);
    Atomics.sub(this.shared, CLAIMED_KIB, toKib(sizeBytes));
  }

  private unsettledMs(): number {
    return (Atomics.load(this.shared, SETTLED_AT_MS) - monotonicMs()) | 0;
  }

  private postponeOverdraft(sizeBytes: number): void {
    const delayMs = Math.floor(sizeBytes / OVERDRAFT_BYTES_PER_MS);
    if (this.unsettledMs() < delayMs) Atomics.store(this.shared, SETTLED_AT_MS, monotonicMs() + delayMs);
  }
}
