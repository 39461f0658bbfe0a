import { MiB } from '../../config/units.ts';
import type { Queue } from '../queue.ts';

/** The most that a queue offers, however much its consumers would take. */
const MAX_COUNT = 32 * 1024;
const MAX_BYTES = 8 * MiB;

export interface Room {
  readonly count: number;
  readonly sizeBytes: number;
  readonly takerCount: number;
  readonly priority: number;
}

const NO_ROOM: Room = { count: 0, sizeBytes: 0, takerCount: 0, priority: 0 };

/** What the queue's own consumers would take now, beyond what already waits for them. */
export function roomOf(queue: Queue, borrowedCount: number): Room {
  const room = { count: 0, sizeBytes: 0, takerCount: 0, priority: -Infinity };
  let unackedCount = 0;
  let mostShared = 0;
  for (const consumer of queue.rota.members) {
    unackedCount += consumer.unacked;
    if (!consumer.hasRoom) continue;
    // Which consumers share a window is not known here. The others' room is offered once the largest is full.
    const { ownRoom, sharedRoom } = consumer;
    if (sharedRoom === Infinity) room.count += ownRoom;
    else mostShared = Math.max(mostShared, Math.min(ownRoom, sharedRoom));
    // A prefetch limit says what a consumer has room for. Its socket's credit would be renewed long before a parcel came.
    room.sizeBytes += Math.min(ownRoom, sharedRoom) === Infinity ? consumer.creditBytes : MAX_BYTES;
    room.takerCount++;
    room.priority = Math.max(room.priority, consumer.priority);
  }
  // What waits behind a busy group leaves the consumers their room.
  const waitingCount = queue.groups === undefined ? queue.readyCount : Math.max(0, borrowedCount - unackedCount);
  room.count = Math.min(room.count + mostShared, MAX_COUNT) - waitingCount;
  room.sizeBytes = Math.min(room.sizeBytes, MAX_BYTES);
  return room.count > 0 && queue.rota.soleTaker === undefined ? room : NO_ROOM;
}

/** One partner's part of a queue's room. All four numbers count from the start of the session. */
export class Allowance {
  taken = 0;
  takenBytes = 0;
  limit = 0;
  limitBytes = 0;
  isHungry = false;

  constructor(readonly session: number) {}

  get left(): number {
    return Math.max(0, this.limit - this.taken);
  }

  grant(count: number, room: Room): void {
    this.limit = this.taken + count;
    this.limitBytes = this.takenBytes + (count > 0 ? Math.ceil((room.sizeBytes * count) / room.count) : 0);
  }
}

/**
 * Divides the room among the partners that have messages waiting, so that together they send no more than fits. While
 * none has, each may use all of it, and a message need not wait for an offer. `turn` says who gets the odd ones first.
 */
export function share(room: Room, allowances: readonly Allowance[], turn: number): void {
  const hungry = allowances.filter((allowance) => allowance.isHungry);
  for (const allowance of allowances)
    if (!allowance.isHungry) allowance.grant(hungry.length > 0 ? 0 : room.count, room);
  const promised = hungry.reduce((sum, allowance) => sum + allowance.left, 0);
  const keptShare = promised > room.count ? room.count / promised : 1;
  const kept = hungry.map((allowance) => Math.floor(allowance.left * keptShare));
  let free = kept.reduce((rest, count) => rest - count, room.count);
  for (let left = hungry.length; left > 0; left--) {
    const index = (turn + left) % hungry.length;
    const extra = Math.ceil(free / left);
    hungry[index].grant(kept[index] + extra, room);
    free -= extra;
  }
}

/** For each message that a busy queue gets rid of, it lets in this many, up to a few at a time. */
const RELIEF_SHARE = 0.5;
const MAX_RELIEF_COUNT = 1024;

/**
 * Consumers that are always busy have no room, and would leave a broker without consumers stranded for as long as they
 * are. So its messages join the backlog here, at half the pace at which that is worked off.
 */
export class Relief {
  private isOn = false;
  private earned = 0;

  earn(settledCount: number): void {
    if (this.isOn) this.earned = Math.min(this.earned + settledCount * RELIEF_SHARE, MAX_RELIEF_COUNT);
  }

  /** False if the message has come for room that was free. */
  spend(): boolean {
    if (this.earned < 1) return false;
    this.earned--;
    return true;
  }

  /** Returns false, and does nothing, unless one of `unserved` has messages waiting. */
  share(unserved: readonly Allowance[], allowances: readonly Allowance[], turn: number): boolean {
    const needy = unserved.filter(({ isHungry }) => isHungry);
    this.isOn = needy.length > 0;
    if (!this.isOn) this.earned = 0;
    else {
      for (const allowance of allowances) if (!needy.includes(allowance)) allowance.grant(0, NO_ROOM);
      share({ ...NO_ROOM, count: Math.floor(this.earned), sizeBytes: MiB }, needy, turn);
    }
    return this.isOn;
  }
}
