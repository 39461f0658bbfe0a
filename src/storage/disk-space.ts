import { join } from 'node:path';
import { KiB, MiB } from '../config/units.ts';
import { type Disk, replaceFile } from './disk.ts';

const FREE_KIB = 0;
/** What publishers have sent to the logs and that is not yet known to be written. */
const PROMISED_KIB = 1;
/** How many writes are waiting for space. */
const STUCK = 2;
const LACKS_REPLICAS = 3;

/** Space that publishers may not use, which is what lets a full broker log acks, checkpoint and compact. */
export const RESERVE_BYTES = 48 * MiB;
/** Below this much above the reserve, nothing is kept that can be deleted. */
const LOW_BYTES = 256 * MiB;
/** A file that is deleted to make room when something else has used up the reserve. */
const BALLAST_NAME = 'ballast';
const BALLAST_BYTES = 8 * MiB;
const MEASURE_EVERY_BYTES = MiB;
const RETRY_MS = 100;

const toKib = (sizeBytes: number): number => Math.min(Math.ceil(sizeBytes / KiB), 2 ** 31 - 1);

export const isOutOfSpace = (error: unknown): boolean =>
  ['ENOSPC', 'EDQUOT'].includes((error as NodeJS.ErrnoException).code ?? '');

export const createDiskSpace = (): SharedArrayBuffer => new SharedArrayBuffer(4 * Int32Array.BYTES_PER_ELEMENT);

/** One thread's view of how much room the data folder has. Publishers are held back before it runs out. */
export class DiskSpace {
  private readonly shared: Int32Array;
  private unmeasuredBytes = 0;

  /** `sleep` spaces out the attempts of a write that has run out of room. */
  constructor(
    memory: SharedArrayBuffer,
    private readonly disk: Disk,
    private readonly folder: string,
    private readonly sleep: (delayMs: number) => Promise<void>,
  ) {
    this.shared = new Int32Array(memory);
  }

  /** What is free beyond the reserve. It may be negative. */
  get spareBytes(): number {
    return Atomics.load(this.shared, FREE_KIB) * KiB - RESERVE_BYTES;
  }

  /** What a chore that frees space may write first: half of what is left, the ballast included. */
  get choreBytes(): number {
    return (this.spareBytes + RESERVE_BYTES + BALLAST_BYTES) / 2;
  }

  get isLow(): boolean {
    return this.spareBytes < LOW_BYTES;
  }

  /** True while some write waits for room. */
  get isStuck(): boolean {
    return Atomics.load(this.shared, STUCK) > 0;
  }

  /** True while a cluster has too few in-sync replicas for any write to count. That too leaves publishers no room. */
  get lacksReplicas(): boolean {
    return Atomics.load(this.shared, LACKS_REPLICAS) === 1;
  }

  set lacksReplicas(isLacking: boolean) {
    Atomics.store(this.shared, LACKS_REPLICAS, isLacking ? 1 : 0);
  }

  /** Whether a publish of this size may go on, must wait for others to be written, or has no room. */
  roomFor(sizeBytes: number): 'now' | 'soon' | 'none' {
    const leftBytes = this.spareBytes - sizeBytes;
    if (leftBytes < 0 || this.isStuck || this.lacksReplicas) return 'none';
    return leftBytes < Atomics.load(this.shared, PROMISED_KIB) * KiB ? 'soon' : 'now';
  }

  promise(sizeBytes: number): void {
    Atomics.add(this.shared, PROMISED_KIB, toKib(sizeBytes));
  }

  /** Undoes a `promise` of the same size. */
  fulfil(sizeBytes: number): void {
    Atomics.sub(this.shared, PROMISED_KIB, toKib(sizeBytes));
  }

  wrote(sizeBytes: number): void {
    this.unmeasuredBytes += sizeBytes;
    if (this.unmeasuredBytes >= MEASURE_EVERY_BYTES) this.measure();
  }

  measure(): void {
    this.unmeasuredBytes = 0;
    Atomics.store(this.shared, FREE_KIB, toKib(this.disk.freeBytes(this.folder)));
  }

  /** Runs a write that can be repeated, again and again for as long as it fails for lack of room. */
  async persist<T>(write: () => Promise<T> | T, onStuck?: () => void): Promise<T> {
    let isStuck = false;
    try {
      for (;;) {
        try {
          return await write();
        } catch (error) {
          if (!isOutOfSpace(error)) throw error;
        }
        if (!isStuck) Atomics.add(this.shared, STUCK, 1);
        isStuck = true;
        await this.dropBallast();
        onStuck?.();
        await this.sleep(RETRY_MS);
      }
    } finally {
      if (isStuck) Atomics.sub(this.shared, STUCK, 1);
    }
  }

  async dropBallast(): Promise<void> {
    await this.disk.remove(join(this.folder, BALLAST_NAME));
    this.measure();
  }

  /** Puts the ballast in place if it is missing and there is room for it. One call at a time. */
  async keepBallast(): Promise<void> {
    if (this.spareBytes < 2 * BALLAST_BYTES || this.disk.list(this.folder).includes(BALLAST_NAME)) return;
    try {
      await replaceFile(this.disk, join(this.folder, BALLAST_NAME), [Buffer.alloc(BALLAST_BYTES)]);
    } catch (error) {
      if (!isOutOfSpace(error)) throw error;
    }
  }
}
