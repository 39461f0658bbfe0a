/** The same on every thread, and it runs on while the process is stopped. */
export const monotonicMs = (): number => Number(process.hrtime.bigint() / 1_000_000n);

/**
 * Until when a leader may take itself for one. Confirms do not depend on it. It keeps a leader that has been paused or
 * cut off from delivering, as if for the first time, what its successor has delivered.
 */
export class Mandate {
  private readonly endsAtMs: BigInt64Array;

  constructor(readonly memory: SharedArrayBuffer = new SharedArrayBuffer(BigInt64Array.BYTES_PER_ELEMENT)) {
    this.endsAtMs = new BigInt64Array(memory);
  }

  get leftMs(): number {
    return Number(Atomics.load(this.endsAtMs, 0)) - monotonicMs();
  }

  /** From the main thread alone. */
  extendTo(timeMs: number): void {
    if (timeMs > Atomics.load(this.endsAtMs, 0)) Atomics.store(this.endsAtMs, 0, BigInt(Math.floor(timeMs)));
  }
}
