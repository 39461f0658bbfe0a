import type { Queue } from '../queue.ts';

/** `x-expires`: deletes a queue that has had no consumer, `get` or declare for that long. */
export class Lease {
  /** True once it is what deletes the queue. */
  hasExpired = false;
  private endsAtMs = 0;
  private isEnding = false;

  /** A new length runs from now. */
  static of(queue: Queue): Lease | undefined {
    const { expiresMs } = queue.options;
    if (expiresMs === queue.lease?.lengthMs) return queue.lease;
    return expiresMs === undefined ? undefined : new Lease(queue, expiresMs);
  }

  private constructor(
    private readonly queue: Queue,
    private readonly lengthMs: number,
  ) {
    this.renew();
  }

  renew(): void {
    this.endsAtMs = this.queue.host.clock.now() + this.lengthMs + 1;
    this.queue.wakeAt(this.endsAtMs);
  }

  check(): void {
    const { queue } = this;
    // A queue that is scheduled has work left, such as messages that expired in time to be dead-lettered.
    if (!this.hasRunOut() || queue.isScheduled || this.isEnding) return;
    this.isEnding = true;
    queue.host.afterDeadLetters(queue, () => {
      this.isEnding = false;
      this.hasExpired = queue.lease === this && queue.whenGone === undefined && this.hasRunOut();
      if (this.hasExpired) queue.host.retire(queue);
    });
  }

  /** If it has yet to, the queue is woken for it. */
  private hasRunOut(): boolean {
    const { queue } = this;
    if (!queue.rota.isUnused) return false;
    if (queue.host.clock.now() >= this.endsAtMs) return true;
    queue.wakeAt(this.endsAtMs);
    return false;
  }
}
