import type { Queue } from './queue.ts';
import type { ConsumeRequest, ConsumerTerms } from './wire/calls.ts';
import type { PrefetchWindow } from './wire/prefetch-window.ts';
import { Notice, type ToConnection } from './wire/to-connection.ts';

/** Where a consumer's messages go: to a worker's connections, or into parcels for another broker. */
export type Outlet = Pick<ToConnection, 'deliver' | 'deliverRun' | 'notice'>;

/** A consumer as its queue sees it: how much more it may be sent. */
export class Consumer {
  readonly slot: number;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  /** It changes only while the consumer is out of the rota. */
  priority: number;
  unacked = 0;
  /** True while another is the single active consumer, and once this one has been cancelled. */
  isBenched = false;
  /** For the rota: whether it is in line, and who is behind it. */
  isInLine = false;
  behind: Consumer | undefined;
  /** How many messages it takes before it goes to the back of the line, and how many it has taken. */
  turns = 1;
  turnsTaken = 0;
  isPaused = false;
  private prefetch = 0;
  private window: PrefetchWindow | undefined;
  private isStarved = false;

  constructor(
    readonly queue: Queue,
    readonly to: Outlet,
    /** The consumers of its worker, by slot. */
    readonly table: (Consumer | undefined)[],
    request: ConsumeRequest,
    /** Bytes that may still be sent towards its socket. One message may overdraw it. */
    public creditBytes: number,
  ) {
    this.slot = request.slot;
    this.noAck = request.noAck;
    this.exclusive = request.exclusive;
    this.priority = request.priority;
  }

  /** Ask only when there is a message for it: a full window is then reported to its channel. */
  get hasRoom(): boolean {
    if (this.creditBytes <= 0 || this.isPaused || this.isBenched || this.room <= 0) return false;
    if (this.window === undefined) return true;
    if (!this.isStarved && !this.window.hasRoom) {
      this.isStarved = true;
      this.to.notice(this.slot, Notice.STARVED);
    }
    return !this.isStarved;
  }

  /** The most messages that it may be sent in one go. */
  get room(): number {
    const own = this.prefetch === 0 ? 0x3fffffff : this.prefetch - this.unacked;
    return this.window === undefined || this.noAck ? own : Math.min(own, 1);
  }

  /** How many more messages its own prefetch limit lets it have. */
  get ownRoom(): number {
    return this.prefetch === 0 ? Infinity : this.prefetch - this.unacked;
  }

  /** How many its channel's shared limit does. */
  get sharedRoom(): number {
    return this.window === undefined || this.noAck ? Infinity : this.window.room;
  }

  /** Takes the next delivery's place in the channel's window. False if another thread was quicker. */
  claim(): boolean {
    // As in RabbitMQ, a consumer that does not ack waits while the window is full, but takes no place in it.
    return this.window === undefined || this.noAck || this.window.take();
  }

  adjust(terms: ConsumerTerms, window: PrefetchWindow | undefined): void {
    this.isPaused = terms.isPaused;
    this.isStarved = false;
    this.prefetch = this.noAck ? 0 : terms.prefetch;
    this.window ??= window;
    this.queue.rota.watcher?.membersChanged();
  }
}
