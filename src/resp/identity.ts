import { Grant, type TopicRight } from '../auth/grant.ts';
import type { User } from '../catalog/users.ts';
import { AmqpError } from '../codec/errors.ts';
import { Rights } from '../pubsub/rights.ts';
import { CommandError, quoted, toWord } from './commands/command.ts';
import type { Session } from './session.ts';

const GUEST = { user: 'guest', password: Buffer.from('guest') };
const WRONG_PASSWORD = 'WRONGPASS invalid username-password pair or user is disabled.';
const NOT_LOGGED_IN = 'NOAUTH Authentication required.';
/** How long a permission's expression may run for one command. */
const MAX_CHECK_MS = 250;

/** Who a Redis client is. Its vhost is `/`, where it takes a seat as an AMQP connection does. */
export class Identity {
  /** Those of its user, as of the server's latest `checkAccess`. */
  rights = Rights.NONE;
  /** The error for a command that needs a login, while there is none. */
  refusal = NOT_LOGGED_IN;
  /** When it is dropped for not having logged in. */
  deadlineMs = Infinity;
  private grant: Grant | undefined;

  constructor(private readonly session: Session) {}

  get user(): User | undefined {
    return this.grant?.user;
  }

  /** As on a new connection: the user of the client's certificate, or guest where its well-known password would do. */
  reset(): void {
    const { worker, endpoints } = this.session;
    const certified = endpoints.tls?.certificate?.name;
    const user =
      (certified === undefined
        ? undefined
        : worker.logins.tryQuietly({ ...endpoints, user: certified, password: undefined })) ??
      worker.logins.tryQuietly({ ...endpoints, ...GUEST });
    this.logOut();
    const grant = user && new Grant(user, worker.catalog.defaultVhost);
    if (grant?.isValid) this.seat(grant);
  }

  /** Takes words as the client sent them. A wrong password, or a user without access, leaves the client as it was. */
  logIn(userWord: string, passwordWord: string): Promise<void> | undefined {
    const { worker, endpoints } = this.session;
    const password = Buffer.from(passwordWord, 'latin1');
    const user = worker.logins.logIn({ ...endpoints, user: this.userNamed(userWord), password });
    if (user instanceof Promise) return user.then((late) => this.become(late));
    this.become(user);
    return undefined;
  }

  /** Redis's `default` stands for the broker's first user, unless a user has that very name. */
  userNamed(word: string): string {
    const { catalog, settings } = this.session.worker;
    if (word === 'default' && !catalog.users.has(word)) return settings.defaultUser;
    return Buffer.from(word, 'latin1').toString();
  }

  logOut(): void {
    const { worker, client } = this.session;
    if (this.grant !== undefined) worker.seats.releaseConnection(this.grant);
    this.grant = undefined;
    this.rights = Rights.NONE;
    this.refusal = NOT_LOGGED_IN;
    this.deadlineMs = Math.min(this.deadlineMs, worker.clock.now() + worker.settings.handshakeTimeoutMs);
    client.reader.isGuarded = true;
  }

  /** Follows a change of permissions. A subscriber that would silently get nothing more is closed, as in Redis. */
  review(): void {
    const { grant, session } = this;
    if (grant === undefined) return;
    const rights = session.client.server.rightsOf(grant);
    this.rights = rights;
    const hasLostTopic = !rights.seesAll && session.subscriptions.topics.some(({ name }) => !rights.may('read', name));
    const reason = grant.revocation ?? (hasLostTopic ? 'its user may not read what it has subscribed to' : undefined);
    if (reason !== undefined) session.client.expel(reason);
  }

  checkChannels(right: TopicRight, names: string[]): void {
    const { rights } = this;
    const spentMs = (): number => rights.grant?.spentMs ?? 0;
    const limitMs = spentMs() + MAX_CHECK_MS;
    for (const name of names) {
      if (spentMs() > limitMs) throw new CommandError('ERR too many channels to check permissions for in one command');
      if (!rights.may(right, name)) throw this.lacks(`access the ${quoted(name)} channel`);
    }
  }

  checkAdministrator(command: string): void {
    if (!this.user?.hasTag('administrator'))
      throw this.lacks(`run the '${command}' command, which needs the administrator tag`);
  }

  private lacks(what: string): CommandError {
    return new CommandError(`NOPERM User ${toWord(this.user?.name ?? '')} has no permissions to ${what}`);
  }

  private become(user: User | undefined): void {
    if (user === undefined) throw new CommandError(WRONG_PASSWORD);
    if (user === this.user) return;
    const { worker, client } = this.session;
    const grant = new Grant(user, worker.catalog.defaultVhost);
    if (!grant.isValid) throw new CommandError(`NOPERM ${toWord(grant.revocation as string)}`);
    // The seat that it has may be the vhost's last.
    this.logOut();
    if (this.seat(grant)) return;
    client.close();
    throw new CommandError(this.refusal);
  }

  private seat(grant: Grant): boolean {
    try {
      this.session.worker.seats.takeConnection(grant);
    } catch (error) {
      if (!(error instanceof AmqpError)) throw error;
      this.refusal = `ERR ${toWord(error.detail)}`;
      return false;
    }
    this.grant = grant;
    this.deadlineMs = Infinity;
    this.session.client.reader.isGuarded = false;
    this.review();
    return true;
  }
}
