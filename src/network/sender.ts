import { SYSTEM_VHOST } from '../catalog/definitions.ts';
import type { QueueEntry } from '../catalog/entities.ts';
import { type HiddenKind, hiddenName } from '../catalog/network/hidden-queues.ts';
import { sizeOf } from '../codec/message.ts';
import { MiB } from '../config/units.ts';
import type { Receiver, Switchboard } from '../queue/wire/switchboard.ts';
import type { MessageSource } from '../queue/wire/to-connection.ts';
import { type Holder, NO_SLOT, Outcome, type ToPartition } from '../queue/wire/to-partition.ts';
import type { Region } from '../shared-memory/region.ts';
import type { LinkContext } from './context.ts';

/** How much of one queue may be on its way and not yet stored. It is all that bounds a link's parcels at both ends. */
const WINDOW_BYTES = 4 * MiB;

export type SendParcel = (seq: number, isResend: boolean, region: Region, parcel: number) => void;

/** One for each partition that has it. */
export function hiddenQueuesOf({ catalog, docks }: LinkContext, kind: HiddenKind, broker: string): QueueEntry[] {
  const { queues } = catalog.vhost(SYSTEM_VHOST);
  return docks.flatMap((_, partition) => queues.get(hiddenName(kind, partition, broker)) ?? []);
}

/** Consumes one hidden queue. A parcel leaves it only when the other side has stored it. */
export class Sender implements Receiver, Holder {
  readonly port: ToPartition;
  readonly queueHandle: number;
  slot: number;
  /** In the order sent. */
  readonly unconfirmed: { readonly seq: number; readonly sizeBytes: number }[] = [];
  private isStopped = false;

  constructor(
    private readonly switchboard: Switchboard,
    readonly queue: QueueEntry,
    private readonly send: SendParcel,
  ) {
    this.port = switchboard.portOf(queue);
    this.queueHandle = queue.handle;
    this.slot = switchboard.receivers.add(this);
    const terms = { noAck: false, exclusive: false, priority: 0, prefetch: 0, isPaused: false };
    void switchboard.ask(queue, 'consume', { ...terms, slot: this.slot, creditBytes: WINDOW_BYTES });
  }

  deliver(seq: number, count: number, isRedelivered: boolean, source: MessageSource): void {
    for (let i = 0; i < count; i++) {
      const parcel = source.message();
      this.unconfirmed.push({ seq: seq + i, sizeBytes: sizeOf(source.region, parcel) });
      if (!this.isStopped) this.send(seq + i, isRedelivered, source.region, parcel);
    }
  }

  /** Its queue has been stopped by damage, which the broker reports. */
  notice(): void {}

  /** That parcel and all before it. */
  stored(throughSeq: number): void {
    const { unconfirmed, port } = this;
    let creditBytes = 0;
    while (unconfirmed.length > 0 && unconfirmed[0].seq <= throughSeq) {
      const { seq, sizeBytes } = unconfirmed.shift() as (typeof unconfirmed)[number];
      port.settle(this, seq, 1, Outcome.ACKED);
      creditBytes += sizeBytes;
    }
    if (this.slot !== NO_SLOT) port.credit(this.slot, creditBytes);
    this.switchboard.requestTurn();
  }

  /** What is in doubt goes back to the head of the queue, where only this link's next sender gets it. */
  async stop(): Promise<void> {
    const { switchboard } = this;
    this.isStopped = true;
    await switchboard.ask(this.queue, 'cancel', { slot: this.slot });
    switchboard.receivers.remove(this.slot);
    this.slot = NO_SLOT;
    for (const { seq } of this.unconfirmed.splice(0)) this.port.settle(this, seq, 1, Outcome.ABANDONED);
    switchboard.requestTurn();
  }
}
