import { createHmac, randomBytes } from 'node:crypto';
import { BlockList, isIPv6 } from 'node:net';
import { LRUCache } from 'lru-cache';
import type { Catalog } from '../catalog/catalog.ts';
import type { User } from '../catalog/users.ts';
import type { Settings } from '../config/settings.ts';
import { isPortable, matchesHash } from './passwords.ts';

/** Who says to be whom. It is plain data, so a client's `Endpoints` can be spread into it. */
export interface Attempt {
  readonly user: string;
  /** Undefined if a verified certificate gave the user's name. */
  readonly password: Uint8Array | undefined;
  readonly address: string;
  readonly proxy?: string | undefined;
}

/** Asks the main thread's `Doorkeeper`. It resolves to the stored hash that the password matches, if there is one. */
export type Verify = (attempt: Attempt) => Promise<string | undefined>;

export type LoginSettings = Pick<Settings, 'loopbackUsers'>;

/** Longer ones are never right, and are cut to this before they are kept or hashed. */
const MAX_NAME_LENGTH = 256;
export const MAX_PASSWORD_BYTES = 4096;
const MAX_REMEMBERED = 10_000;

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

export const isLoopback = (address: string): boolean =>
  address === '127.0.0.1' || loopback.check(address, isIPv6(address) ? 'ipv6' : 'ipv4');

export const mayConnectFrom = ({ loopbackUsers }: LoginSettings, { user, address, proxy }: Attempt): boolean =>
  !loopbackUsers.includes(user) || (isLoopback(address) && isLoopback(proxy ?? address));

const fingerprintKey = randomBytes(32);

/** Stands for a password in a cache. The key never leaves the thread. */
export const fingerprint = (context: string, password: Uint8Array): string =>
  createHmac('sha256', fingerprintKey).update(`${context.length} ${context}`).update(password).digest('base64');

/** Whoever has one IPv6 address usually has its whole /64. */
export function originOf(address: string): string {
  if (!isIPv6(address)) return address;
  const [head, tail = []] = address.split('::').map((part) => (part === '' ? [] : part.split(':')));
  return [...head, ...new Array(8 - head.length - tail.length).fill('0'), ...tail].slice(0, 4).join(':');
}

/** The attempts on one user from one origin wait for one another. */
export const laneOf = ({ address, user }: Attempt): string => `${originOf(address)} ${user}`;

/** The way in for every protocol. Each thread has one, which answers at once for a password that it can check cheaply. */
export class Logins {
  /** By stored hash, the fingerprint of the password that matched it. */
  private readonly proven = new LRUCache<string, string>({ maxSize: MAX_REMEMBERED, sizeCalculation: () => 1 });
  /** How many attempts each lane has with the main thread. */
  private readonly pending = new Map<string, number>();

  constructor(
    private readonly catalog: Catalog,
    private readonly settings: LoginSettings,
    private readonly verify: Verify,
  ) {}

  /** A refusal is always a promise of undefined, and takes as long whatever its reason. */
  logIn(attempt: Attempt): User | Promise<User | undefined> {
    // If a right guess were answered at once, nobody would need to wait for the answers to the wrong ones.
    const mustWait = attempt.password !== undefined && this.pending.size > 0 && this.pending.has(laneOf(attempt));
    const user = mustWait ? undefined : this.tryQuietly(attempt);
    if (user !== undefined) return user;
    const { address, proxy, password } = attempt;
    // A copy, since the original may lie in a read buffer.
    const kept = password && new Uint8Array(password.subarray(0, MAX_PASSWORD_BYTES + 1));
    return this.ask({ user: attempt.user.slice(0, MAX_NAME_LENGTH), password: kept, address, proxy });
  }

  /** What can be told without waiting. It is neither paced nor logged, so it is not for passwords that clients choose. */
  tryQuietly(attempt: Attempt): User | undefined {
    const user = this.catalog.users.get(attempt.user);
    return user && mayConnectFrom(this.settings, attempt) && this.isProven(user, attempt) ? user : undefined;
  }

  private isProven({ definition: { password: stored } }: User, attempt: Attempt): boolean {
    const { password } = attempt;
    if (password === undefined) return true;
    if (stored === null || password.length === 0 || password.length > MAX_PASSWORD_BYTES) return false;
    if (isPortable(stored)) return matchesHash(password, stored);
    return this.proven.get(stored.hash) === fingerprint(stored.hash, password);
  }

  private async ask(attempt: Attempt): Promise<User | undefined> {
    const { pending } = this;
    const lane = laneOf(attempt);
    pending.set(lane, (pending.get(lane) ?? 0) + 1);
    const hash = await this.verify(attempt);
    const left = (pending.get(lane) as number) - 1;
    if (left === 0) pending.delete(lane);
    else pending.set(lane, left);
    if (hash === undefined) return undefined;
    this.proven.set(hash, fingerprint(hash, attempt.password as Uint8Array));
    // The user may have changed meanwhile.
    const user = this.catalog.users.get(attempt.user);
    return user?.definition.password?.hash === hash ? user : undefined;
  }
}
