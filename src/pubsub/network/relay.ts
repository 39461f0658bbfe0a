import { crossesLinks } from '../../catalog/network/advertiser.ts';
import type { Advert, Fact } from '../../catalog/network/facts.ts';
import type { Broker, NetworkMap, NetworkObserver } from '../../catalog/network/map.ts';
import { PostKind, type PostOffice } from '../../network/post.ts';
import type { WorkerContext } from '../../transport/context.ts';
import type { Hub } from '../hub.ts';
import type { Topic } from '../topics.ts';
import { Verdicts } from '../verdicts.ts';
import { Announcer } from './announcer.ts';
import { dividesShards } from './cluster.ts';
import { hashOf } from './demand.ts';
import { Inbound } from './inbound.ts';
import { type Aim, Outbound, type Poster } from './outbound.ts';
import { Peer } from './peer.ts';
import { encodePost, type Head, headOf, type Piece, PostType, pieceOf } from './posts.ts';

/** All workers together edit the catalog at most this often. */
const EDIT_GAP_MS = 1;
/** How long the reply to a subscribe waits for a broker that does not answer. */
const LEARN_TIMEOUT_MS = 2000;

export type RelayParts = Pick<WorkerContext, 'settings' | 'catalog' | 'clock' | 'edit' | 'log'>;

/** One worker's part in Pub/Sub across a network. A broker without a network has none. */
export class Relay implements NetworkObserver, Poster {
  readonly announcer: Announcer;
  readonly outbound: Outbound;
  private readonly network: NetworkMap;
  private readonly peers = new Map<string, Peer>();
  /** The peers that are in touch and have subscribers, or undefined if that has to be worked out. */
  private audience: Peer[] | undefined;
  private readonly crossing: Verdicts | undefined;
  private readonly carriesShards: boolean;
  private checkLearnt: (() => void) | undefined;
  /** Only on the worker that has the links. Both are by broker, then by that broker's worker. */
  private readonly inbounds = new Map<string, Inbound[]>();
  private readonly awaitedFacts = new Map<string, Map<number, Head>>();

  constructor(
    private readonly parts: RelayParts,
    private readonly posts: PostOffice,
    private readonly hub: Hub,
  ) {
    const { settings, catalog, clock, edit } = parts;
    this.network = catalog.network;
    this.carriesShards = !dividesShards(settings);
    const allCross = settings.networkExclude.length === 0 && settings.networkInclude.includes('#');
    this.crossing = allCross ? undefined : new Verdicts((name) => crossesLinks(settings, name));
    this.outbound = new Outbound(this, clock, settings.workers);
    this.announcer = new Announcer(
      { clock, state: (put, drop) => edit({ kind: 'advertise', put, drop }), spread: () => this.spread() },
      hub.worker,
      EDIT_GAP_MS * settings.workers,
    );
    this.network.observers.push(this);
    posts.handlers.set(PostKind.PUBSUB, (from, post) => this.arrived(from, post));
  }

  /** A topic has come to have subscribers on this worker, or has lost its last. */
  count({ kind, name }: Topic, step: 1 | -1): void {
    if (kind === 'pattern') {
      this.announcer.count(name, step);
      return;
    }
    const bytes = Buffer.from(name, 'latin1');
    if (this.travels(bytes, 0, bytes.length, kind === 'shard'))
      this.announcer.count(hashOf(bytes, 0, bytes.length, kind === 'shard'), step);
  }

  /** Finds the brokers that have a subscriber for the channel. */
  aim(aim: Aim, bytes: Buffer, start: number, end: number, isShard: boolean): void {
    aim.peerCount = 0;
    const audience = this.audience ?? this.findAudience();
    if (audience.length === 0 || !this.travels(bytes, start, end, isShard)) return;
    const hash = hashOf(bytes, start, end, isShard);
    for (let i = 0; i < audience.length; i++) {
      const { demand } = audience[i];
      if (demand.hasChannel(hash) || (!isShard && demand.hasPatternFor(bytes, start, end)))
        aim.peers[aim.peerCount++] = audience[i];
    }
    aim.isShard = isShard;
    aim.isNamed = false;
  }

  /** Another broker's answer to this worker. */
  answered(from: string, { type, boot, serial }: Head): void {
    const peer = this.peers.get(from);
    if (peer === undefined || boot !== this.network.self?.boot) return;
    if (type === PostType.RECEIPT) {
      this.outbound.receipt(peer, serial);
      return;
    }
    peer.learntVersion = Math.max(peer.learntVersion, serial);
    peer.isLate = false;
    this.checkLearnt?.();
  }

  encode(type: PostType, serial: number, piece?: Piece): Buffer {
    return encodePost({ type, worker: this.hub.worker, boot: (this.network.self as Broker).boot, serial }, piece);
  }

  post(peers: readonly Peer[], post: Buffer): void {
    const names = peers.map((peer) => peer.broker.name);
    this.posts.post(names, PostKind.PUBSUB, post);
  }

  factAdded(broker: Broker, fact: Fact): void {
    this.countPage(broker, fact, 1);
  }

  factRemoved(broker: Broker, fact: Fact): void {
    this.countPage(broker, fact, -1);
  }

  pathsChanged(): void {
    this.audience = undefined;
    // Not at once: the catalog is being changed, and those who are let go on will read it.
    queueMicrotask(() => {
      for (const peer of this.peers.values()) if (!peer.isInTouch) this.outbound.abandon(peer);
      this.checkLearnt?.();
      this.hub.requestTurn();
    });
  }

  applied({ broker }: Advert): void {
    if (this.awaitedFacts.get(broker)?.size) queueMicrotask(() => this.reportLearnt(broker));
  }

  private travels(bytes: Buffer, start: number, end: number, isShard: boolean): boolean {
    return (this.carriesShards || !isShard) && (this.crossing?.allows(bytes, start, end) ?? true);
  }

  private findAudience(): Peer[] {
    this.audience = [...this.peers.values()].filter((peer) => peer.isInTouch && !peer.demand.isEmpty);
    return this.audience;
  }

  private peerOf(broker: Broker): Peer {
    const known = this.peers.get(broker.name);
    const peer = known?.broker === broker ? known : new Peer(broker);
    this.peers.set(broker.name, peer);
    return peer;
  }

  private countPage(broker: Broker, fact: Fact, step: 1 | -1): void {
    if (fact.kind !== 'subscriptions') return;
    this.peerOf(broker).demand.count(fact, step);
    this.audience = undefined;
  }

  /** Resolves once every broker in touch has all that this one has stated, but for those that are late. */
  private async spread(): Promise<void> {
    const { network, parts } = this;
    const { version } = network.self as Broker;
    const others = [...network.brokers.values()].filter((broker) => broker !== network.self && broker.isReachable);
    const peers = others.map((broker) => this.peerOf(broker));
    if (peers.length === 0) return;
    this.post(peers, this.encode(PostType.AWAIT_FACTS, version));
    const missing = (): Peer[] =>
      peers.filter((peer) => peer.isInTouch && !peer.isLate && peer.learntVersion < version);
    const timer = parts.clock.setTimer(LEARN_TIMEOUT_MS, () => {
      for (const peer of missing()) {
        peer.isLate = true;
        parts.log('warn', { broker: peer.broker.name }, 'a linked broker is late in learning of Redis subscriptions');
      }
      this.checkLearnt?.();
    });
    await new Promise<void>((resolve) => {
      this.checkLearnt = () => void (missing().length === 0 && resolve());
      this.checkLearnt();
    });
    this.checkLearnt = undefined;
    timer.cancel();
  }

  private arrived(from: string, post: Buffer): void {
    const head = headOf(post);
    switch (head.type) {
      case PostType.MESSAGES:
        this.inboundOf(from, head)?.take(head.serial, pieceOf(post));
        break;
      case PostType.AWAIT_RECEIPT:
        this.inboundOf(from, head)?.whenDelivered(() => this.answer(from, head, PostType.RECEIPT));
        break;
      case PostType.AWAIT_FACTS:
        this.awaitedFacts.set(from, (this.awaitedFacts.get(from) ?? new Map()).set(head.worker, head));
        this.reportLearnt(from);
        break;
      default:
        // The worker may be one that only an earlier run had.
        this.hub.ports[head.worker]?.relayed(from, head);
    }
    this.hub.requestTurn();
  }

  /** Undefined for a post of a run that has been followed by another. */
  private inboundOf(from: string, { worker, boot }: Head): Inbound | undefined {
    const inbounds = this.inbounds.get(from) ?? [];
    this.inbounds.set(from, inbounds);
    if (boot > (inbounds[worker]?.boot ?? -1)) inbounds[worker] = new Inbound(boot, this.hub, this.crossing);
    return inbounds[worker].boot === boot ? inbounds[worker] : undefined;
  }

  /** All workers' catalogs change at one instant, so this one speaks for them. */
  private reportLearnt(from: string): void {
    const broker = this.network.brokers.get(from);
    const awaited = this.awaitedFacts.get(from);
    for (const head of awaited?.values() ?? []) {
      if (broker?.boot !== head.boot || broker.version < head.serial) continue;
      awaited?.delete(head.worker);
      this.answer(from, head, PostType.LEARNT);
    }
  }

  private answer(to: string, question: Head, type: PostType): void {
    this.posts.post([to], PostKind.PUBSUB, encodePost({ ...question, type }));
  }
}
