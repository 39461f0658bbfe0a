import { Total } from '../../shared-memory/counters.ts';
import type { Region } from '../../shared-memory/region.ts';
import { type Batch, Broadcaster } from '../broadcaster.ts';
import type { Hub } from '../hub.ts';
import type { Verdicts } from '../verdicts.ts';
import { type BundleSink, type Piece, readBundle } from './posts.ts';

/** Gives this broker's subscribers the messages from one worker of another, in the order sent or not at all. */
export class Inbound implements BundleSink {
  private readonly broadcaster: Broadcaster;
  private serial = 0;
  /** The bundle of that serial, while pieces of it are missing. */
  private partial: Buffer | undefined;
  private partialBytes = 0;
  private isWanted = false;
  private latest: Batch | undefined;
  private readonly waiters = new Map<Batch, () => void>();

  /** `crossing` says which channels may cross links, and is undefined if all may. */
  constructor(
    readonly boot: number,
    private readonly hub: Hub,
    private readonly crossing: Verdicts | undefined,
  ) {
    this.broadcaster = new Broadcaster(hub, 'broker', (batch) => {
      if (batch === this.latest) this.latest = undefined;
      this.waiters.get(batch)?.();
      this.waiters.delete(batch);
    });
  }

  /** When paths change, posts may be lost or overtaken. */
  take(serial: number, { bundleBytes, offset, bytes }: Piece): void {
    if (serial > this.serial && offset === 0) {
      this.serial = serial;
      this.partialBytes = 0;
      this.partial = bytes.length < bundleBytes ? Buffer.allocUnsafeSlow(bundleBytes) : undefined;
      if (this.partial === undefined) this.deliver(bytes);
    }
    const { partial } = this;
    if (partial === undefined || serial !== this.serial || offset !== this.partialBytes) return;
    this.partialBytes += bytes.copy(partial, offset);
    if (this.partialBytes < partial.length) return;
    this.partial = undefined;
    this.deliver(partial);
  }

  /** Calls back once the subscribers have been given all so far. A later call may take the place of an earlier. */
  whenDelivered(callback: () => void): void {
    if (this.latest === undefined) callback();
    else this.waiters.set(this.latest, callback);
  }

  channel(region: Region, start: number, end: number, isShard: boolean): void {
    this.isWanted = this.crossing?.allows(region.bytes, start, end) ?? true;
    if (this.isWanted) this.broadcaster.aim(region, start, end, isShard);
  }

  payload(region: Region, start: number, end: number): void {
    if (!this.isWanted) return;
    this.latest = this.broadcaster.send(region, start, end);
    this.hub.totals[Total.pubsubFromBrokers]++;
  }

  private deliver(bundle: Buffer): void {
    try {
      readBundle(bundle, this);
    } finally {
      this.broadcaster.seal();
    }
  }
}
