import { NEVER } from '../../config/queue-settings.ts';
import type { Queue } from '../queue.ts';

/** A message that was sent here for this broker's consumers is theirs for this long, so that it does not go round. */
const GUEST_MS = 1000;

/** Decides when a queue's messages may leave the broker. Where time alone will change the answer, the queue is woken. */
export class Gate {
  delayMs = NEVER;
  /** Whether some consumer here is not paused. A closing channel pauses its consumers before it gives messages back. */
  isServed = false;
  private unservedSinceMs = -Infinity;
  private guestsBelow = 0;
  private guestsUntilMs = 0;

  constructor(private readonly queue: Queue) {}

  get isOpen(): boolean {
    const { queue } = this;
    const { rota } = queue;
    if (this.isDeserted) return true;
    if (this.delayMs === NEVER || !this.isServed) return false;
    if (queue.options.hasSingleActiveConsumer || (rota.members.size === 1 && rota.oldest?.exclusive)) return false;
    if (this.guestsBelow === 0 || queue.readyCount === 0) return true;
    return queue.front().first >= this.guestsBelow || this.hasPassed(this.guestsUntilMs);
  }

  /** True if no consumer here is going to take them: none has come back in time, or the active one is elsewhere. */
  get isDeserted(): boolean {
    if (this.delayMs === NEVER) return false;
    if (this.isServed) return this.queue.rota.soleTaker !== undefined;
    return this.hasPassed(this.unservedSinceMs + this.delayMs);
  }

  startDelay(): void {
    this.unservedSinceMs = this.queue.host.clock.now();
  }

  membersChanged(): void {
    const wasServed = this.isServed;
    this.isServed = false;
    for (const { isPaused } of this.queue.rota.members) {
      this.isServed = !isPaused;
      if (this.isServed) break;
    }
    if (wasServed && !this.isServed) this.startDelay();
  }

  /** The messages below `endSeq` stay for a while. */
  welcome(endSeq: number, nowMs: number): void {
    this.guestsBelow = endSeq;
    this.guestsUntilMs = nowMs + GUEST_MS;
  }

  private hasPassed(timeMs: number): boolean {
    if (this.queue.host.clock.now() >= timeMs) return true;
    this.queue.wakeAt(timeMs);
    return false;
  }
}
