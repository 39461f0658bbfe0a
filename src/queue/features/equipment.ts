import type { Queue } from '../queue.ts';
import { Backflow } from './backflow.ts';
import { DeadLetters } from './dead-letters.ts';
import { Expiry, MIN_TTL_FOR_RUNS_MS } from './expiry.ts';
import { Groups } from './groups.ts';
import { Lease } from './lease.ts';
import { LengthLimit } from './length-limit.ts';
import { Returns } from './returns.ts';

/** A part that can have messages in its care, and so may outstay the option that asked for it. */
interface Keeper {
  readonly isWanted: boolean;
  readonly isEmpty: boolean;
}

/** Gives a new or a running queue the parts that its options ask for. Those that it has keep what they know. */
export function equip(queue: Queue): void {
  const { options } = queue;
  queue.limit = LengthLimit.of(queue);
  queue.lease = Lease.of(queue);
  queue.expiry = Expiry.of(queue);
  queue.deadLetters = DeadLetters.of(queue);
  queue.returns = Returns.of(queue);
  queue.backflow = Backflow.of(queue);
  queue.groups = Groups.of(queue);
  dropLeftovers(queue);
  const hasShortTtl = (options.messageTtlMs ?? Infinity) < MIN_TTL_FOR_RUNS_MS;
  queue.takesRuns = (queue.limit === undefined || options.overflow === 'drop-head') && !hasShortTtl;
  queue.deliversOnArrival = queue.limit !== undefined || options.maxPriority > 0;
}

/** Removes the parts that are no longer wanted and have nothing left to do, so that the queue stops paying for them. */
export function dropLeftovers(queue: Queue): void {
  queue.hasLeftovers = false;
  const kept = <Part extends Keeper>(part: Part | undefined): Part | undefined => {
    if (part === undefined || part.isWanted) return part;
    if (part.isEmpty) return undefined;
    queue.hasLeftovers = true;
    return part;
  };
  queue.deadLetters = kept(queue.deadLetters);
  queue.returns = kept(queue.returns);
  queue.backflow = kept(queue.backflow);
  if (kept(queue.groups) === undefined && queue.groups !== undefined) queue.groups = queue.rota.onOffer = undefined;
}
