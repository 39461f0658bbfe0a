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
  for (const consumer of queue.rota.members) {
    unackedCount += consumer.unacked;
    if (!consumer.hasRoom) continue;
    room.count += consumer.capacity;
    room.sizeBytes += consumer.creditBytes;
    room.takerCount++;
    room.priority = Math.max(room.priority, consumer.priority);
  }
  // What waits behind a busy group leaves the consumers their room.
  const waitingCount = queue.groups === undefined ? queue.readyCount : Math.max(0, borrowedCount - unackedCount);
  room.count = Math.min(room.count, MAX_COUNT) - waitingCount;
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
