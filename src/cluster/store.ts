export interface Entry {
  readonly value: string;
  /** Changes with every write of the key. */
  readonly revision: string;
  /** '0' if it has none. */
  readonly lease: string;
}

/** The revision of a key that does not exist. */
export const ABSENT = '0';

export interface Transaction {
  /** The revisions that these keys must have. */
  readonly expect: Readonly<Record<string, string>>;
  readonly put: readonly { readonly key: string; readonly value: string; readonly lease?: string }[];
}

/**
 * All that Leveret asks of etcd. Reads are linearizable. A call that gets no answer in time rejects, and may or may
 * not have taken effect.
 */
export interface Store {
  list(prefix: string): Promise<Map<string, Entry>>;
  /** Resolves to the revision that the written keys then have, or to undefined if an expectation failed. */
  commit(transaction: Transaction): Promise<string | undefined>;
  grant(ttlSeconds: number): Promise<string>;
  /** False if the lease has expired. */
  renew(lease: string): Promise<boolean>;
  revoke(lease: string): Promise<void>;
  /** A hint to look again soon. It survives outages, but may miss changes during one. */
  watch(prefix: string, changed: () => void): void;
  close(): void;
}
