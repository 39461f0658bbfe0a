import { MiB } from '../../config/units.ts';
import type { Clock, Timer } from '../../queue/clock.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { Batch } from '../broadcaster.ts';
import type { Stretch } from '../records.ts';
import type { HeldPost, Peer } from './peer.ts';
import { BundleWriter, type Piece, PostType } from './posts.ts';

/** What all workers together may have on the way to one broker. */
const WINDOW_BYTES = 16 * MiB;
const PIECE_BYTES = MiB;
/** A receipt is asked for this many times in a window. */
const RECEIPTS_PER_WINDOW = 4;
/** A request or its receipt may be lost when paths change. */
const ASK_AGAIN_MS = 500;

export interface Poster {
  encode(type: PostType, serial: number, piece?: Piece): Buffer;
  post(peers: readonly Peer[], post: Buffer): void;
}

/** The other brokers that want one publisher's current channel. */
export class Aim {
  readonly peers: Peer[] = [];
  peerCount = 0;
  isShard = false;
  /** False until the channel has been written to a bundle. */
  isNamed = false;

  constructor(readonly name: Stretch) {}
}

const areEqual = (a: number[], b: number[]): boolean => a.length === b.length && a.every((value, i) => value === b[i]);

function release(batches: readonly Batch[]): void {
  for (const batch of batches) batch.release();
}

/**
 * Sends one worker's messages to other brokers, a turn's worth at a time. A batch is held until its messages have been
 * posted, and posts wait for receipts, so a slow link slows those who publish across it and no backlog grows.
 */
export class Outbound {
  private readonly bundle = new BundleWriter();
  private readonly windowBytes: number;
  private latestAim: Aim | undefined;
  private addressees: Peer[] = [];
  private serial = 0;
  private readonly blocked = new Set<Peer>();
  private timer: Timer | undefined;
  private isStopped = false;

  constructor(
    private readonly poster: Poster,
    private readonly clock: Clock,
    workerCount: number,
  ) {
    this.windowBytes = WINDOW_BYTES / workerCount;
  }

  send(aim: Aim, batch: Batch, region: Region, start: number, end: number): void {
    const { bundle } = this;
    const from = bundle.at;
    if (aim !== this.latestAim || !aim.isNamed) {
      const { name } = aim;
      bundle.channel(name.region, name.start, name.start + name.sizeBytes, aim.isShard);
      this.latestAim = aim;
      aim.isNamed = true;
    }
    bundle.payload(region, start, end);
    for (let i = 0; i < aim.peerCount; i++) {
      const { ranges, batches } = aim.peers[i];
      if (ranges.length === 0) this.addressees.push(aim.peers[i]);
      if (ranges.length > 0 && ranges[ranges.length - 1] === from) ranges[ranges.length - 1] = bundle.at;
      else ranges.push(from, bundle.at);
      if (batches.length > 0 && batches[batches.length - 1] === batch) continue;
      batch.waitCount++;
      batches.push(batch);
    }
  }

  /** Brokers that get the same messages share their posts, which then cross each link once. */
  seal(): void {
    const { addressees, bundle } = this;
    if (addressees.length === 0) return;
    for (const { ranges } of addressees) {
      if (ranges.length === 0) continue;
      const group = addressees.filter((peer) => areEqual(peer.ranges, ranges));
      for (const peer of group) peer.ranges = [];
      for (const post of this.cut(bundle.extract(ranges))) this.offer(group, post);
    }
    bundle.clear();
    this.latestAim = undefined;
    this.addressees = [];
    // Last, since a publisher that is let go on may send again at once.
    release(addressees.flatMap((peer) => this.takeSent(peer)));
  }

  receipt(peer: Peer, sentBytes: number): void {
    peer.receiptedBytes = Math.max(peer.receiptedBytes, sentBytes);
    while (peer.held.length > 0 && this.hasRoom(peer)) {
      const { post, batches } = peer.held.shift() as HeldPost;
      this.post([peer], post);
      release(batches);
    }
    if (peer.held.length === 0) this.blocked.delete(peer);
  }

  /** What was on its way to a broker that has gone is lost, and nobody waits for it. */
  abandon(peer: Peer): void {
    peer.receiptedBytes = peer.sentBytes;
    this.blocked.delete(peer);
    for (const { batches } of peer.held.splice(0)) release(batches);
  }

  /** A stopping broker waits for no other. */
  stop(): void {
    this.isStopped = true;
    for (const peer of this.blocked) this.abandon(peer);
  }

  private *cut(bundle: Buffer): Generator<Buffer> {
    const serial = ++this.serial;
    for (let offset = 0; offset < bundle.length; offset += PIECE_BYTES) {
      const bytes = bundle.subarray(offset, offset + PIECE_BYTES);
      yield this.poster.encode(PostType.MESSAGES, serial, { bundleBytes: bundle.length, offset, bytes });
    }
  }

  private offer(peers: Peer[], post: Buffer): void {
    const ready: Peer[] = [];
    for (const peer of peers) {
      if (!peer.isInTouch) continue;
      if (peer.held.length === 0 && this.hasRoom(peer)) ready.push(peer);
      else if (!this.isStopped) {
        peer.held.push({ post, batches: [] });
        this.blocked.add(peer);
        this.timer ??= this.clock.setTimer(ASK_AGAIN_MS, this.askAgain);
      }
    }
    if (ready.length > 0) this.post(ready, post);
  }

  /** The peer's batches of this bundle, unless they have to wait for its last held post. */
  private takeSent(peer: Peer): Batch[] {
    const { batches } = peer;
    const last = peer.held.at(-1);
    peer.batches = [];
    if (last === undefined) return batches;
    last.batches = last.batches.concat(batches);
    return [];
  }

  private hasRoom(peer: Peer): boolean {
    return peer.sentBytes - peer.receiptedBytes < this.windowBytes;
  }

  private post(peers: Peer[], post: Buffer): void {
    this.poster.post(peers, post);
    for (const peer of peers) {
      peer.sentBytes += post.length;
      if (peer.sentBytes - peer.askedBytes >= this.windowBytes / RECEIPTS_PER_WINDOW) this.ask(peer);
    }
  }

  private ask(peer: Peer): void {
    peer.askedBytes = peer.sentBytes;
    this.poster.post([peer], this.poster.encode(PostType.AWAIT_RECEIPT, peer.sentBytes));
  }

  private readonly askAgain = (): void => {
    for (const peer of this.blocked) this.ask(peer);
    this.timer = this.blocked.size > 0 ? this.clock.setTimer(ASK_AGAIN_MS, this.askAgain) : undefined;
  };
}
