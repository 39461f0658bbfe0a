import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type Logins, mayConnectFrom } from '../auth/logins.ts';
import type { User } from '../catalog/users.ts';
import { Caller } from './caller.ts';
import { isMeantForLoopback } from './cross-origin.ts';
import { badLogin } from './errors.ts';
import type { Request } from './server/backend.ts';
import type { Services } from './services.ts';

/** For each user, so that nobody can push out another's sessions. One ends after eight hours without a request. */
const SESSIONS = { max: 64, ttl: 8 * 60 * 60_000, updateAgeOnGet: true };
/** A header is a password in the clear, so it is not kept for long. */
const PROVEN_MS = 1000;
const MAX_PROVEN = 1024;
const BASIC = /^basic +([a-z\d+/]+=*)$/i;
const BEARER = /^bearer +(([\w-]+)\.[\w-]+)$/i;
const CHALLENGE = { 'www-authenticate': 'Basic realm="Leveret", charset="UTF-8"' };

/** Says who sent a request, by a password or by a session's token. No cookie is ever set or read. */
export class Callers {
  private readonly sessions = new WeakMap<User, LRUCache<string, Caller>>();
  /** By the whole header. Hashing a password again, however quickly, would be a large part of a request's cost. */
  private readonly proven = new Map<string, Caller>();
  private pacedCount = 0;

  constructor(
    private readonly services: Pick<Services, 'catalog' | 'settings'>,
    private readonly logins: Logins,
  ) {}

  /** Throws a 401, or rejects with one. */
  identify(request: Request): Caller | Promise<Caller> {
    const { authorization, 'sec-fetch-site': site = 'none' } = request.headers;
    // A page's own requests get no challenge, which would raise the browser's login box.
    if (authorization === undefined) throw badLogin(undefined, site === 'none' ? CHALLENGE : {});
    // While any login is being paced, a quick answer to a right guess would make the pacing useless.
    const known = this.pacedCount === 0 ? this.proven.get(authorization) : undefined;
    if (known?.isCurrent) {
      this.checkPlace(known.name, request);
      return known;
    }
    const encoded = BASIC.exec(authorization)?.[1];
    if (encoded !== undefined) return this.logIn(Buffer.from(encoded, 'base64'), request);
    const [sessions, token] = this.sessionsOf(request);
    const caller = sessions?.get(token);
    if (caller === undefined) throw badLogin();
    this.checkPlace(caller.name, request);
    return caller;
  }

  /** Gives the token, which begins with the user's name. */
  openSession(caller: Caller): string {
    const token = [Buffer.from(caller.name), randomBytes(32)].map((part) => part.toString('base64url')).join('.');
    const sessions = this.sessions.get(caller.user) ?? new LRUCache<string, Caller>(SESSIONS);
    this.sessions.set(caller.user, sessions.set(token, caller));
    return token;
  }

  closeSession(request: Request): void {
    const [sessions, token] = this.sessionsOf(request);
    sessions?.delete(token);
  }

  private sessionsOf({ headers }: Request): [LRUCache<string, Caller> | undefined, token: string] {
    const [, token = '', name = ''] = BEARER.exec(headers.authorization ?? '') ?? [];
    const user = this.services.catalog.users.get(Buffer.from(name, 'base64url').toString());
    return [user && this.sessions.get(user), token];
  }

  private logIn(pair: Buffer, request: Request): Caller | Promise<Caller> {
    const colon = pair.indexOf(':');
    if (colon < 0) throw badLogin();
    const name = pair.toString('utf8', 0, colon);
    this.checkPlace(name, request);
    const user = this.logins.logIn({
      user: name,
      password: pair.subarray(colon + 1),
      address: request.remoteAddress(),
    });
    if (!(user instanceof Promise)) return this.admit(user, request);
    this.pacedCount++;
    return user.finally(() => this.pacedCount--).then((late) => this.admit(late, request));
  }

  private admit(user: User | undefined, { headers }: Request): Caller {
    if (user === undefined) throw badLogin();
    const caller = new Caller(user, this.services.catalog);
    if (this.proven.size === 0) setTimeout(() => this.proven.clear(), PROVEN_MS);
    if (this.proven.size < MAX_PROVEN) this.proven.set(headers.authorization as string, caller);
    return caller;
  }

  /** Comes before the password is looked at, so the refusal tells a stranger nothing. */
  private checkPlace(user: string, request: Request): void {
    const { settings } = this.services;
    if (!settings.loopbackUsers.includes(user)) return;
    const isLocal = mayConnectFrom(settings, { user, password: undefined, address: request.remoteAddress() });
    if (!isLocal || !isMeantForLoopback(request, settings.allowedOrigins))
      throw badLogin('User can only log in via localhost');
  }
}
