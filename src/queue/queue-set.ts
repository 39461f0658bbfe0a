import { PERSISTENT, PRIORITY_MASK } from '../codec/message.ts';
import type { Region } from '../shared-memory/region.ts';
import { encodeTargets } from '../storage/log-records.ts';
import type { Queue } from './queue.ts';

function targetsOf(queues: Queue[]): Uint8Array | undefined {
  if (queues.length === 0) return undefined;
  return encodeTargets(queues.map((queue) => ({ id: queue.logId, maxPriority: queue.options.maxPriority })));
}

/** Queues that only other brokers have. */
export interface Abroad {
  send(region: Region, offset: number): void;
}

/** The queues of one partition that a message goes to, with what the log needs to know of them worked out once. */
export class QueueSet {
  readonly takesRuns: boolean;
  /** The bits of a message's traits that must be the same throughout a run. */
  readonly priorityMask: number;
  /** Defined for a set that stands for such queues. It has none of its own. */
  abroad: Abroad | undefined;
  /** True for messages from another broker, which has confirmed them: a full queue cannot refuse those. */
  isConfirmed = false;
  private readonly persistentTargets: Uint8Array | undefined;
  /** A delayed exchange stores every message, persistent or not. */
  private readonly transientTargets: Uint8Array | undefined;

  /** `retiredCount` is the partition's at a time when none of the queues was being deleted. */
  constructor(
    readonly queues: readonly Queue[],
    public retiredCount: number,
    isLogged = true,
  ) {
    const stored = queues.filter((queue) => isLogged && queue.entry.isStored);
    this.takesRuns = queues.length > 0 && queues.every((queue) => queue.takesRuns);
    this.priorityMask = queues.some((queue) => queue.options.maxPriority > 0) ? PRIORITY_MASK : 0;
    this.persistentTargets = targetsOf(stored);
    this.transientTargets = targetsOf(stored.filter((queue) => queue.delay !== undefined));
  }

  /** The queues for which a message with these traits is logged, if any. */
  targetsFor(traits: number): Uint8Array | undefined {
    return traits & PERSISTENT ? this.persistentTargets : this.transientTargets;
  }
}
