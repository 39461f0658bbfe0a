import type { Address, Terms } from '../../codec/parcel.ts';
import type { QueueSettings } from '../../config/queue-settings.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { Outlet } from '../consumer.ts';
import type { Queue } from '../queue.ts';
import type { Source } from './bundle.ts';
import { Lent, lends } from './lent.ts';
import type { Note, Offer } from './note.ts';
import { Consignment, type Shipper } from './shipper.ts';
import { type Exit, StandIn } from './stand-in.ts';

const PRIORITY_PER_HOP = 5;

/**
 * Sends a queue's messages to its namesake on one other broker, as far as that has offered room. Unless it is only lent,
 * a message leaves the queue in the batch that logs its parcel.
 */
export class Taker implements Outlet, Source {
  readonly consumer: StandIn;
  readonly isWhole = false;
  offer: Offer | undefined;
  private readonly consignment: Consignment;
  private readonly lent: Lent;
  /** The messages that are in no parcel yet, and how many of them have had their terms. */
  private readonly seqs: number[] = [];
  private askedCount = 0;
  private packedCount = 0;

  constructor(
    private readonly queue: Queue,
    exit: Exit,
    shipper: Shipper,
    address: Address,
    private readonly from: string,
  ) {
    this.consignment = new Consignment(shipper, [address], this);
    this.consumer = new StandIn(queue, this, exit);
    this.lent = new Lent(queue);
  }

  /** A loan that a broker on the way lost would never be settled. */
  get needsLog(): boolean {
    return lends(this.queue);
  }

  hear(note: Note): void {
    const { consumer } = this;
    const { offer } = note;
    this.lent.hear(note);
    if (offer.session === this.offer?.session) consumer.creditBytes += offer.limitBytes - this.offer.limitBytes;
    else Object.assign(consumer, { unacked: 0, creditBytes: offer.limitBytes });
    consumer.limit = offer.limit;
    this.offer = offer;
  }

  /** Takes its place in the queue's rota. `hops` is Infinity if nothing may be sent. */
  lineUp(hops: number, settings: QueueSettings): void {
    const { consumer, offer, queue } = this;
    consumer.isPaused = offer === undefined || hops === Infinity;
    if (consumer.isPaused || offer?.consumerCount === 0) consumer.leave();
    if (offer === undefined || !consumer.hasCredit) return;
    const wasInLine = consumer.isInLine;
    consumer.turns = settings.hasConduitSubscriptions ? 1 : Math.max(1, offer.takerCount);
    consumer.join(offer.priority - (settings.decreasesNetworkPriority ? hops * PRIORITY_PER_HOP : 0));
    if (!consumer.hasRoom) return;
    if (queue.readyCount > 0 && !wasInLine) queue.host.schedule(queue);
    queue.rota.offer(consumer);
  }

  /** The other queue has gone, and with it the copies of what it had borrowed. */
  close(): void {
    this.consumer.leave();
    this.lent.recall();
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
    return lends(this.queue) ? { ...terms, loan: this.lent.add(this.seqs.slice(first, first + count)) } : terms;
  }

  packed(count: number): void {
    const end = this.packedCount + count;
    if (!lends(this.queue)) this.finish(this.packedCount, end);
    this.packedCount = end;
    if (end === this.seqs.length) this.seqs.length = this.askedCount = this.packedCount = 0;
  }

  /** Settles a stretch of `seqs` in runs. */
  private finish(start: number, end: number): void {
    const { seqs } = this;
    for (let next = start + 1; start < end; next++) {
      if (next < end && seqs[next] === seqs[next - 1] + 1) continue;
      this.queue.finish(seqs[start], next - start);
      start = next;
    }
  }
}
