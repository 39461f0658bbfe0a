import { KiB, MiB } from '../../config/units.ts';

/** A socket is quiet if its deliveries usually come to less than this in a turn. */
export const QUIET_BYTES = 4 * KiB;
/** A turn that writes this much keeps a quiet socket waiting. */
const CROWDED_BYTES = MiB;
/** What all busy sockets of a worker together may have on its way to them, while a quiet one is being spared. */
const BUSY_BYTES = 3 * MiB;
/** A write of less than either of these wastes more time than it saves. */
const MIN_WINDOW_BYTES = 48 * KiB;
const MIN_WINDOW_MESSAGES = 16;
const LASTS_MS = 10_000;
const RENEW_MS = 1000;
/** The count of busy sockets follows a rise at once, and a fall by this factor in each turn. */
const DECAY = 0.95;

/**
 * All that is on its way to busy consumers lies ahead of a quiet consumer's next message, on whichever workers that
 * passes. Large windows are quicker, so every worker keeps them small only while some worker serves both kinds.
 */
export class Courtesy {
  private socketCount = 1;
  private nowMs = 0;
  private askedAtMs = -Infinity;

  /** `askAll` has `asked` called on every worker, this one included. */
  constructor(private readonly askAll: () => void) {}

  /** Told of each turn's writes. */
  wrote(socketCount: number, sizeBytes: number, hasQuiet: boolean, nowMs: number): void {
    this.nowMs = nowMs;
    this.socketCount = Math.max(socketCount, this.socketCount * DECAY);
    if (!hasQuiet || sizeBytes < CROWDED_BYTES || nowMs - this.askedAtMs < RENEW_MS) return;
    this.asked();
    this.askAll();
  }

  asked(): void {
    this.askedAtMs = this.nowMs;
  }

  /** The most that may be on its way to a consumer whose messages are of about this size. */
  windowBytes(messageBytes: number): number {
    if (this.nowMs - this.askedAtMs > LASTS_MS) return Infinity;
    return Math.max(MIN_WINDOW_BYTES, MIN_WINDOW_MESSAGES * messageBytes, BUSY_BYTES / this.socketCount);
  }
}
