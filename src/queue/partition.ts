import type { QueueEntry } from '../catalog/entities.ts';
import type { Arena } from '../shared-memory/arena.ts';
import { type Counters, InRow, RowState, Total } from '../shared-memory/counters.ts';
import { DamageError } from '../storage/batch.ts';
import { type MessageStore, NOT_LOGGED } from '../storage/message-store.ts';
import type { PartitionStorage } from '../storage/partition-storage.ts';
import type { Clock, Timer } from './clock.ts';
import { equip } from './features/equipment.ts';
import { Intake } from './intake.ts';
import type { Mover } from './mover.ts';
import type { DockHooks } from './network/hooks.ts';
import { Queue, type QueueHost } from './queue.ts';
import { QueueSet } from './queue-set.ts';
import { Sweeper } from './sweeper.ts';
import { Notice } from './wire/to-connection.ts';
import { type Outcome, Wait } from './wire/to-partition.ts';

/** About what a worker can hand to sockets in a few milliseconds. */
const TURN_BUDGET_BYTES = 8 * 1024 * 1024;
/** Deliveries made as messages arrive spend the budget too, and must not leave the other queues without any. */
const LEAST_DISPATCH_BYTES = 64 * 1024;
const ACK_PAUSE_MS = 10;
const DEAD_LETTER_POLL_MS = 2;
/** A deletion gives up on dead letters that have not moved for this long, as on a full disk that it would relieve. */
const DEAD_LETTER_PATIENCE_MS = 5000;

/** `evicted` is for messages dropped at the length limit. The others are for the queue itself. */
export type QueueEvent = 'new' | 'del' | 'expired' | 'evicted';

export interface PartitionContext {
  readonly arena: Arena;
  readonly clock: Clock;
  readonly counters: Counters;
  readonly mover: Mover;
  requestTurn(): void;
  /** Asks the catalog to drop the queue. `remove` follows. */
  requestDeletion(queue: QueueEntry): void;
  damaged(what: string, queue: QueueEntry): void;
  announce(event: QueueEvent, queue: QueueEntry): void;
}

/** The queues that share one log, and the order in which they get to work. */
export class Partition implements QueueHost {
  readonly store: MessageStore;
  readonly arena: Arena;
  readonly clock: Clock;
  readonly counters: Counters;
  readonly mover: Mover;
  readonly intake: Intake;
  readonly sweeper = new Sweeper((work) => this.postpone(work));
  readonly queues = new Map<number, Queue>();
  budget = TURN_BUDGET_BYTES;
  /** While the broker stops, nothing is delivered, moved or deleted for want of consumers. */
  isStopping = false;
  /** Defined in a network of brokers. */
  dock: DockHooks | undefined;
  private readonly singles = new Map<number, QueueSet>();
  private ackPause: Timer | undefined;
  private scheduled: Queue[] = [];
  private readonly postponed: (() => void)[] = [];
  /** Counts the queues that have been retired or changed. A set that was checked at this count is up to date. */
  private retiredCount = 0;
  /** Retired queues that have had a message withheld, and that the catalog still has. */
  private readonly missed = new Set<Queue>();

  constructor(
    readonly storage: PartitionStorage,
    private readonly context: PartitionContext,
  ) {
    this.store = storage.store;
    this.arena = context.arena;
    this.clock = context.clock;
    this.counters = context.counters;
    this.mover = context.mover;
    this.intake = new Intake(this.store);
  }

  add(entry: QueueEntry): Queue {
    const queue = new Queue(entry, this);
    this.queues.set(entry.handle, queue);
    this.dock?.added(queue);
    return queue;
  }

  /** Has the queue follow its entry's options, which a policy has changed. */
  reconfigure(entry: QueueEntry): void {
    const queue = this.queues.get(entry.handle) as Queue;
    queue.options = entry.options;
    equip(queue);
    this.singles.delete(entry.handle);
    this.retiredCount++;
    this.schedule(queue);
  }

  /**
   * Deleting takes two steps. A retired queue takes no more messages, so its count and `if-empty` are exact, but keeps
   * those that it has, since a crash would bring it back. It is removed when the catalog has dropped it.
   */
  retire(queue: Queue): void {
    if (queue.whenGone !== undefined) return;
    this.shut(queue);
    this.context.requestDeletion(queue.entry);
  }

  remove(entry: QueueEntry): void {
    const queue = this.queues.get(entry.handle) as Queue;
    if (queue.whenGone === undefined) this.shut(queue);
    this.queues.delete(entry.handle);
    this.singles.delete(entry.handle);
    this.missed.delete(queue);
    this.cancelConsumers(queue);
    this.dock?.removed(queue);
    queue.destroy();
    this.announce(queue.lease?.hasExpired ? 'expired' : 'del', queue);
    for (const resume of queue.whenGone?.splice(0) ?? []) resume();
    this.context.requestTurn();
  }

  announce(event: QueueEvent, queue: Queue): void {
    if (event !== 'evicted') queue.row.countTotal(event === 'new' ? Total.queuesCreated : Total.queuesDeleted, 1);
    this.context.announce(event, queue.entry);
  }

  setOf(handles: number[]): QueueSet {
    const queues = handles.flatMap((handle) => this.queues.get(handle) ?? []);
    return this.live(new QueueSet(queues, -1));
  }

  singleSet(handle: number): QueueSet {
    const known = this.singles.get(handle);
    if (known !== undefined && known.queues[0].whenGone === undefined) return known;
    const set = this.setOf([handle]);
    if (set.queues.length > 0) this.singles.set(handle, set);
    return set;
  }

  /** The set without the queues that have been retired since it was made, and true to the options of the others. */
  live(set: QueueSet): QueueSet {
    if (set.retiredCount === this.retiredCount) return set;
    set.retiredCount = this.retiredCount;
    const retired = set.queues.filter((queue) => queue.whenGone !== undefined);
    if (
      retired.length === 0 &&
      set.takesRuns === (set.queues.length > 0 && set.queues.every((queue) => queue.takesRuns))
    )
      return set;
    for (const queue of retired) if (this.queues.get(queue.entry.handle) === queue) this.missed.add(queue);
    const queues = set.queues.filter((queue) => queue.whenGone === undefined);
    return new QueueSet(queues, this.retiredCount);
  }

  /** A message that a retired queue missed is confirmed only once the deletion is as durable as the confirm says. */
  fence(wait: Wait, done: () => void): void {
    this.dock?.seal();
    const [missed] = this.missed.size > 0 ? this.missed : [];
    if (missed !== undefined) missed.whenGone?.push(() => this.fence(wait, done));
    else if (wait === Wait.EFFECT) done();
    else this.store.log.whenSynced(done, wait === Wait.LOG_IF_POSSIBLE);
  }

  settle(queueHandle: number, seq: number, count: number, outcome: Outcome): void {
    const queue = this.queues.get(queueHandle);
    if (queue === undefined) {
      this.store.settle(NOT_LOGGED, seq, count);
      return;
    }
    try {
      queue.settle(seq, count, outcome);
    } catch (error) {
      this.stopIfDamaged(queue, error);
    }
    if (queue.readyCount > 0) this.schedule(queue);
  }

  /**
   * A queue that needs a message which cannot be read neither delivers it nor skips it: it stops. It still stores what
   * is published to it, for after the repair. Any other error is thrown on.
   */
  stopIfDamaged(queue: Queue, error: unknown): void {
    if (!(error instanceof DamageError)) throw error;
    if (queue.damage !== undefined) return;
    queue.damage = error.message;
    if (queue.row.get(InRow.state) === RowState.RUNNING) queue.row.set(InRow.state, RowState.STOPPED);
    this.cancelConsumers(queue);
    this.context.damaged(error.message, queue.entry);
  }

  /** False if what the queue has left to do will not be done. */
  isWorking(queue: Queue): boolean {
    return !this.isStopping && queue.damage === undefined;
  }

  /** Runs `work` in a later round, also while the broker stops. */
  postpone(work: () => void): void {
    this.postponed.push(work);
    this.context.requestTurn();
  }

  /** Deleting waits for this before it retires the queue, because a retired queue can hold up the mover's confirms. */
  afterDeadLetters(queue: Queue, work: () => void): void {
    const { deadLetters } = queue;
    const wanted = deadLetters?.addedCount ?? 0;
    const look = (lastCount: number, sinceMs: number): void => {
      const count = deadLetters?.movedCount ?? 0;
      const stillSinceMs = count === lastCount ? sinceMs : this.clock.now();
      const isStuck = this.clock.now() - stillSinceMs > DEAD_LETTER_PATIENCE_MS;
      if (count >= wanted || isStuck || queue.whenGone !== undefined || !this.isWorking(queue)) work();
      else this.clock.setTimer(DEAD_LETTER_POLL_MS, () => this.postpone(() => look(count, stillSinceMs)));
    };
    look(-1, 0);
  }

  dispatchNow(queue: Queue): void {
    if (!this.isWorking(queue)) return;
    try {
      queue.dispatch();
    } catch (error) {
      this.stopIfDamaged(queue, error);
    }
    this.dock?.dispatched(queue);
  }

  schedule(queue: Queue): void {
    if (queue.isScheduled) return;
    queue.isScheduled = true;
    if (this.scheduled.push(queue) === 1) this.context.requestTurn();
  }

  /** Lets the queues work, longest waiting first, until the budget is spent. */
  dispatch(): void {
    if (this.postponed.length > 0) this.runPostponed();
    if (this.scheduled.length > 0 && !this.isStopping) this.dispatchScheduled();
    this.dock?.flush();
  }

  /** Under a steady stream of acks and nothing else, syncing without a pause would cost more than the deliveries. */
  commit(): void {
    this.dock?.seal();
    const { log } = this.store;
    if (!log.hasWork || (!log.isPressing && this.ackPause !== undefined)) return;
    if (!log.isPressing) this.ackPause = this.clock.setTimer(ACK_PAUSE_MS, () => this.endAckPause());
    log.commit();
  }

  /** Has the acks so far written without delay. */
  endAckPause(): void {
    if (this.ackPause === undefined) return;
    this.ackPause.cancel();
    this.ackPause = undefined;
    this.context.requestTurn();
  }

  endTurn(): void {
    this.budget = TURN_BUDGET_BYTES;
    this.commit();
    this.store.endTurn();
    if (this.postponed.length > 0 || (this.scheduled.length > 0 && !this.isStopping) || this.dock?.hasWork)
      this.context.requestTurn();
  }

  /** Records how far each queue has delivered, so that only those messages come back marked as redelivered. */
  close(): Promise<void> {
    this.sweeper.sweep(Infinity);
    for (const { logId, backlog } of this.queues.values()) {
      if (logId === NOT_LOGGED) continue;
      backlog.lanes.forEach((lane, level) => {
        if (lane.deliveredBelow > 0) this.store.log.records.delivered(logId, level, lane.deliveredBelow);
      });
    }
    return this.storage.close();
  }

  private dispatchScheduled(): void {
    this.budget = Math.max(this.budget, LEAST_DISPATCH_BYTES);
    const queues = this.scheduled;
    this.scheduled = [];
    let done = 0;
    for (; done < queues.length && this.budget > 0; done++) {
      queues[done].isScheduled = false;
      this.dispatchNow(queues[done]);
    }
    if (done < queues.length) this.scheduled = queues.slice(done).concat(this.scheduled);
  }

  /** It leaves the queues their budget, so that a long search cannot keep them from delivering. */
  private runPostponed(): void {
    const { budget } = this;
    for (const work of this.postponed.splice(0)) work();
    this.budget = budget;
  }

  private cancelConsumers(queue: Queue): void {
    for (const consumer of [...queue.rota.members].reverse()) {
      queue.rota.remove(consumer);
      consumer.table[consumer.slot] = undefined;
      consumer.to.notice(consumer.slot, Notice.CANCELLED);
    }
    queue.countConsumers();
  }

  private shut(queue: Queue): void {
    queue.whenGone = [];
    this.retiredCount++;
  }
}
