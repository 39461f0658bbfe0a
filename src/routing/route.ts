import { NO_ARGUMENTS, NO_OWNER } from '../catalog/definitions.ts';
import { QueueEntry } from '../catalog/entities.ts';
import type { QueueFact } from '../catalog/network/facts.ts';

/** The part of a route that lies in one partition. */
export interface Leg {
  readonly partition: number;
  /** A queue's handle or, if negative, the complement of the id of a set of queues. */
  readonly target: number;
  /** The traits, any of which makes the partition log a message; -1 if it logs all. */
  readonly loggedTraits: number;
}

/** Where a message goes. It is valid until the router is next used, since sets' ids are given out again. */
export interface Route {
  readonly queues: readonly QueueEntry[];
  readonly legs: readonly Leg[];
}

export const NO_ROUTE: Route = { queues: [], legs: [] };

/** One above the last real partition that there can be. */
export const SUBSCRIBERS_PARTITION = 64;

export const REMOTE_PARTITION = 65;

const STAND_IN = { autoDelete: false, owner: NO_OWNER, arguments: NO_ARGUMENTS, isDelayStore: false };

/** To routing, the Redis subscribers are one more queue, in a partition of its own. */
export const subscribersEntry = (): QueueEntry =>
  new QueueEntry({ ...STAND_IN, id: 0, partition: SUBSCRIBERS_PARTITION, vhost: '', name: '', durable: false });

/** A queue that only other brokers have, and the one of them that its messages go to. */
export class RemoteQueue extends QueueEntry {
  /** `number` only tells it from other remote queues. */
  constructor(
    number: number,
    readonly broker: string,
    { vhost, name, isStored }: QueueFact,
  ) {
    super({ ...STAND_IN, id: ~number, partition: REMOTE_PARTITION, vhost, name, durable: isStored });
  }
}
