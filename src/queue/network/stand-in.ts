import { Consumer, type Outlet } from '../consumer.ts';
import type { Queue } from '../queue.ts';
import { NO_SLOT } from '../wire/to-partition.ts';

const REQUEST = {
  slot: NO_SLOT,
  noAck: false,
  exclusive: false,
  priority: 0,
  prefetch: 0,
  isPaused: false,
  creditBytes: 0,
};

export interface Exit {
  /** Whether messages may leave the broker now. */
  readonly isOpen: boolean;
}

/**
 * Another broker's consumers, as one. Its `unacked` counts all that it has been sent in the offer's session. It is in the
 * rota only while there are such consumers, since a consumer that shares its line is served a message at a time.
 */
export class StandIn extends Consumer {
  limit = 0;

  constructor(
    queue: Queue,
    to: Outlet,
    private readonly exit: Exit,
  ) {
    super(queue, to, [], REQUEST, 0);
    this.isBenched = true;
  }

  get hasCredit(): boolean {
    return this.creditBytes > 0 && this.room > 0 && !this.isPaused;
  }

  override get hasRoom(): boolean {
    return this.hasCredit && !this.isBenched && this.exit.isOpen;
  }

  override get room(): number {
    return this.limit - this.unacked;
  }

  override get ownRoom(): number {
    return this.room;
  }

  join(priority: number): void {
    if (!this.isBenched && priority === this.priority) return;
    this.leave();
    this.priority = priority;
    this.isBenched = false;
    this.queue.rota.join(this);
  }

  leave(): void {
    if (!this.isBenched) this.queue.rota.leave(this);
  }
}
