import type { Address } from '../../codec/parcel.ts';
import type { Queue } from '../queue.ts';
import type { QueueSet } from '../queue-set.ts';

/** What a partition tells the network, and asks of it. */
export interface DockHooks {
  /** True if `flush` has more to do in another turn. */
  readonly hasWork: boolean;
  added(queue: Queue): void;
  /** Before the queue lets go of its messages. */
  removed(queue: Queue): void;
  /** The queue has had its turn. */
  dispatched(queue: Queue): void;
  /** A set that stands for queues on other brokers. */
  setOf(addresses: readonly Address[]): QueueSet;
  /** Logs what has been packed so far. It precedes every fence and commit. */
  seal(): void;
  /** Also tells the other brokers what has changed. It follows the queues' turns. */
  flush(): void;
}
