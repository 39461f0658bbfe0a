import type { Store } from '../cluster/store.ts';
import type { Endpoint } from '../config/settings.ts';
import type { Log } from '../transport/context.ts';

const LEASE_SECONDS = 10;
const ROUND_MS = 2000;

export interface DiscoveryOptions {
  /** The network's. */
  readonly name: string;
  readonly broker: string;
  /** Where the others are to dial this broker, if it listens. */
  readonly address: Endpoint | undefined;
}

interface Registration extends Endpoint {
  readonly broker: string;
}

/**
 * Keeps this broker's address in etcd under a lease, and reports those of the others. While etcd is away the last
 * report stands, so links neither close nor stop being redialled.
 */
export class Discovery {
  private readonly prefix: string;
  private lease: string | undefined;
  private timer: NodeJS.Timeout | undefined;
  private round: Promise<void> | undefined;
  private isDue = false;
  private isFailing = false;
  private isStopped = false;

  /** It closes the store when it stops. */
  constructor(
    private readonly store: Store,
    private readonly options: DiscoveryOptions,
    private readonly log: Log,
    private readonly found: (addresses: Endpoint[]) => void,
  ) {
    this.prefix = `/leveret/networks/${encodeURIComponent(options.name)}/`;
  }

  start(): void {
    this.store.watch(this.prefix, this.look);
    this.timer = setInterval(this.look, ROUND_MS);
    this.look();
  }

  /** Does not wait for an etcd that is failing: the lease then runs out by itself. */
  async stop(): Promise<void> {
    this.isStopped = true;
    clearInterval(this.timer);
    if (this.lease !== undefined && !this.isFailing) await this.store.revoke(this.lease).catch(() => {});
    this.store.close();
  }

  private readonly look = (): void => {
    this.isDue = true;
    this.round ??= this.lookWhileDue();
  };

  private async lookWhileDue(): Promise<void> {
    do {
      this.isDue = false;
      await this.lookOnce().then(
        () => this.note(undefined),
        (error: Error) => this.note(error),
      );
    } while (this.isDue && !this.isStopped && !this.isFailing);
    this.round = undefined;
  }

  private async lookOnce(): Promise<void> {
    const { store } = this;
    const { broker, address } = this.options;
    if (this.isStopped) return;
    const entries = await store.list(this.prefix);
    const others = [...entries.values()].flatMap(({ value }) => parse(value)).filter((each) => each.broker !== broker);
    if (this.isStopped) return;
    this.found(others.map(({ host, port }) => ({ host, port })));
    if (address === undefined) return;
    if (this.lease === undefined || !(await store.renew(this.lease))) this.lease = await store.grant(LEASE_SECONDS);
    // The address is part of the key, so that a cluster's deposed leader cannot overwrite its successor's entry.
    const key = `${this.prefix}${encodeURIComponent(broker)}/${address.host}:${address.port}`;
    if (entries.get(key)?.lease === this.lease || this.isStopped) return;
    await store.commit({
      expect: {},
      put: [{ key, value: JSON.stringify({ broker, ...address }), lease: this.lease }],
    });
  }

  private note(error: Error | undefined): void {
    if (this.isStopped || this.isFailing === (error !== undefined)) return;
    this.isFailing = error !== undefined;
    if (error === undefined) this.log('info', {}, 'discovery works again');
    else this.log('warn', { reason: error.message }, 'discovery cannot use etcd; the brokers found so far stay linked');
  }
}

/** Nothing, for an entry that no broker wrote. */
function parse(value: string): Registration[] {
  try {
    const { broker, host, port } = JSON.parse(value);
    return typeof host === 'string' && Number.isInteger(port) && port > 0 && port < 65536
      ? [{ broker, host, port }]
      : [];
  } catch {
    return [];
  }
}
