import { inLanes } from '../lanes.ts';
import type { Endpoint } from '../wire/endpoint.ts';
import type { Link, LinkListener } from '../wire/link.ts';
import { Pump } from './pump.ts';
import type { Traffic } from './traffic.ts';

/** Below the smallest usual listen backlog, past which a connection waits a second for its retry. */
export const LANES = 64;

/** One run's publishers and consumers. The first failure on any connection ends them all. */
export abstract class Clients implements LinkListener {
  readonly pump: Pump;
  failure: Error | undefined;
  protected readonly traffic: Traffic;
  protected readonly endpoint: Endpoint;
  /** Where publishers connect. */
  protected readonly upstream: Endpoint;
  protected readonly timeoutMs: number;
  private readonly links: Link[] = [];

  constructor(traffic: Traffic, endpoint: Endpoint, timeoutMs: number, upstream: Endpoint = endpoint) {
    this.traffic = traffic;
    this.endpoint = endpoint;
    this.upstream = upstream;
    this.timeoutMs = timeoutMs;
    this.pump = new Pump(traffic);
  }

  abstract connect(): Promise<void>;
  abstract startConsumers(): Promise<void>;

  async close(): Promise<void> {
    await inLanes(this.links.length, LANES, (index) => this.links[index].close());
  }

  destroy(reason?: Error): void {
    this.pump.stop();
    for (const link of this.links) link.destroy(reason);
  }

  afterRead(): void {
    this.pump.wake();
  }

  onFailure(error: Error): void {
    this.failure ??= error;
    this.destroy(error);
  }

  /** Hangs up without a goodbye, which would have to wait behind all that the link has not read. */
  protected drop(link: Link): void {
    this.links.splice(this.links.indexOf(link), 1);
    link.destroy();
  }

  protected openLinks<L extends Link>(
    Kind: new (endpoint: Endpoint, timeoutMs: number, listener: LinkListener) => L,
    endpoint: Endpoint,
    count: number,
    prepare: (index: number, link: L) => Promise<void> | void,
  ): Promise<void> {
    return inLanes(count, LANES, async (index) => {
      if (this.failure) throw this.failure;
      const link = new Kind(endpoint, this.timeoutMs, this);
      this.links.push(link);
      await link.open();
      await prepare(index, link);
    });
  }
}
