import { Code, type Method, StatusError } from './etcd/grpc.ts';
import { GRANT, KEEP_ALIVE, MOD_REVISION, RANGE, REVOKE, rangeOf, TXN, WATCH } from './etcd/protocol.ts';
import { type EtcdSettings, readEtcdFiles, Session } from './etcd/session.ts';
import type { Entry, Store, Transaction } from './store.ts';

/** The longest that any call takes, with all its attempts. */
const CALL_MS = 1500;
const WATCH_AGAIN_MS = 250;

/** etcd has understood the request and refused it, and any other member would too. */
const REFUSALS: number[] = [Code.NOT_FOUND, Code.PERMISSION_DENIED, Code.INVALID_ARGUMENT, Code.OUT_OF_RANGE];
/** The request was turned away unread, and a new login would let it in. */
const STALE_LOGIN = /invalid auth token|revision (of auth store|in header) is old|user name is empty/;

/** Connects at the first call. Throws a StartupError if the certificate files cannot be used. */
export function connectEtcd(urls: readonly string[], settings: EtcdSettings): Store {
  if (urls.some((url) => url.startsWith('https:'))) readEtcdFiles(settings);
  return new Etcd(urls, settings);
}

/** Keeps to one member for as long as that answers, and then goes on to the next. */
class Etcd implements Store {
  private session: Session | undefined;
  private nextMember = 0;
  private isClosed = false;

  constructor(
    private readonly urls: readonly string[],
    private readonly settings: EtcdSettings,
  ) {}

  async list(prefix: string): Promise<Map<string, Entry>> {
    const { entries } = await this.call(RANGE, rangeOf(prefix));
    return new Map(entries.map(({ key, ...entry }) => [key, entry]));
  }

  async commit({ expect, put }: Transaction): Promise<string | undefined> {
    const { succeeded, header } = await this.call(TXN, {
      comparisons: Object.entries(expect).map(([key, revision]) => ({ target: MOD_REVISION, key, revision })),
      operations: put.map((entry) => ({ put: entry })),
    });
    return succeeded ? header.revision : undefined;
  }

  async grant(ttlSeconds: number): Promise<string> {
    return (await this.call(GRANT, { ttl: ttlSeconds })).id;
  }

  async renew(lease: string): Promise<boolean> {
    return Number((await this.call(KEEP_ALIVE, { id: lease })).ttl) > 0;
  }

  async revoke(lease: string): Promise<void> {
    await this.call(REVOKE, { id: lease }).catch((error: Error) => {
      if (!(error.cause instanceof StatusError && error.cause.code === Code.NOT_FOUND)) throw error;
    });
  }

  /** `changed` is also called whenever the watch begins, for what has happened while there was none. */
  watch(prefix: string, changed: () => void): void {
    void this.watchOnce(prefix, changed)
      .catch(() => {})
      .then(() => this.isClosed || setTimeout(() => this.watch(prefix, changed), WATCH_AGAIN_MS).unref());
  }

  close(): void {
    this.isClosed = true;
    this.drop(this.session);
  }

  private async watchOnce(prefix: string, changed: () => void): Promise<void> {
    // A watch is refused alike for a stale login and for much else. A read finds a member and mends the login.
    await this.list(prefix);
    for await (const { canceled } of this.session?.follow(WATCH, { create: rangeOf(prefix) }) ?? []) {
      if (canceled || this.isClosed) return;
      // Outside this promise, whose failures are taken for etcd's.
      queueMicrotask(changed);
    }
  }

  /** A transaction that may have arrived is never sent again. Every other request is harmless to repeat. */
  private async call<Request, Response>(method: Method<Request, Response>, request: Request): Promise<Response> {
    const endMs = performance.now() + CALL_MS;
    const isRepeatable = (method as unknown) !== TXN;
    for (let attempt = 0; ; attempt++) {
      if (this.isClosed) throw new Error('etcd: the client is closed');
      // A silent member must leave time to ask another.
      const patienceMs = attempt === 0 && this.urls.length > 1 ? endMs - CALL_MS / 2 : endMs;
      if (this.session?.isEnded) this.drop(this.session);
      this.session ??= new Session(this.urls[this.nextMember++ % this.urls.length], this.settings, patienceMs);
      const { session } = this;
      let isSent = false;
      try {
        await session.opened;
        isSent = true;
        return await session.call(method, request, isRepeatable ? patienceMs : endMs);
      } catch (error) {
        const { message: details } = ((error as Error).cause ?? error) as Error;
        const isStale = STALE_LOGIN.test(details);
        const isRefused = !isStale && error instanceof StatusError && REFUSALS.includes(error.code);
        if (!isRefused || !isSent) this.drop(session);
        const isInDoubt = isSent && !isRepeatable && !isStale;
        if (isRefused || isInDoubt || attempt >= this.urls.length || performance.now() >= endMs) {
          throw new Error(`etcd at ${session.url}: ${details}`, { cause: error });
        }
      }
    }
  }

  private drop(session: Session | undefined): void {
    if (session !== this.session) return;
    session?.close();
    this.session = undefined;
  }
}
