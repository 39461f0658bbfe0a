import { LRUCache } from 'lru-cache';
import type { Catalog } from '../catalog/catalog.ts';
import type { PasswordHash } from '../catalog/definitions.ts';
import { AmqpError } from '../codec/errors.ts';
import type { Clock } from '../queue/clock.ts';
import type { PasswordPool } from './hashing-queue.ts';
import {
  type Attempt,
  fingerprint,
  type LoginSettings,
  laneOf,
  MAX_PASSWORD_BYTES,
  mayConnectFrom,
  originOf,
} from './logins.ts';
import {
  DECOY,
  defaultAlgorithmFor,
  HASHING_ALGORITHMS,
  hashPassword,
  isPortable,
  matchesHash,
  SCRYPT,
} from './passwords.ts';
import { RefusalLog, type Warn } from './refusal-log.ts';
import { Turns } from './turns.ts';

/** A refusal takes at least this long, and its lane waits with it. */
export const REFUSAL_MS = 1000;
/** Different attempts that may wait at once. One more is refused unchecked, and so is one that has waited too long. */
export const MAX_WAITING_PER_ORIGIN = 64;
const MAX_WAITING = 4096;
const MAX_WAIT_MS = 10_000;
const MAX_REMEMBERED = 10_000;
const BUSY = 'too many logins are waiting';
const NO_PASSWORD = new Uint8Array(0);

export interface DoorkeeperParts {
  readonly catalog: Catalog;
  readonly settings: LoginSettings;
  readonly clock: Clock;
  readonly pool: PasswordPool;
  readonly poolThreads: number;
  readonly warn: Warn;
}

/** On the main thread: decides the logins that no thread can pass by itself, and paces those that fail. */
export class Doorkeeper {
  private readonly hashing: Turns;
  private readonly refusals: RefusalLog;
  /** Identical attempts share an answer. */
  private readonly answers = new Map<string, Promise<string | undefined>>();
  /** The answer to each lane's latest attempt. */
  private readonly lanes = new Map<string, Promise<unknown>>();
  private readonly waitingByOrigin = new Map<string, number>();
  /** Whether a password matches a slow hash, wherever it comes from. */
  private readonly matches = new LRUCache<string, Promise<boolean>>({ max: MAX_REMEMBERED });

  constructor(private readonly parts: DoorkeeperParts) {
    this.hashing = new Turns(parts.poolThreads);
    this.refusals = new RefusalLog(parts.clock, parts.warn);
  }

  /** Resolves to the stored hash that the password matches, if it may log in. */
  verify(attempt: Attempt): Promise<string | undefined> {
    const key = fingerprint(`${attempt.proxy} ${attempt.address} ${attempt.user}`, attempt.password ?? NO_PASSWORD);
    const shared = this.answers.get(key);
    if (shared !== undefined) return shared;
    const [origin, lane, nowMs] = [originOf(attempt.address), laneOf(attempt), this.parts.clock.now()];
    if ((this.waitingByOrigin.get(origin) ?? 0) >= MAX_WAITING_PER_ORIGIN || this.answers.size >= MAX_WAITING)
      return this.refuse(attempt, BUSY, nowMs);
    this.count(origin, 1);
    const answer: Promise<string | undefined> = Promise.resolve(this.lanes.get(lane))
      .then(() => this.decide(attempt, nowMs + MAX_WAIT_MS))
      .finally(() => {
        this.count(origin, -1);
        this.answers.delete(key);
        if (this.lanes.get(lane) === answer) this.lanes.delete(lane);
      });
    this.answers.set(key, answer);
    this.lanes.set(lane, answer);
    return answer;
  }

  /** For a new password. Throws PRECONDITION_FAILED if it or the algorithm cannot be used. */
  async hash(text: string, algorithm = defaultAlgorithmFor(text)): Promise<PasswordHash> {
    const password = new TextEncoder().encode(text);
    if (password.length === 0 || password.length > MAX_PASSWORD_BYTES)
      throw new AmqpError('PRECONDITION_FAILED', `a password must have 1 to ${MAX_PASSWORD_BYTES} bytes`);
    if (!HASHING_ALGORITHMS.includes(algorithm))
      throw new AmqpError('PRECONDITION_FAILED', `unknown hashing algorithm '${algorithm}'`);
    if (algorithm !== SCRYPT) return hashPassword(password, algorithm);
    return (await this.hashing.run('new passwords', () => this.parts.pool({ password, algorithm }))) as PasswordHash;
  }

  private async decide(attempt: Attempt, deadlineMs: number): Promise<string | undefined> {
    const { catalog, settings, clock } = this.parts;
    const startMs = clock.now();
    // It has been slowed enough, and holding up its lane any longer would let the lane grow without end.
    if (startMs > deadlineMs) return this.refuse(attempt, BUSY, startMs - REFUSAL_MS);
    const { password = NO_PASSWORD } = attempt;
    const user = catalog.users.get(attempt.user);
    const isWelcome = mayConnectFrom(settings, attempt);
    const isPossible = isWelcome && password.length > 0 && password.length <= MAX_PASSWORD_BYTES;
    const stored = (isPossible && user?.definition.password) || DECOY;
    if (isPortable(stored) && matchesHash(password, stored)) return stored.hash;
    // Every refusal costs one slow hash, so that its time does not tell which users exist.
    const isMatch = await this.matchSlowly(attempt, password, isPortable(stored) ? DECOY : stored, deadlineMs);
    if (isMatch) return stored.hash;
    const reason = !user ? 'unknown user' : isWelcome ? 'wrong password' : 'the user connects from loopback only';
    return this.refuse(attempt, isMatch === undefined ? BUSY : reason, startMs);
  }

  /** Undefined if its turn came too late. */
  private async matchSlowly(
    { user, address }: Attempt,
    password: Uint8Array,
    stored: PasswordHash,
    deadlineMs: number,
  ): Promise<boolean | undefined> {
    const { matches, parts } = this;
    const key = fingerprint(`${stored.hash} ${user}`, password);
    const hashInTurn = async (): Promise<boolean | undefined> => {
      if (!matches.has(key) && parts.clock.now() <= deadlineMs)
        matches.set(key, parts.pool({ password, stored }) as Promise<boolean>);
      return matches.get(key);
    };
    return matches.get(key) ?? this.hashing.run(originOf(address), hashInTurn);
  }

  private refuse({ user, address }: Attempt, reason: string, startMs: number): Promise<undefined> {
    const { catalog, clock } = this.parts;
    // A name that no user has may be a password in the wrong field.
    this.refusals.add(originOf(address), { address, user: catalog.users.get(user)?.name, reason });
    const leftMs = Math.min(REFUSAL_MS, startMs + REFUSAL_MS - clock.now());
    return new Promise((resolve) => clock.setTimer(leftMs, () => resolve(undefined)));
  }

  private count(origin: string, step: number): void {
    const count = (this.waitingByOrigin.get(origin) ?? 0) + step;
    if (count === 0) this.waitingByOrigin.delete(origin);
    else this.waitingByOrigin.set(origin, count);
  }
}
