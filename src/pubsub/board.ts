import type { Settings } from '../config/settings.ts';
import { KiB, MiB } from '../config/units.ts';

/** Counters of each worker's subscribed channels, by hash. A power of two. */
const BUCKETS = 16 * KiB;
const PATTERNS = BUCKETS;
const WORKER_WORDS = BUCKETS + 16;
/** Only this much of a name is hashed, from its end. A collision just sends a message to a worker that drops it. */
const HASHED_BYTES = 48;

export const CLIENT_CLASSES = ['normal', 'slave', 'pubsub'] as const;
export type ClientClass = (typeof CLIENT_CLASSES)[number];

/** 0 is no limit. */
export interface OutputLimit {
  readonly hardBytes: number;
  readonly softBytes: number;
  readonly softSeconds: number;
}

const VALUES = ['keyspaceFlags', 'slowPauseMs', 'cutOffCount', 'lastClientId', 'subscriptionCount'] as const;
const SUBSCRIPTION_COUNT = VALUES.indexOf('subscriptionCount');
type Value = (typeof VALUES)[number];
const LIMIT_FIELDS = 3;
const VALUE_COUNT = VALUES.length + CLIENT_CLASSES.length * LIMIT_FIELDS;

export function bucketOf(bytes: Uint8Array, start: number, end: number): number {
  let hash = end - start;
  for (let at = Math.max(start, end - HASHED_BYTES); at < end; at++) hash = Math.imul(hash ^ bytes[at], 0x01000193);
  return (hash ^ (hash >>> 15)) & (BUCKETS - 1);
}

/** What all workers must know of Pub/Sub at once, in shared memory: who may want which channel, settings and counts. */
export class Board {
  private readonly values: BigInt64Array;
  private readonly interest: Int32Array;

  constructor(readonly memory: SharedArrayBuffer) {
    this.values = new BigInt64Array(memory, 0, VALUE_COUNT);
    this.interest = new Int32Array(memory, this.values.byteLength);
  }

  static create(settings: Settings): Board {
    const board = new Board(new SharedArrayBuffer(VALUE_COUNT * 8 + settings.workers * WORKER_WORDS * 4));
    board.setLimit('slave', { hardBytes: 256 * MiB, softBytes: 64 * MiB, softSeconds: 60 });
    board.configure(settings, settings);
    return board;
  }

  /** Takes only what is in `changes`, so that a CONFIG SET outlasts a reload that concerns something else. */
  configure(settings: Settings, changes: Partial<Settings>): void {
    if ('keyspaceFlags' in changes) this.set('keyspaceFlags', settings.keyspaceFlags);
    if ('slowSubscriberPauseMs' in changes) this.set('slowPauseMs', settings.slowSubscriberPauseMs);
    const limit = { ...this.limitOf('pubsub') };
    if ('subscriberHardLimitBytes' in changes) limit.hardBytes = settings.subscriberHardLimitBytes;
    if ('subscriberSoftLimitBytes' in changes) limit.softBytes = settings.subscriberSoftLimitBytes;
    if ('subscriberSoftLimitMs' in changes) limit.softSeconds = Math.ceil(settings.subscriberSoftLimitMs / 1000);
    this.setLimit('pubsub', limit);
  }

  get(name: Value): number {
    return Number(Atomics.load(this.values, VALUES.indexOf(name)));
  }

  set(name: Value, value: number): void {
    Atomics.store(this.values, VALUES.indexOf(name), BigInt(value));
  }

  /** Returns the new value. */
  increment(name: Value): number {
    return Number(Atomics.add(this.values, VALUES.indexOf(name), 1n)) + 1;
  }

  /** All or none. Returns false if there would be more than `limit`. */
  takeSubscriptions(count: number, limit: number): boolean {
    for (;;) {
      const before = Atomics.load(this.values, SUBSCRIPTION_COUNT);
      if (Number(before) + count > limit) return false;
      if (Atomics.compareExchange(this.values, SUBSCRIPTION_COUNT, before, before + BigInt(count)) === before)
        return true;
    }
  }

  returnSubscription(): void {
    Atomics.sub(this.values, SUBSCRIPTION_COUNT, 1n);
  }

  limitOf(clientClass: ClientClass): OutputLimit {
    const [hardBytes, softBytes, softSeconds] = Array.from(this.limitValues(clientClass), Number);
    return { hardBytes, softBytes, softSeconds };
  }

  setLimit(clientClass: ClientClass, { hardBytes, softBytes, softSeconds }: OutputLimit): void {
    this.limitValues(clientClass).set([hardBytes, softBytes, softSeconds].map(BigInt));
  }

  /** A worker notes its interest before it answers a subscribe, so any publish that follows the answer reaches it. */
  addInterest(worker: number, bucket: number | 'pattern', step: 1 | -1): void {
    Atomics.add(this.interest, worker * WORKER_WORDS + (bucket === 'pattern' ? PATTERNS : bucket), step);
  }

  mayWant(worker: number, bucket: number): boolean {
    const base = worker * WORKER_WORDS;
    return Atomics.load(this.interest, base + bucket) > 0 || Atomics.load(this.interest, base + PATTERNS) > 0;
  }

  private limitValues(clientClass: ClientClass): BigInt64Array {
    const start = VALUES.length + CLIENT_CLASSES.indexOf(clientClass) * LIMIT_FIELDS;
    return this.values.subarray(start, start + LIMIT_FIELDS);
  }
}
