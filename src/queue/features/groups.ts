import type { Region } from '../../shared-memory/region.ts';
import type { Consumer } from '../consumer.ts';
import type { Backlog, Lane } from '../lane.ts';
import type { Queue } from '../queue.ts';
import { groupIdOf } from './group-id.ts';
import { Lineup, Place } from './lineup.ts';
import { createBacklog } from './priorities.ts';

/** With this many groups busy the queue delivers nothing, which bounds its memory however many ids there are. */
const MAX_BUSY_GROUPS = 65_536;
/** What reading a message's group costs, out of a turn's budget. */
const LOOKUP_COST = 1024;

/** A group is known only while some of it is out or parked. */
interface Group {
  readonly id: string;
  /** Who has the messages that are out. Undefined if one was fetched with `basic.get`. */
  owner: Consumer | undefined;
  /** Messages that are unacked or resting. While there are any the group is busy, and cannot move. */
  outCount: number;
  /** Messages that sit out a retry delay. Nothing of the group may overtake them. */
  restingCount: number;
  parking: Parking | undefined;
}

/** A group's ready messages that were set aside so as not to hold up other groups. */
class Parking {
  /** Among those that wait for the same consumer, or for any. */
  readonly turn: Place<Parking> = new Place(this);
  /** Among all, by the oldest message whatever its priority. */
  readonly age: Place<Parking> = new Place(this);

  constructor(
    readonly group: Group,
    readonly backlog: Backlog,
  ) {}

  get oldestLane(): Lane {
    return this.backlog.lanes.reduce(olderOf);
  }
}

function olderOf(a: Lane, b: Lane): Lane {
  return b.isEmpty || (!a.isEmpty && a.first < b.first) ? a : b;
}

/**
 * Message groups: those with the same `x-group-id` go to one consumer at a time, in order.
 *
 * A message that comes back returns to the queue's own backlog. It cannot be overtaken there, because a parked message
 * leaves only when it precedes the backlog's first. Expiry, limits, `basic.get` and purges take from parked lanes
 * unannounced, so a place in a lineup may be too early, and is checked when it comes first.
 */
export class Groups {
  private readonly groups = new Map<string, Group>();
  private readonly groupsOfOut = new Map<number, Group>();
  private readonly resting = new Set<number>();
  private busyCount = 0;
  private readonly byAge = new Lineup<Parking>();
  private readonly forAnyone = new Lineup<Parking>();
  private readonly forOwners = new WeakMap<Consumer, Lineup<Parking>>();
  /** The owners that may have both room and parked messages. */
  private readonly stirred = new Set<Consumer>();

  static of(queue: Queue): Groups | undefined {
    return queue.groups ?? (queue.options.hasGroups ? new Groups(queue) : undefined);
  }

  private constructor(private readonly queue: Queue) {
    queue.rota.onOffer = (consumer) => {
      if (this.forOwners.get(consumer)?.first !== undefined) this.stirred.add(consumer);
    };
  }

  /** Once they are not, no further message has a group, and those that were set aside leave as they would have. */
  get isWanted(): boolean {
    return this.queue.options.hasGroups;
  }

  get isEmpty(): boolean {
    return this.groupsOfOut.size === 0 && this.oldestParked === undefined;
  }

  get parked(): Backlog[] {
    return [...this.groups.values()].flatMap((group) => group.parking?.backlog ?? []);
  }

  /** The parked lane with the oldest message. */
  get oldestParked(): Lane | undefined {
    return this.firstOf(this.byAge)?.item.oldestLane;
  }

  /** Of this lane and the parked ones, the one whose first message is oldest. */
  oldest(lane: Lane): Lane {
    return olderOf(lane, this.oldestParked ?? lane);
  }

  /** True unless the message's group is held up. */
  admits(region: Region, offset: number): boolean {
    const group = this.isWanted ? this.find(groupIdOf(region, offset)) : undefined;
    return group === undefined || this.takerOfUnparked(group) !== undefined;
  }

  /** Deals with the first message of the queue's own backlog, while it is `consumer`'s turn. */
  serve(consumer: Consumer, lane: Lane): void {
    const id = this.groupIdAt(lane.first);
    if (id === undefined) {
      if (this.queue.deliver(consumer, lane)) this.queue.rota.served(consumer);
      return;
    }
    const group = this.groups.get(id) ?? this.create(id);
    const taker = this.takerOfUnparked(group);
    if (taker === undefined) this.park(group, lane);
    else this.deliver(group, taker, lane);
  }

  /** Delivers the parked messages, each in its turn among those of the backlog. */
  deliverParked(): void {
    const { queue } = this;
    while (this.byAge.first !== undefined) {
      const consumer = queue.rota.next();
      if (consumer === undefined) return;
      const parking = this.aheadOfBacklog(this.firstWithTaker());
      const lane = (parking ?? queue).backlog.front();
      if (lane.isEmpty || !queue.mayWorkOn(lane.first)) return;
      if (queue.expiry?.dropIfExpired(lane)) continue;
      if (parking === undefined) this.serve(consumer, lane);
      else this.deliver(parking.group, parking.group.owner ?? consumer, lane);
    }
  }

  /** Where `basic.get` looks next. It takes only from a group that has nothing out. */
  frontForFetch(): Lane | undefined {
    if (this.busyCount >= MAX_BUSY_GROUPS) return undefined;
    return (this.aheadOfBacklog(this.firstOf(this.forAnyone)) ?? this.queue).backlog.front();
  }

  /** For `basic.get`: true if the lane's first message has been set aside behind others of its group. */
  parkIfHeldUp(lane: Lane): boolean {
    const group = lane === this.queue.backlog.front() ? this.find(this.groupIdAt(lane.first)) : undefined;
    if (group !== undefined) this.park(group, lane);
    return group !== undefined;
  }

  /** A message has gone out with `basic.get`. */
  fetched(seq: number): void {
    const id = this.groupIdAt(seq);
    if (id === undefined) return;
    const group = this.groups.get(id) ?? this.create(id);
    this.markOut(group, undefined, seq);
    this.file(group);
  }

  /** A message that is out starts its retry delay. */
  suspend(seq: number): void {
    const group = this.groupsOfOut.get(seq);
    if (group === undefined) return;
    this.resting.add(seq);
    group.restingCount++;
    this.file(group);
  }

  /** These messages are no longer out, if they were. */
  release(seq: number, count: number): void {
    for (let next = seq; next < seq + count && this.groupsOfOut.size > 0; next++) {
      const group = this.groupsOfOut.get(next);
      if (group === undefined) continue;
      this.groupsOfOut.delete(next);
      const wasResting = this.resting.delete(next);
      if (wasResting) group.restingCount--;
      if (--group.outCount === 0) {
        group.owner = undefined;
        this.countBusy(-1);
      }
      if (wasResting || group.outCount === 0) this.file(group);
    }
  }

  private find(id: string | undefined): Group | undefined {
    return id === undefined ? undefined : this.groups.get(id);
  }

  private groupIdAt(seq: number): string | undefined {
    if (!this.isWanted) return undefined;
    const { host } = this.queue;
    const offset = host.store.locate(seq);
    host.budget -= LOOKUP_COST;
    return groupIdOf(host.store.region, offset);
  }

  private create(id: string): Group {
    const group: Group = { id, owner: undefined, outCount: 0, restingCount: 0, parking: undefined };
    this.groups.set(id, group);
    return group;
  }

  /** Who can take a message of this group from the queue's backlog now. */
  private takerOfUnparked(group: Group): Consumer | undefined {
    if (group.restingCount > 0 || group.parking?.backlog.front().isEmpty === false) return undefined;
    if (group.outCount === 0) return this.queue.rota.next();
    return group.owner?.hasRoom ? group.owner : undefined;
  }

  private deliver(group: Group, taker: Consumer, lane: Lane): void {
    const seq = lane.first;
    const tookTurn = group.outCount === 0;
    if (this.queue.deliver(taker, lane)) {
      if (tookTurn) this.queue.rota.served(taker);
      if (!taker.noAck) this.markOut(group, taker, seq);
    }
    this.file(group);
  }

  private markOut(group: Group, owner: Consumer | undefined, seq: number): void {
    group.owner = owner;
    if (group.outCount++ === 0) this.countBusy(1);
    this.groupsOfOut.set(seq, group);
  }

  private countBusy(change: 1 | -1): void {
    this.busyCount += change;
    this.queue.rota.isHalted = this.busyCount >= MAX_BUSY_GROUPS;
  }

  private park(group: Group, from: Lane): void {
    group.parking ??= new Parking(group, createBacklog(this.queue.options.maxPriority));
    const lane = group.parking.backlog.laneFor(this.queue.backlog.lanes.indexOf(from));
    if (from.isRedelivery) lane.restore(from.first, 1);
    else lane.fresh.push(from.first, 1);
    from.take(1);
    this.file(group);
  }

  /** Puts a group that has changed where it now belongs, or forgets it. */
  private file(group: Group): void {
    const { parking } = group;
    const lane = parking?.backlog.front();
    if (parking !== undefined && lane?.isEmpty === false) {
      parking.turn.moveTo(this.lineupOf(group), parking.backlog.lanes.indexOf(lane), lane.first);
      parking.age.moveTo(this.byAge, 0, parking.oldestLane.first);
      return;
    }
    parking?.turn.moveTo(undefined);
    parking?.age.moveTo(undefined);
    group.parking = undefined;
    if (group.outCount === 0) this.groups.delete(group.id);
  }

  private lineupOf({ outCount, restingCount, owner }: Group): Lineup<Parking> | undefined {
    if (outCount === 0) return this.forAnyone;
    if (owner === undefined || restingCount > 0) return undefined;
    const lineup = this.forOwners.get(owner) ?? new Lineup();
    this.forOwners.set(owner, lineup);
    this.stirred.add(owner);
    return lineup;
  }

  /** The first place that is not out of date. */
  private firstOf(lineup: Lineup<Parking> | undefined): Place<Parking> | undefined {
    for (let place = lineup?.first; place !== undefined; place = lineup?.first) {
      const parking = place.item;
      const lane = place === parking.age ? parking.oldestLane : parking.backlog.front();
      if (!lane.isEmpty && lane.first === place.seq) return place;
      this.file(parking.group);
    }
    return undefined;
  }

  /** The first parked message that can go, given that some consumer has room. */
  private firstWithTaker(): Place<Parking> | undefined {
    let best = this.firstOf(this.forAnyone);
    for (const owner of this.stirred) {
      const place = this.firstOf(this.forOwners.get(owner));
      if (place === undefined || !owner.hasRoom) this.stirred.delete(owner);
      else if (!best?.precedes(place.level, place.seq)) best = place;
    }
    return best;
  }

  private aheadOfBacklog(place: Place<Parking> | undefined): Parking | undefined {
    const { backlog } = this.queue;
    const lane = backlog.front();
    return lane.isEmpty || place?.precedes(backlog.lanes.indexOf(lane), lane.first) ? place?.item : undefined;
  }
}
