import { sizeOf, traitsOf } from '../../codec/message.ts';
import { type Route, SUBSCRIBERS_PARTITION } from '../../routing/route.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { PublishPort, Switchboard, VerdictListener } from './switchboard.ts';
import { legCountOf, MANDATORY, tagOf, ticketOf } from './ticket.ts';
import { Verdict } from './to-connection.ts';
import { Wait } from './to-partition.ts';

/** What a message costs a partition beyond its bytes, so that tiny messages use up credit too. */
const MESSAGE_COST = 128;
const CREDIT = 4 * 1024 * 1024;
/** A publisher that wants no confirms asks for a receipt only this often, to get its credit back. */
const QUIET_BATCH_COST = 256 * 1024;

/** Bounds what has been published but not yet stored. The publishers of one connection share one. */
export class PublishCredit {
  used = 0;
  /** The publishers with messages that no fence covers yet. */
  readonly unsealed = new Set<Publisher>();

  get isSpent(): boolean {
    return this.used >= CREDIT;
  }

  /** Follows a burst of publishes. Credit that no fence covers would never come back. */
  endBurst(): void {
    if (this.unsealed.size === 0) return;
    for (const publisher of this.unsealed) {
      if (publisher.wantsConfirms || this.used >= QUIET_BATCH_COST) publisher.seal();
    }
  }
}

export interface PublishListener {
  /** Every publish up to `tag` is done with. Those in `refused`, which is ascending, were rejected by a queue. */
  confirmed(tag: number, refused: readonly number[]): void;
  /** No queue took a mandatory message, or no consumer an immediate one. It comes before the message's confirm. */
  returned(verdict: Verdict, region: Region, offset: number, tag: number): void;
}

/** The publisher's dealings with one partition. */
interface Line {
  readonly publisherId: number;
  readonly port: PublishPort;
  isTouched: boolean;
  /** What the open batch has for its log. */
  loggedBytes: number;
}

interface Batch {
  readonly lastTag: number;
  readonly cost: number;
  fencesLeft: number;
}

const NONE: readonly number[] = [];

/**
 * Sends routed messages to their partitions and learns their fate. Messages are numbered from 1 and confirmed in
 * order, a batch at a time: a batch is done when each partition that it touched has answered a fence.
 */
export class Publisher implements VerdictListener {
  tag = 0;
  /** Every publish up to this is done with. */
  doneTag = 0;
  /** How many messages had no queue: those that were dropped, and those that went back. */
  droppedCount = 0;
  returnedCount = 0;
  private readonly id: number;
  private readonly lines: Line[] = [];
  private readonly touched: Line[] = [];
  private readonly batches: Batch[] = [];
  private sealedTag = 0;
  private openCost = 0;
  private refused: Set<number> | undefined;
  /** For each message that some but not all of its partitions have missed, how many have. */
  private misses: Map<number, { readonly count: number; readonly verdict: Verdict }> | undefined;
  private readonly idleWaiters: (() => void)[] = [];

  constructor(
    private readonly switchboard: Switchboard,
    private readonly credit: PublishCredit,
    private readonly listener: PublishListener,
    /** Whether someone waits for each `confirmed`. */
    public wantsConfirms: boolean,
  ) {
    this.id = switchboard.publishers.add(this);
  }

  /** `flags` are the ticket's. The message is at rest, unless it has no route and no flags. */
  publish(route: Route, flags: number, region: Region, offset: number): void {
    const { legs } = route;
    if (this.tag++ === this.sealedTag) this.credit.unsealed.add(this);
    if (legs.length === 0) {
      // Credit also bounds the tags in flight, of which a ticket holds only the low bits.
      this.openCost += MESSAGE_COST;
      this.credit.used += MESSAGE_COST;
      if (flags === 0) this.droppedCount++;
      else this.giveBack(flags & MANDATORY ? Verdict.NO_QUEUE : Verdict.NO_CONSUMER, region, offset, this.tag);
      return;
    }
    const ticket = ticketOf(this.tag, legs.length, flags);
    const traits = traitsOf(region, offset);
    const cost = sizeOf(region, offset) + MESSAGE_COST;
    for (let i = 0; i < legs.length; i++) {
      const { partition, target, loggedTraits } = legs[i];
      const line = this.lines[partition] ?? this.addLine(partition);
      if (!line.isTouched) this.touched.push(line);
      line.isTouched = true;
      if (loggedTraits === -1 || (traits & loggedTraits) !== 0) line.loggedBytes += cost;
      line.port.publish(line, target, ticket, region, offset);
    }
    this.openCost += cost;
    this.credit.used += cost;
  }

  seal(): void {
    if (this.tag === this.sealedTag) return;
    const batch: Batch = { lastTag: this.tag, cost: this.openCost, fencesLeft: this.touched.length };
    this.batches.push(batch);
    this.sealedTag = this.tag;
    this.openCost = 0;
    this.credit.unsealed.delete(this);
    const { space } = this.switchboard;
    for (const line of this.touched) {
      const { loggedBytes } = line;
      if (loggedBytes > 0) space.promise(loggedBytes);
      this.switchboard.fence(line.port, loggedBytes > 0 ? Wait.LOG : Wait.EFFECT, () => {
        if (loggedBytes > 0) space.fulfil(loggedBytes);
        if (--batch.fencesLeft === 0) this.finishBatches();
      });
      line.isTouched = false;
      line.loggedBytes = 0;
    }
    this.touched.length = 0;
    if (batch.fencesLeft === 0) this.finishBatches();
  }

  /** Resolves once every message so far is confirmed. */
  async drain(): Promise<void> {
    this.seal();
    if (this.batches.length > 0) await new Promise<void>((resolve) => this.idleWaiters.push(resolve));
  }

  async close(): Promise<void> {
    await this.drain();
    this.switchboard.publishers.remove(this.id);
  }

  verdict(ticket: number, verdict: Verdict, region: Region, offset: number): void {
    const tag = tagOf(ticket, this.tag);
    if (verdict === Verdict.REFUSED) {
      this.refused ??= new Set();
      this.refused.add(tag);
      return;
    }
    this.misses ??= new Map();
    const earlier = this.misses.get(tag);
    const miss = { count: (earlier?.count ?? 0) + 1, verdict: Math.max(verdict, earlier?.verdict ?? 0) as Verdict };
    if (miss.count < legCountOf(ticket)) this.misses.set(tag, miss);
    else this.giveBack(miss.verdict, region, offset, tag);
  }

  private giveBack(verdict: Verdict, region: Region, offset: number, tag: number): void {
    this.returnedCount++;
    this.listener.returned(verdict, region, offset, tag);
  }

  private addLine(partition: number): Line {
    const line = {
      publisherId: this.id,
      port: partition === SUBSCRIBERS_PARTITION ? this.switchboard.toSubscribers : this.switchboard.ports[partition],
      isTouched: false,
      loggedBytes: 0,
    };
    this.lines[partition] = line;
    return line;
  }

  private finishBatches(): void {
    let tag = 0;
    while (this.batches[0]?.fencesLeft === 0) {
      const batch = this.batches.shift() as Batch;
      tag = batch.lastTag;
      this.credit.used -= batch.cost;
    }
    if (tag === 0) return;
    this.doneTag = tag;
    if (this.misses !== undefined)
      for (const missed of this.misses.keys()) if (missed <= tag) this.misses.delete(missed);
    this.listener.confirmed(tag, this.takeRefused(tag));
    if (this.batches.length === 0 && this.idleWaiters.length > 0)
      for (const resume of this.idleWaiters.splice(0)) resume();
  }

  private takeRefused(throughTag: number): readonly number[] {
    if (this.refused === undefined || this.refused.size === 0) return NONE;
    const tags = [...this.refused].filter((tag) => tag <= throughTag).sort((a, b) => a - b);
    for (const tag of tags) this.refused.delete(tag);
    return tags;
  }
}
