import { NO_ARGUMENTS } from '../catalog/definitions.ts';
import type { QueueEntry } from '../catalog/entities.ts';
import { KiB } from '../config/units.ts';
import type { Receiver } from '../queue/wire/switchboard.ts';
import { type MessageSource, Notice } from '../queue/wire/to-connection.ts';
import { type Holder, NO_SLOT, type ToPartition } from '../queue/wire/to-partition.ts';
import { Region } from '../shared-memory/region.ts';
import type { WorkerContext } from '../transport/context.ts';
import type { Recipient } from './outbox.ts';

/** Even if no consumer reads, what waits for their sockets stays near this share of the memory budget. */
const SOCKET_SHARE = 0.125;
const MIN_WINDOW_BYTES = 16 * KiB;

function fairWindowBytes({ settings, switchboard }: WorkerContext, messageBytes: number): number {
  const shareBytes = (settings.memoryBudgetBytes * SOCKET_SHARE) / settings.workers / switchboard.receivers.size;
  const courteousBytes = switchboard.courtesy.windowBytes(messageBytes);
  return Math.floor(Math.min(settings.socketCreditBytes, courteousBytes, Math.max(MIN_WINDOW_BYTES, shareBytes)));
}

/** Whom an unacked delivery went to: a consumer, or a `basic.get`. */
export interface Delivered extends Holder {
  readonly queue: QueueEntry;
  readonly isConsumer: boolean;
}

export interface Subscriber {
  deliver(to: Subscription, seq: number, count: number, isRedelivered: boolean, source: MessageSource): void;
  queueDeleted(subscription: Subscription): void;
  starved(subscription: Subscription): void;
}

/** A consumer as its channel sees it. */
export class Subscription implements Receiver, Recipient, Delivered {
  readonly isConsumer = true;
  readonly consumerTag: Region;
  readonly port: ToPartition;
  readonly queueHandle: number;
  /** NO_SLOT once its partition has let go of it. */
  slot: number;
  owedBytes = 0;
  private owedCount = 0;
  /** How much may be on its way to it. */
  windowBytes: number;
  /** For listings. The arguments are an encoded table. */
  isExclusive = false;
  arguments = NO_ARGUMENTS;

  constructor(
    readonly channel: number,
    readonly tag: string,
    readonly queue: QueueEntry,
    readonly noAck: boolean,
    public prefetch: number,
    private readonly subscriber: Subscriber,
    private readonly worker: WorkerContext,
  ) {
    const { switchboard } = worker;
    this.consumerTag = new Region(Buffer.alloc(Buffer.byteLength(tag), tag));
    this.port = switchboard.portOf(queue);
    this.queueHandle = queue.handle;
    this.slot = switchboard.receivers.add(this);
    this.windowBytes = fairWindowBytes(worker, 0);
  }

  deliver(seq: number, count: number, isRedelivered: boolean, source: MessageSource): void {
    this.owedCount += count;
    this.subscriber.deliver(this, seq, count, isRedelivered, source);
  }

  notice(notice: Notice): void {
    if (notice === Notice.STARVED) this.subscriber.starved(this);
    else this.subscriber.queueDeleted(this);
  }

  /** Credit goes back in large amounts, which spares a quiet consumer's queue a wake-up per message. */
  repay(): void {
    if (this.owedBytes * 4 < this.windowBytes || this.slot === NO_SLOT) return;
    const windowBytes = Math.max(
      fairWindowBytes(this.worker, this.owedBytes / Math.max(1, this.owedCount)),
      this.windowBytes - this.owedBytes + 1,
    );
    this.port.credit(this.slot, this.owedBytes + windowBytes - this.windowBytes);
    this.owedBytes = this.owedCount = 0;
    this.windowBytes = windowBytes;
    this.worker.switchboard.requestTurn();
  }

  /** Its partition will not mention it again. Its unacked deliveries can still be settled. */
  retire(): void {
    if (this.slot !== NO_SLOT) this.worker.switchboard.receivers.remove(this.slot);
    this.slot = NO_SLOT;
  }
}
