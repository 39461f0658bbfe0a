import type { Log } from '../transport/context.ts';
import type { Entry, Store, Transaction } from './store.ts';

/** etcd did not answer. Whatever needed it is tried again in a later round. */
export class StoreError extends Error {}

export function ignoreOutage(error: unknown): false {
  if (error instanceof StoreError) return false;
  throw error;
}

/** Tells etcd's outages from every other error, and logs when they begin and end. */
export class WatchedStore implements Store {
  /** Why the latest call failed, if it did. */
  problem: string | undefined;

  constructor(
    private readonly store: Store,
    private readonly log: Log,
  ) {}

  list(prefix: string): Promise<Map<string, Entry>> {
    return this.watching(this.store.list(prefix));
  }

  commit(transaction: Transaction): Promise<string | undefined> {
    return this.watching(this.store.commit(transaction));
  }

  grant(ttlSeconds: number): Promise<string> {
    return this.watching(this.store.grant(ttlSeconds));
  }

  renew(lease: string): Promise<boolean> {
    return this.watching(this.store.renew(lease));
  }

  revoke(lease: string): Promise<void> {
    return this.watching(this.store.revoke(lease));
  }

  watch(prefix: string, changed: () => void): void {
    this.store.watch(prefix, changed);
  }

  close(): void {
    this.store.close();
  }

  private async watching<T>(call: Promise<T>): Promise<T> {
    try {
      const result = await call;
      if (this.problem !== undefined) this.log('info', {}, 'etcd answers again');
      this.problem = undefined;
      return result;
    } catch (error) {
      const { message } = error as Error;
      if (this.problem === undefined) this.log('warn', { reason: message }, 'etcd does not answer');
      this.problem = message;
      throw new StoreError(message);
    }
  }
}
