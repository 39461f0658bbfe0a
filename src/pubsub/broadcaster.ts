import type { Arena } from '../shared-memory/arena.ts';
import { Total } from '../shared-memory/counters.ts';
import { copy, type Region } from '../shared-memory/region.ts';
import { bucketOf } from './board.ts';
import type { Hub } from './hub.ts';
import { Aim } from './network/outbound.ts';
import type { Relay } from './network/relay.ts';
import { Stretch, type ToHub } from './records.ts';

/** What a message costs the workers beyond its bytes. */
const MESSAGE_COST = 64;
const CREDIT = 2 * 1024 * 1024;

/** Only what clients publish here is counted as published, and sent to other brokers. */
export type Source = 'clients' | 'events' | 'broker';

/** Messages that are answered together. */
export class Batch {
  readonly id: number;
  /** The receivers of each message. */
  readonly counts: number[] = [];
  cost = 0;
  /** Records that have not been answered, and whatever else it waits for. Being open counts as one. */
  waitCount = 1;

  constructor(
    private readonly broadcaster: Broadcaster,
    hub: Hub,
  ) {
    this.id = hub.batches.add(this);
  }

  release(): void {
    if (--this.waitCount === 0) this.broadcaster.finishBatches();
  }
}

/**
 * One publisher's way to the subscribers on all workers. A message is done, and its count known, only when every worker
 * that may want it has queued it for its sockets. So whatever is published after that arrives after it.
 */
export class Broadcaster {
  private open: Batch | undefined;
  private readonly batches: Batch[] = [];
  private usedCredit = 0;
  private readonly arena: Arena;
  private readonly name = new Stretch();
  private isShard = false;
  private isNamed = false;
  private readonly targets: ToHub[] = [];
  private targetCount = 0;
  private readonly relay: Relay | undefined;
  private readonly remote = new Aim(this.name);

  /** `done` gets the batches in order. */
  constructor(
    private readonly hub: Hub,
    private readonly source: Source,
    private readonly done: (batch: Batch) => void,
  ) {
    this.arena = hub.arena;
    this.relay = source === 'clients' ? hub.relay : undefined;
  }

  /** The batch that the next message joins. One must follow. */
  get batch(): Batch {
    return this.open ?? this.openBatch();
  }

  get isIdle(): boolean {
    return this.batches.length === 0;
  }

  get isSpent(): boolean {
    return this.usedCredit >= CREDIT;
  }

  /** Sets the channel of the messages that follow, until the next `seal` or turn. */
  aim(region: Region, start: number, end: number, isShard: boolean): void {
    const { board, ports } = this.hub;
    const bucket = bucketOf(region.bytes, start, end);
    this.targetCount = 0;
    for (let worker = 0; worker < ports.length; worker++) {
      if (board.mayWant(worker, bucket)) this.targets[this.targetCount++] = ports[worker];
    }
    this.relay?.aim(this.remote, region.bytes, start, end, isShard);
    if (this.targetCount + this.remote.peerCount === 0) return;
    const offset = this.rest(region, start, end);
    this.name.set(this.arena.allocated, offset, end - start);
    this.isShard = isShard;
    this.isNamed = false;
  }

  send(region: Region, start: number, end: number): Batch {
    const { batch, arena, remote } = this;
    const index = batch.counts.push(0) - 1;
    const cost = MESSAGE_COST + (this.targetCount + remote.peerCount > 0 ? this.name.sizeBytes + end - start : 0);
    batch.cost += cost;
    this.usedCredit += cost;
    if (remote.peerCount > 0) this.sendToBrokers(batch, region, start, end);
    if (this.targetCount === 0) return batch;
    const offset = this.rest(region, start, end);
    for (let i = 0; i < this.targetCount; i++) {
      const port = this.targets[i];
      const isNewRecord = port.continueBatch(batch);
      if (isNewRecord) batch.waitCount++;
      if (isNewRecord || !this.isNamed) port.channel(this.name, this.isShard, index);
      port.payload(arena.allocated, offset, end - start);
    }
    this.isNamed = true;
    return batch;
  }

  seal(): void {
    const batch = this.open;
    if (batch === undefined) return;
    this.open = undefined;
    if (this.source === 'clients') this.hub.totals[Total.pubsubPublished] += batch.counts.length;
    if (batch.waitCount > 1) this.hub.requestTurn();
    batch.release();
  }

  finishBatches(): void {
    while (this.batches[0]?.waitCount === 0) {
      const batch = this.batches.shift() as Batch;
      this.hub.batches.remove(batch.id);
      this.usedCredit -= batch.cost;
      this.done(batch);
    }
  }

  private openBatch(): Batch {
    this.open = new Batch(this, this.hub);
    this.batches.push(this.open);
    return this.open;
  }

  private sendToBrokers(batch: Batch, region: Region, start: number, end: number): void {
    this.relay?.outbound.send(this.remote, batch, region, start, end);
    this.hub.totals[Total.pubsubToBrokers] += this.remote.peerCount;
  }

  /**
   * Returns the offset of the bytes in `arena.allocated`, copied unless they are in a slab already. Even an empty
   * stretch takes room, so that it lies inside a slab.
   */
  private rest(region: Region, start: number, end: number): number {
    const { arena } = this;
    if (region === arena.region && region === arena.allocated && end > start) return start;
    const offset = arena.allocate(Math.max(1, end - start));
    copy(region, start, end - start, arena.allocated, offset);
    return offset;
  }
}
