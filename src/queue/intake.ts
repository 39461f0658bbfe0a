import { EXPIRING, expirationMsOf, traitsOf } from '../codec/message.ts';
import type { Region } from '../shared-memory/region.ts';
import type { MessageStore } from '../storage/message-store.ts';
import { MIN_TTL_FOR_RUNS_MS } from './features/expiry.ts';
import type { Queue } from './queue.ts';
import { QueueSet } from './queue-set.ts';
import { IMMEDIATE, MANDATORY } from './wire/ticket.ts';
import { Verdict } from './wire/to-connection.ts';

/** Damage that one queue runs into must not keep the message from the others. */
function attempt<T>(queue: Queue, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    queue.host.stopIfDamaged(queue, error);
    return undefined;
  }
}

/**
 * Takes published messages into a partition. Each is stored once. Consecutive messages for the same queues reach
 * them as one run, so a burst costs each queue the same as a single message.
 */
export class Intake {
  private runSet: QueueSet | undefined;
  private runSeq = 0;
  /** Those that the messages of a run must share. */
  private runTraits = 0;

  constructor(private readonly store: MessageStore) {}

  /** Returns a verdict if the publisher is to hear of this message. `endRun` must follow before a queue is used. */
  add(set: QueueSet, flags: number, region: Region, offset: number): Verdict | undefined {
    const traits = traitsOf(region, offset);
    if (
      !set.takesRuns ||
      flags & IMMEDIATE ||
      (traits & EXPIRING && expirationMsOf(region, offset) < MIN_TTL_FOR_RUNS_MS)
    ) {
      this.endRun();
      return this.addWithCare(set, flags, region, offset);
    }
    const shared = traits & (set.priorityMask | EXPIRING);
    if (set !== this.runSet || shared !== this.runTraits) {
      this.endRun();
      this.runSet = set;
      this.runTraits = shared;
      this.runSeq = this.store.nextSeq;
    }
    this.store.add(region, offset, set.queues.length, set.targetsFor(traits));
    return undefined;
  }

  endRun(): void {
    if (this.runSet === undefined) return;
    const { queues } = this.runSet;
    const count = this.store.nextSeq - this.runSeq;
    for (let i = 0; i < queues.length; i++) {
      try {
        queues[i].enqueue(this.runSeq, count, this.runTraits);
      } catch (error) {
        queues[i].host.stopIfDamaged(queues[i], error);
      }
    }
    this.runSet = undefined;
  }

  private addWithCare(set: QueueSet, flags: number, region: Region, offset: number): Verdict | undefined {
    if (set.abroad !== undefined && !(flags & IMMEDIATE)) {
      set.abroad.send(region, offset);
      return undefined;
    }
    let { queues } = set;
    if (queues.length === 0 && flags & MANDATORY && set.abroad === undefined) return Verdict.NO_QUEUE;
    if (flags & IMMEDIATE)
      queues = queues.filter((queue) => attempt(queue, () => queue.canDeliverAtOnce(region, offset)));
    if (queues.length === 0) return flags & IMMEDIATE ? Verdict.NO_CONSUMER : undefined;

    const full = new Set<Queue>();
    for (const queue of queues) {
      if (queue.limit === undefined || (set.isConfirmed && queue.options.overflow === 'reject-publish')) continue;
      if (attempt(queue, () => queue.limit?.refuses(region, offset))) full.add(queue);
    }
    // A message that is refused as a dead letter is still the queue's until it has been moved.
    if (full.size > 0)
      queues = queues.filter((queue) => !full.has(queue) || queue.options.overflow !== 'reject-publish');
    if (queues.length > 0) {
      const seq = this.store.nextSeq;
      const holders = queues.length === set.queues.length ? set : new QueueSet(queues, set.retiredCount);
      this.store.add(region, offset, queues.length, holders.targetsFor(traitsOf(region, offset)));
      for (const queue of queues) {
        if (full.has(queue)) queue.discard(seq, 1, 'maxlen');
        else attempt(queue, () => queue.accept(seq, region, offset));
      }
    }
    return full.size > 0 ? Verdict.REFUSED : undefined;
  }
}
