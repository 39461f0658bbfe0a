import { AmqpError } from '../codec/errors.ts';
import { PrefetchWindow } from '../queue/wire/prefetch-window.ts';
import { Outcome, type ToPartition, Wait } from '../queue/wire/to-partition.ts';
import type { WorkerContext } from '../transport/context.ts';
import type { Delivered } from './subscription.ts';
import { Unacked } from './unacked.ts';

/** Over half an hour of steady deliveries. Beyond it stamps are merged, which makes a delivery seem younger. */
const MAX_STAMPS = 8192;

/** Numbers a channel's deliveries, and tells their queues what becomes of them. */
export class Deliveries {
  readonly unacked = new Unacked<Delivered>();
  /** The limit that all the channel's consumers share, once the client has asked for one. */
  window: PrefetchWindow | undefined;
  ackedCount = 0;
  private nextTag = 1;
  private outcome: Outcome = Outcome.ACKED;
  /** The partitions that have been told of a settlement since the last `flush`. */
  private readonly unflushed: ToPartition[] = [];
  /** Every tag below `belowTag` was delivered by `timeMs`. Oldest first. */
  private stamps: { readonly belowTag: number; readonly timeMs: number }[] = [];

  /** `windowOpened` is called when places in the window have been given back. */
  constructor(
    private readonly worker: WorkerContext,
    private readonly windowOpened: () => void,
  ) {}

  get count(): number {
    return this.nextTag - 1;
  }

  /** Returns the first tag. Without a holder the deliveries need no acknowledgement. */
  add(seq: number, count: number, holder: Delivered | undefined): number {
    const firstTag = this.nextTag;
    this.nextTag += count;
    if (holder !== undefined) this.unacked.add(firstTag, seq, count, holder);
    return firstTag;
  }

  /** Without `multiple`, it is for `count` deliveries from that tag on. */
  settle(tag: number, multiple: boolean, outcome: Outcome, count = 1): void {
    this.outcome = outcome;
    const { size } = this.unacked;
    if (multiple) this.unacked.takeThrough(tag, this.report);
    else this.unacked.take(tag, count, this.report);
    if (outcome === Outcome.ACKED) this.ackedCount += size - this.unacked.size;
    this.worker.switchboard.requestTurn();
    if (this.window !== undefined) this.windowOpened();
  }

  /** Call while no delivery is on its way, so that all are counted. */
  startWindow(): PrefetchWindow {
    const window = new PrefetchWindow();
    this.unacked.forEach((_, holder) => {
      if (holder.isConsumer) window.add(1);
    });
    this.window = window;
    return window;
  }

  /** Resolves once every settlement so far has taken effect and is on disk. */
  flush(wait: Wait = Wait.LOG): Promise<void> {
    return this.worker.switchboard.flush(this.unflushed.splice(0), wait);
  }

  /** Called regularly, so that no delivery needs a time of its own. */
  stamp(nowMs: number): void {
    const { unacked, stamps } = this;
    unacked.shrink();
    while (stamps.length > 0 && (unacked.size === 0 || stamps[0].belowTag <= unacked.oldestTag)) stamps.shift();
    if (unacked.size === 0 || stamps.at(-1)?.belowTag === this.nextTag) return;
    if (stamps.length >= MAX_STAMPS) this.stamps = stamps.filter((_, index) => index % 2 === 0);
    this.stamps.push({ belowTag: this.nextTag, timeMs: nowMs });
  }

  /** A time by which an unacked delivery had been made, unless it is newer than the latest stamp. */
  timeOf(tag: number): number | undefined {
    return this.stamps.find((stamp) => tag < stamp.belowTag)?.timeMs;
  }

  /** Follows `stamp`. Throws if the oldest delivery has gone unacknowledged for too long. */
  checkTimeout(channel: number, nowMs: number): void {
    const { unacked, stamps } = this;
    const timeoutMs = unacked.oldestHolder?.queue.options.consumerTimeoutMs ?? this.worker.settings.consumerTimeoutMs;
    if (unacked.size === 0 || timeoutMs === 0 || nowMs - stamps[0].timeMs < timeoutMs) return;
    throw new AmqpError(
      'PRECONDITION_FAILED',
      `delivery acknowledgement on channel ${channel} timed out. Timeout value used: ${timeoutMs} ms. Set it with consumer_timeout, or x-consumer-timeout on the queue`,
    );
  }

  private readonly report = (holder: Delivered, seq: number, count: number): void => {
    holder.port.settle(holder, seq, count, this.outcome);
    if (!this.unflushed.includes(holder.port)) this.unflushed.push(holder.port);
    if (holder.isConsumer) this.window?.add(-count);
  };
}
