import { SYSTEM_VHOST } from '../catalog/definitions.ts';
import type { QueueEntry } from '../catalog/entities.ts';
import type { QueueOptions } from '../catalog/queue-options.ts';
import { EXPIRING, mayBeRepeat, PRIORITY_MASK, sizeOf, traitsOf } from '../codec/message.ts';
import type { Arena } from '../shared-memory/arena.ts';
import { type Counters, InRow, type QueueRow } from '../shared-memory/counters.ts';
import type { Region } from '../shared-memory/region.ts';
import type { StoredQueue } from '../storage/checkpoint.ts';
import { type MessageStore, NOT_LOGGED } from '../storage/message-store.ts';
import type { Residence } from '../storage/page.ts';
import type { Clock, Timer } from './clock.ts';
import type { Consumer } from './consumer.ts';
import type { Backflow } from './features/backflow.ts';
import type { DeadLetters } from './features/dead-letters.ts';
import type { DeathReason } from './features/death-history.ts';
import { Delay } from './features/delay.ts';
import { dropLeftovers, equip } from './features/equipment.ts';
import { Expiry } from './features/expiry.ts';
import type { Groups } from './features/groups.ts';
import type { Lease } from './features/lease.ts';
import type { LengthLimit } from './features/length-limit.ts';
import { createBacklog } from './features/priorities.ts';
import type { Returns } from './features/returns.ts';
import type { Backlog, Lane } from './lane.ts';
import type { Mover } from './mover.ts';
import type { Spill } from './network/spill.ts';
import { Rota } from './rota.ts';
import type { Sweeper } from './sweeper.ts';
import { NO_SLOT, Outcome } from './wire/to-partition.ts';

/** What handling one message costs beyond its bytes, out of a turn's budget. */
const MESSAGE_COST = 64;
/**
 * Consumers take turns a message at a time. Behind a deep backlog, those with a prefetch limit each get all that they
 * have room for anyway, so their turns are longer, as long as every one of them has many more to come.
 */
const DEEP_BACKLOG = 1024;
const MAX_TURN_LENGTH = 32;
const LEAST_TURNS_LEFT = 8;
const MEMORY_RETRY_MS = 20;

/** What a queue needs of its partition. */
export interface QueueHost {
  readonly store: MessageStore;
  readonly arena: Arena;
  readonly clock: Clock;
  readonly counters: Counters;
  readonly mover: Mover;
  readonly sweeper: Sweeper;
  /** What is left of this turn's work, in bytes. */
  budget: number;
  /** Has `dispatch` called soon. */
  schedule(queue: Queue): void;
  /** Starts to delete the queue. */
  retire(queue: Queue): void;
  isWorking(queue: Queue): boolean;
  announce(event: 'evicted', queue: Queue): void;
  /** Runs `work` once the dead letters so far have been moved: at once, if there are none. */
  afterDeadLetters(queue: Queue, work: () => void): void;
  stopIfDamaged(queue: Queue, error: unknown): void;
}

/**
 * A plain queue, and the places where features hook into it. A message is ready (in a lane), unacked (known only to the
 * channel that holds it), held by a feature, or settled.
 */
export class Queue {
  options: QueueOptions;
  readonly row: QueueRow;
  readonly logId: number;
  readonly backlog: Backlog;
  readonly rota: Rota;
  /** False if a feature must look at each message as it arrives. */
  takesRuns = true;
  /** True if it matters whether new messages went straight to a consumer, or had to wait. */
  deliversOnArrival = false;
  readyCount = 0;
  isScheduled = false;
  /** Defined from the moment that the queue is being deleted: what waits for the catalog to say so. */
  whenGone: (() => void)[] | undefined;
  /** Defined once the queue has been stopped for want of a message that cannot be read. */
  damage: string | undefined;
  limit: LengthLimit | undefined;
  deadLetters: DeadLetters | undefined;
  returns: Returns | undefined;
  groups: Groups | undefined;
  backflow: Backflow | undefined;
  lease: Lease | undefined;
  readonly delay: Delay | undefined;
  /** Made when first needed, since any message can bring an expiration. */
  expiry: Expiry | undefined;
  /** Defined in a network of brokers, for a queue that is shared. */
  spill: Spill | undefined;
  /** True while a feature that a policy has taken away still has messages to see to. */
  hasLeftovers = false;
  private timer: Timer | undefined;
  private wakeAtMs = Infinity;

  constructor(
    readonly entry: QueueEntry,
    readonly host: QueueHost,
  ) {
    const { options, definition } = entry;
    this.row = host.counters.addQueue(definition.id, definition.isDelayStore || definition.vhost === SYSTEM_VHOST);
    this.options = options;
    this.logId = entry.isStored ? definition.id : NOT_LOGGED;
    this.backlog = createBacklog(options.maxPriority);
    this.rota = new Rota(options.hasSingleActiveConsumer);
    this.delay = definition.isDelayStore ? new Delay(this) : undefined;
    equip(this);
  }

  /** Every lane with ready messages, and perhaps some without. */
  get lanes(): Lane[] {
    return [this.backlog, ...(this.groups?.parked ?? [])].flatMap((backlog) => backlog.lanes);
  }

  recover(stored: StoredQueue): void {
    for (const [level, { runs, deliveredBelow }] of stored.lanes) {
      const lane = this.backlog.laneFor(level);
      lane.fresh = runs;
      lane.deliveredBelow = deliveredBelow;
      this.readyCount += runs.size;
    }
    this.row.set(InRow.ready, this.readyCount);
    this.returns?.recover(stored.returns);
    if (stored.hasExpiring) this.expectExpirations();
    this.host.schedule(this);
  }

  /** Takes a run of new messages that no feature needs to look at one by one. */
  enqueue(seq: number, count: number, traits: number): void {
    // What came back is dropped before the run is counted, or the run would go with it.
    if (this.limit?.isOverfilled) this.limit.enforce();
    if (traits & EXPIRING) this.expectExpirations();
    this.backlog.laneFor(traits & PRIORITY_MASK).fresh.push(seq, count);
    this.row.count(InRow.enqueued, count);
    this.entered(seq, count);
    if (this.deliversOnArrival) this.deliverWithinLimit();
  }

  /** True if a new message would go straight to a consumer. */
  canDeliverAtOnce(region: Region, offset: number): boolean {
    if (this.rota.consumerCount === 0 || this.backflow?.isEmpty === false) return false;
    if (this.readyCount > 0) this.deliverReady();
    const isFirst = this.backlog.front().isEmpty && this.rota.next() !== undefined;
    return isFirst && (this.groups?.admits(region, offset) ?? true);
  }

  /** Takes one new message. If a consumer is waiting for it, it neither expires nor counts towards a limit. */
  accept(seq: number, region: Region, offset: number): void {
    const traits = traitsOf(region, offset);
    const taker = this.canDeliverAtOnce(region, offset) ? this.rota.next() : undefined;
    if (traits & EXPIRING) this.expectExpirations();
    const lane = this.backlog.laneFor(traits & PRIORITY_MASK);
    lane.fresh.push(seq, 1);
    this.row.count(InRow.enqueued, 1);
    this.entered(seq, 1);
    if (taker !== undefined) this.serve(taker, lane);
    if (this.limit !== undefined) this.deliverWithinLimit();
  }

  /** Does what there is to do, as far as the turn's budget goes. */
  dispatch(): void {
    if (this.whenGone !== undefined) return;
    this.delay?.forward();
    this.returns?.restoreDue();
    this.backflow?.place();
    this.deliverWithinLimit();
    this.expiry?.sweep();
    this.deadLetters?.forward();
    this.limit?.measure();
    this.lease?.check();
    if (this.hasLeftovers) dropLeftovers(this);
  }

  /** The lane whose first message has waited longest, or has the highest priority. */
  front(): Lane {
    const lane = this.backlog.front();
    return this.groups?.oldest(lane) ?? lane;
  }

  /** The lane that `basic.get` takes from, if any, or 'later' if there is more to skip than this turn has time for. */
  fetchable(): Lane | 'later' | undefined {
    const { groups } = this;
    for (let isFirst = true; ; isFirst = false) {
      const lane = groups === undefined ? this.backlog.front() : groups.frontForFetch();
      if (lane === undefined || lane.isEmpty) return undefined;
      if (!isFirst && !this.mayWorkOn(lane.first)) return 'later';
      if (!this.expiry?.dropIfExpired(lane) && !groups?.parkIfHeldUp(lane)) return lane;
    }
  }

  /** Whether bulk work may go on to this message now. If not, the queue gets another turn. */
  mayWorkOn(seq: number): boolean {
    this.host.budget -= MESSAGE_COST;
    if (this.host.budget <= 0 || !this.host.store.isAtHand(seq)) this.host.schedule(this);
    else if (this.host.store.hasRoomFor(seq)) return true;
    else this.wakeAt(this.host.clock.now() + MEMORY_RETRY_MS);
    return false;
  }

  /** Sends the consumer the first message of the lane and, where that is fair and simple, those that follow it. */
  deliver(consumer: Consumer, lane: Lane): boolean {
    if (!consumer.claim()) return false;
    const { host } = this;
    const { first: seq, isRedelivery } = lane;
    const page = host.store.residentPage(seq);
    const { offsets, sizes, loose } = page.residence as Residence;
    let count = 1;
    let sizeBytes = 0;
    if (loose !== undefined || this.returns?.isMarking) {
      const offset = this.locateForDelivery(seq);
      sizeBytes = sizeOf(host.store.region, offset);
      consumer.to.deliver(consumer.slot, seq, isRedelivery, host.store.region, offset);
    } else {
      const start = seq - page.firstSeq;
      const most = Math.min(this.turnLengthOf(consumer), lane.runLength, consumer.room, page.count - start);
      const limit = start + (this.expiry?.livingOf(seq, most) ?? most);
      let end = start;
      do sizeBytes += sizes[end++];
      while (end < limit && sizeBytes < consumer.creditBytes);
      count = end - start;
      consumer.to.deliverRun(consumer.slot, seq, isRedelivery, offsets, start, end);
    }
    this.returns?.inherit(seq, count);
    consumer.creditBytes -= sizeBytes;
    host.budget -= sizeBytes + count * MESSAGE_COST;
    // What leaves for another broker counts as delivered there.
    if (consumer.slot !== NO_SLOT)
      this.countOut(consumer.noAck ? InRow.deliveredNoAck : InRow.delivered, count, isRedelivery, consumer.noAck);
    this.take(lane, count);
    if (consumer.noAck) this.finish(seq, count);
    else consumer.unacked += count;
    return true;
  }

  /** Comes before `take`, so that a reader on another thread never finds messages neither ready nor unacked. */
  countOut(flow: number, count: number, isRedelivery: boolean, noAck: boolean): void {
    const { row } = this;
    row.count(flow, count);
    if (isRedelivery) row.count(InRow.redelivered, count);
    if (!noAck) row.adjust(InRow.unacked, count);
  }

  /** Follows every change to the rota's members. */
  countConsumers(): void {
    this.row.set(InRow.consumers, this.rota.consumerCount);
  }

  /** True if another broker may have delivered it too. */
  mayBeRepeat(seq: number): boolean {
    const offset = this.host.store.locate(seq);
    return mayBeRepeat(this.host.store.region, offset);
  }

  /** The message as its consumer is to see it, in the store's `region`. */
  locateForDelivery(seq: number): number {
    const offset = this.host.store.locate(seq);
    return this.returns === undefined ? offset : this.returns.mark(seq, offset);
  }

  /** Takes messages out of the ready state. The caller gives them their next one. */
  take(lane: Lane, count: number): void {
    this.limit?.count(lane.first, count, -1);
    lane.take(count);
    this.readyCount -= count;
    this.row.set(InRow.ready, this.readyCount);
  }

  /** Hears from a channel what became of deliveries. */
  settle(seq: number, count: number, outcome: Outcome): void {
    if (outcome === Outcome.ACKED) this.finish(seq, count);
    else if (outcome === Outcome.DISCARDED) this.discard(seq, count, 'rejected');
    else if (this.returns === undefined) this.restore(seq, count);
    else this.returns.add(seq, count, outcome === Outcome.REJECTED);
    if (outcome === Outcome.ACKED) this.row.count(InRow.acked, count);
    this.row.adjust(InRow.unacked, -count);
  }

  /** Makes delivered messages ready again, in their old places. */
  restore(seq: number, count: number): void {
    this.groups?.release(seq, count);
    if (this.backflow === undefined) this.putBack(seq, count, 0);
    else this.backflow.add(seq, count);
  }

  putBack(seq: number, count: number, priority: number): void {
    this.backlog.laneFor(priority).restore(seq, count);
    this.entered(seq, count);
    if (this.limit?.isExceeded) this.limit.isOverfilled = true;
  }

  /** Ends messages that are not ready, as dead letters if the queue has somewhere to send them. */
  discard(seq: number, count: number, reason: DeathReason): void {
    if (this.deadLetters === undefined || this.options.deadLetterExchange === undefined) this.finish(seq, count);
    else {
      this.groups?.release(seq, count);
      this.deadLetters.add(seq, count, reason);
    }
  }

  /** The queue is done with these messages for good. */
  finish(seq: number, count: number): void {
    this.spill?.finished(seq, count);
    this.groups?.release(seq, count);
    this.returns?.forget(seq, count);
    this.host.store.settle(this.logId, seq, count);
  }

  /** Ends every message that no channel holds, and returns how many. */
  purge(): number {
    const count = this.readyCount + (this.returns?.purge() ?? 0);
    for (const lane of this.lanes) this.host.sweeper.add(this, lane);
    this.readyCount = 0;
    this.row.set(InRow.ready, 0);
    this.limit?.reset();
    return count;
  }

  /** Lets go of everything, once the catalog no longer has the queue. */
  destroy(): void {
    this.purge();
    this.backflow?.purge();
    this.delay?.purge();
    this.deadLetters?.purge();
    this.timer?.cancel();
    this.host.counters.removeQueue(this.row);
  }

  /** Has `dispatch` called at this time or sooner. */
  wakeAt(timeMs: number): void {
    if (timeMs >= this.wakeAtMs) return;
    const { clock } = this.host;
    this.timer?.cancel();
    this.wakeAtMs = timeMs;
    this.timer = clock.setTimer(timeMs - clock.now(), () => {
      this.wakeAtMs = Infinity;
      this.host.schedule(this);
    });
  }

  private entered(seq: number, count: number): void {
    this.readyCount += count;
    this.row.set(InRow.ready, this.readyCount);
    this.limit?.count(seq, count, 1);
    if (!this.isScheduled) this.host.schedule(this);
  }

  private expectExpirations(): void {
    if (this.delay !== undefined) return;
    this.expiry ??= new Expiry(this);
    this.expiry.isPerMessage = true;
  }

  /** New messages count towards a limit only if no consumer has room for them. Those that came back count at once. */
  private deliverWithinLimit(): void {
    const { limit } = this;
    if (limit?.isOverfilled) limit.enforce();
    if (this.backflow?.isEmpty !== false && this.host.isWorking(this)) this.deliverReady();
    if (limit?.isExceeded && (this.groups !== undefined || this.rota.next() === undefined)) limit.enforce();
  }

  private deliverReady(): void {
    this.groups?.deliverParked();
    for (let lane = this.backlog.front(); !lane.isEmpty; lane = this.backlog.front()) {
      const consumer = this.rota.next();
      if (consumer === undefined || !this.mayWorkOn(lane.first)) return;
      if (!this.expiry?.dropIfExpired(lane)) this.serve(consumer, lane);
    }
  }

  /** How many messages the consumer may get in one turn. */
  private turnLengthOf(consumer: Consumer): number {
    if (this.groups !== undefined) return 1;
    if (this.rota.takesRuns(consumer)) return this.readyCount;
    if (this.readyCount < DEEP_BACKLOG || consumer.ownRoom === Infinity) return 1;
    return Math.max(1, Math.min(MAX_TURN_LENGTH, (this.readyCount / (this.rota.consumerCount * LEAST_TURNS_LEFT)) | 0));
  }

  private serve(consumer: Consumer, lane: Lane): void {
    if (this.groups !== undefined) this.groups.serve(consumer, lane);
    else if (this.deliver(consumer, lane)) this.rota.served(consumer);
  }
}
