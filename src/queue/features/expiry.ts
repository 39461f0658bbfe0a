import { arrivalOf, EXPIRING, expirationMsOf, traitsOf } from '../../codec/message.ts';
import type { Lane } from '../lane.ts';
import type { Queue } from '../queue.ts';

/** A shorter TTL could pass on the way to a waiting consumer, so each message is handed over as it arrives. */
export const MIN_TTL_FOR_RUNS_MS = 1000;

/** Message TTL. As in RabbitMQ, a message expires when it is first in its lane, and is never delivered after its time. */
export class Expiry {
  /** Until some message brings its own expiration, none expires before those ahead of it. */
  isPerMessage = false;
  /** What the last sweep found first in each lane, so that a waiting message is not read from disk again and again. */
  private readonly heads = new WeakMap<Lane, { readonly seq: number; readonly deadlineMs: number }>();

  /** Always a new one, since the deadlines that it remembers depend on the TTL. */
  static of(queue: Queue): Expiry | undefined {
    const isPerMessage = queue.expiry?.isPerMessage ?? false;
    if (queue.options.messageTtlMs === undefined && !isPerMessage) return undefined;
    const expiry = new Expiry(queue);
    expiry.isPerMessage = isPerMessage;
    return expiry;
  }

  constructor(private readonly queue: Queue) {}

  dropIfExpired(lane: Lane): boolean {
    const seq = lane.first;
    if (this.deadlineOf(seq) > this.queue.host.clock.now()) return false;
    this.queue.take(lane, 1);
    this.queue.discard(seq, 1, 'expired');
    return true;
  }

  /** How many of these consecutive messages, from the first on, have time left. The first counts in any case. */
  livingOf(seq: number, count: number): number {
    if (!this.isPerMessage || count === 1) return count;
    const nowMs = this.queue.host.clock.now();
    let living = 1;
    while (living < count && this.deadlineOf(seq + living) > nowMs) living++;
    return living;
  }

  /** Drops what has expired, and has the queue woken for what will next. */
  sweep(): void {
    const { queue } = this;
    if (queue.readyCount === 0) return;
    for (const lane of queue.backlog.lanes) {
      while (lane?.isEmpty === false && this.expireFirst(lane));
    }
    const { groups } = queue;
    for (let lane = groups?.oldestParked; lane !== undefined && this.expireFirst(lane);) lane = groups?.oldestParked;
  }

  /** False if the first message stays for now. The queue is then woken for it. */
  private expireFirst(lane: Lane): boolean {
    const { queue } = this;
    const seq = lane.first;
    let head = this.heads.get(lane);
    if (head?.seq !== seq || head.deadlineMs <= queue.host.clock.now()) {
      if (!queue.mayWorkOn(seq)) return false;
      if (this.dropIfExpired(lane)) return true;
      head = { seq, deadlineMs: this.deadlineOf(seq) };
      this.heads.set(lane, head);
    }
    queue.wakeAt(head.deadlineMs);
    return false;
  }

  /** The first millisecond in which the message has surely had its time. */
  private deadlineOf(seq: number): number {
    const { store } = this.queue.host;
    const offset = store.locate(seq);
    let ttlMs = this.queue.options.messageTtlMs ?? Infinity;
    if (traitsOf(store.region, offset) & EXPIRING) ttlMs = Math.min(ttlMs, expirationMsOf(store.region, offset));
    return ttlMs === 0 ? 0 : arrivalOf(store.region, offset) + ttlMs + 1;
  }
}
