const QUIET_MS = 5 * 60_000;
const MAX_COMPLAINTS = 100;

/** Lets each complaint through once in five minutes, and only so many in all, however often a link is retried. */
export class Complaints {
  /** Oldest first. */
  private readonly madeAt = new Map<string, number>();

  isNew(about: string, reason: string): boolean {
    const now = performance.now();
    for (const [key, madeAt] of this.madeAt) {
      if (now - madeAt < QUIET_MS) break;
      this.madeAt.delete(key);
    }
    const key = `${about} ${reason}`;
    if (this.madeAt.has(key) || this.madeAt.size >= MAX_COMPLAINTS) return false;
    this.madeAt.set(key, now);
    return true;
  }
}
