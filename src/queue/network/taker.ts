import type { Address, Terms } from '../../codec/parcel.ts';
import type { QueueSettings } from '../../config/queue-settings.ts';
import { InRow } from '../../shared-memory/counters.ts';
import type { Region } from '../../shared-memory/region.ts';
import { Consumer, type Outlet } from '../consumer.ts';
import type { Queue } from '../queue.ts';
import { NO_SLOT } from '../wire/to-partition.ts';
import { type Note, newToken, type Offer } from './note.ts';
import { Consignment, type Shipper, type Source } from './shipper.ts';

const PRIORITY_PER_HOP = 5;
const REQUEST = {
  slot: NO_SLOT,
  noAck: false,
  exclusive: false,
  priority: 0,
  prefetch: 0,
  isPaused: false,
  creditBytes: 0,
};

interface Gate {
  /** Whether messages may leave the broker now. */
  readonly isOpen: boolean;
}

/** Another broker's consumers, as one. Its `unacked` counts all that it has been sent in the offer's session. */
class StandIn extends Consumer {
  limit = 0;

  constructor(
    queue: Queue,
    to: Outlet,
    private readonly gate: Gate,
  ) {
    super(queue, to, [], REQUEST, 0);
  }

  get hasCredit(): boolean {
    return this.creditBytes > 0 && this.room > 0 && !this.isPaused;
  }

  override get hasRoom(): boolean {
    return this.hasCredit && !this.isBenched && this.gate.isOpen;
  }

  override get room(): number {
    return this.limit - this.unacked;
  }
}

/**
 * Sends a queue's messages to its namesake on one other broker, as far as that has offered room. A message leaves the
 * queue in the batch that logs its parcel. A queue with groups only lends: its messages keep their places until the
 * other broker's consumer has settled them, so a group has one owner and comes back in order.
 */
export class Taker implements Outlet, Source {
  readonly consumer: StandIn;
  readonly isWhole = false;
  offer: Offer | undefined;
  private readonly consignment: Consignment;
  /** The messages that are in no parcel yet, and how many of them have had their terms. */
  private readonly seqs: number[] = [];
  private askedCount = 0;
  private packedCount = 0;
  private readonly loans = new Set<number>();
  /** Ours as a lender, and the other queue's as a borrower. A loan holds only between the two that it names. */
  private readonly life = newToken();
  private borrowerLife = 0;

  constructor(
    private readonly queue: Queue,
    gate: Gate,
    shipper: Shipper,
    address: Address,
    private readonly from: string,
  ) {
    this.consignment = new Consignment(shipper, [address], this);
    this.consumer = new StandIn(queue, this, gate);
    queue.rota.join(this.consumer);
  }

  /** It lends then, and a loan that a broker on the way lost would never be settled. */
  get needsLog(): boolean {
    return this.queue.groups !== undefined;
  }

  hear({ offer, life, settled }: Note): void {
    const { consumer, queue } = this;
    if (settled?.[0] === this.life) for (const seq of settled[1]) if (this.endLoan(seq)) queue.finish(seq, 1);
    if (life !== this.borrowerLife) this.recall();
    this.borrowerLife = life;
    if (offer.session === this.offer?.session) consumer.creditBytes += offer.limitBytes - this.offer.limitBytes;
    else Object.assign(consumer, { unacked: 0, creditBytes: offer.limitBytes });
    consumer.limit = offer.limit;
    this.offer = offer;
  }

  /** Takes its place in the queue's rota. `hops` is Infinity if nothing may be sent. */
  lineUp(hops: number, settings: QueueSettings): void {
    const { consumer, offer } = this;
    const { rota } = this.queue;
    consumer.isPaused = offer === undefined || hops === Infinity;
    if (offer === undefined || !consumer.hasCredit) return;
    const priority = offer.priority - (settings.decreasesNetworkPriority ? hops * PRIORITY_PER_HOP : 0);
    consumer.turns = settings.hasConduitSubscriptions ? 1 : Math.max(1, offer.takerCount);
    if (priority !== consumer.priority) {
      rota.leave(consumer);
      Object.assign(consumer, { priority, isBenched: false });
      rota.join(consumer);
    }
    if (!consumer.hasRoom) return;
    if (!consumer.isInLine && this.queue.readyCount > 0) this.queue.host.schedule(this.queue);
    rota.offer(consumer);
  }

  /** The other queue has gone, and with it the copies of what it had borrowed. */
  close(): void {
    this.queue.rota.leave(this.consumer);
    this.recall();
  }

  deliver(_slot: number, seq: number, isRedelivered: boolean, region: Region, offset: number): void {
    this.seqs.push(seq);
    this.consignment.send(region, offset, isRedelivered);
  }

  deliverRun(slot: number, seq: number, isRedelivered: boolean, offsets: Int32Array, start: number, end: number): void {
    const { region } = this.queue.host.arena;
    for (let i = start; i < end; i++) this.deliver(slot, seq + i - start, isRedelivered, region, offsets[i]);
  }

  notice(): void {
    throw new Error('a stand-in has no channel');
  }

  terms(count: number): Terms {
    const terms = { from: this.from, session: (this.offer as Offer).session };
    const first = this.askedCount;
    this.askedCount += count;
    return this.needsLog
      ? { ...terms, loan: [this.life, this.borrowerLife, this.seqs.slice(first, first + count)] }
      : terms;
  }

  packed(count: number): void {
    const { seqs } = this;
    const end = this.packedCount + count;
    if (this.needsLog) this.queue.row.adjust(InRow.unacked, count);
    for (let start = this.packedCount, next = start + 1; start < end; next++) {
      if (this.needsLog) this.loans.add(seqs[start++]);
      else if (next === end || seqs[next] !== seqs[next - 1] + 1) {
        this.queue.finish(seqs[start], next - start);
        start = next;
      }
    }
    this.packedCount = end;
    if (end === seqs.length) seqs.length = this.askedCount = this.packedCount = 0;
  }

  private recall(): void {
    const { queue } = this;
    for (const seq of [...this.loans].sort((a, b) => a - b)) {
      this.endLoan(seq);
      if (queue.whenGone === undefined) queue.restore(seq, 1);
      else queue.finish(seq, 1);
    }
  }

  private endLoan(seq: number): boolean {
    const wasLent = this.loans.delete(seq);
    if (wasLent) this.queue.row.adjust(InRow.unacked, -1);
    return wasLent;
  }
}
