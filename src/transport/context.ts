import type { Logins } from '../auth/logins.ts';
import type { Seats } from '../auth/seats.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { Edit } from '../catalog/editor.ts';
import type { LogLevel, Settings } from '../config/settings.ts';
import type { PostOffice } from '../network/post.ts';
import type { Events } from '../pubsub/events.ts';
import type { Clock } from '../queue/clock.ts';
import type { Switchboard } from '../queue/wire/switchboard.ts';
import type { Router } from '../routing/router.ts';
import type { Arena } from '../shared-memory/arena.ts';
import type { Counters } from '../shared-memory/counters.ts';
import type { DiskSpace } from '../storage/disk-space.ts';

export type Log = (level: Exclude<LogLevel, 'silent'>, fields: object, message: string) => void;

export interface Memory {
  readonly isAlarmed: boolean;
  /** Counts shared memory that has been filled or, if negative, handed on. */
  gathered(sizeBytes: number): void;
  /** Asks for room for a large message that is about to arrive. If it is granted, a `release` of that size follows. */
  claim(sizeBytes: number): boolean;
  release(sizeBytes: number): void;
  /** Asks for room for a large message that this turn would read from disk. */
  mayLoad(sizeBytes: number): boolean;
}

/** What a worker gives its connections to work with. */
export interface WorkerContext {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly arena: Arena;
  readonly catalog: Catalog;
  readonly router: Router;
  readonly switchboard: Switchboard;
  readonly events: Events;
  /** Only in a network of brokers. */
  readonly posts?: PostOffice | undefined;
  readonly log: Log;
  readonly space: DiskSpace;
  readonly memory: Memory;
  readonly logins: Logins;
  readonly seats: Seats;
  readonly counters: Counters;
  /** Over all workers. */
  connectionCount(): number;
  /** Moves records and writes sockets now, instead of when all waiting input has been read. */
  turn(): void;
  /** Brings the catalog up to date. Called before any input is acted on. */
  catchUp(): void;
  /** Resolves, to whether anything changed, once every worker's catalog shows the result. */
  edit(edit: Edit): Promise<boolean>;
}

/** The resources whose shortage blocks publishers. */
export const alarmsOf = (memory: Pick<Memory, 'isAlarmed'>, space: DiskSpace): string[] => [
  ...(memory.isAlarmed ? ['memory'] : []),
  ...(space.lacksReplicas ? ['replicas'] : space.roomFor(0) === 'none' ? ['disk'] : []),
];
