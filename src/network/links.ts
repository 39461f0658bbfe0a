import type { SecureContextOptions } from 'node:tls';
import type { Advert } from '../catalog/network/facts.ts';
import type { Broker, NetworkObserver } from '../catalog/network/map.ts';
import { AmqpError } from '../codec/errors.ts';
import { brokerNameOf, type Endpoint } from '../config/settings.ts';
import { MiB } from '../config/units.ts';
import type { HandledNote } from '../queue/network/dock.ts';
import type { LinkContext } from './context.ts';
import type { Discovery } from './discovery.ts';
import { MAX_FRAME_BYTES, sendPost } from './frames.ts';
import { Linker } from './link/linker.ts';
import type { Wire } from './link/wire.ts';
import { History, Neighbour } from './neighbour.ts';
import { type Label, PostKind, type PostOffice } from './post.ts';
import { release } from './release.ts';
import { hiddenQueuesOf } from './sender.ts';
import { readNotes } from './shapes.ts';
import type { NetworkStatus, Released } from './status.ts';
import { survey } from './survey.ts';

/** Parcels have a window, but posts do not: a link is cut once this much of them waits for its socket. */
const MAX_POST_BACKLOG_BYTES = 64 * MiB;
/** While brokers disagree on the paths, a post can go round. */
const MAX_POST_HOPS = 255;

/** This broker's links. They all live on one worker, which handles parcels and never single messages. */
export class Links implements NetworkObserver {
  readonly linker: Linker;
  readonly neighbours = new Map<string, Neighbour>();
  readonly histories = new Map<string, History>();
  discovery: Discovery | undefined;
  private found: Endpoint[] = [];
  /** What has been posted on each wire since its socket last had no backlog. */
  private readonly postedBytes = new WeakMap<Wire, number>();

  constructor(
    readonly context: LinkContext,
    private readonly posts: PostOffice,
    tls: SecureContextOptions | undefined,
  ) {
    const { settings, catalog, log } = context;
    const options = {
      name: brokerNameOf(settings),
      boot: (catalog.network.self as Broker).boot,
      secret: settings.networkSecret as string,
      listen: settings.networkListen,
      links: settings.networkLinks,
      heartbeatMs: settings.networkHeartbeatMs,
      maxFrameBytes: MAX_FRAME_BYTES,
      tls,
    };
    this.linker = new Linker(options, log, (wire) => this.meet(wire));
    catalog.network.observers.push(this);
    posts.handlers.set(PostKind.QUEUES, (from, payload) => this.dealNotes(from, payload));
  }

  /** Gets ready to find the other brokers through etcd, if the settings ask for that. */
  async prepareDiscovery(port: number | undefined): Promise<void> {
    const { settings, log } = this.context;
    const { networkName: name, networkListen, networkAdvertise } = settings;
    if (name === undefined) return;
    const [{ Discovery }, { connectEtcd }] = await Promise.all([
      import('./discovery.ts'),
      import('../cluster/etcd.ts'),
    ]);
    const address = networkListen && (networkAdvertise ?? { host: networkListen.host, port: port as number });
    const options = { name, broker: brokerNameOf(settings), address };
    this.discovery = new Discovery(connectEtcd(settings.networkEtcdUrls, settings), options, log, (found) => {
      this.found = found;
      this.relink();
    });
  }

  /** The addresses to dial may have changed. */
  relink(): void {
    this.linker.setLinks([...this.context.settings.networkLinks, ...this.found]);
  }

  applied(advert: Advert): void {
    for (const neighbour of this.neighbours.values()) if (!neighbour.isClosed) neighbour.applied(advert);
  }

  /** Takes a post from this broker or from a neighbour. */
  readonly route = ([kind, from, to, hopCount]: Label, payload: Buffer): void => {
    const { brokers, self } = this.context.catalog.network;
    const byNeighbour = new Map<string | undefined, string[]>();
    for (const name of to) {
      const via = brokers.get(name)?.via;
      if (name === self?.name) this.posts.handlers.get(kind)?.(from, payload);
      else byNeighbour.set(via, [...(byNeighbour.get(via) ?? []), name]);
    }
    for (const [via, names] of byNeighbour) {
      const neighbour = via === undefined ? undefined : this.neighbours.get(via);
      if (neighbour !== undefined && hopCount < MAX_POST_HOPS)
        this.post(neighbour.wire, [kind, from, names, hopCount + 1], payload);
    }
  };

  flush(): void {
    for (const { wire } of this.neighbours.values()) wire.flush();
  }

  status(): Promise<NetworkStatus> {
    return survey(this);
  }

  async release(name: string): Promise<Released> {
    const { context } = this;
    const isKnown = context.catalog.network.brokers.get(name)?.isOwn === false;
    if (!isKnown && hiddenQueuesOf(context, 'out', name).length + hiddenQueuesOf(context, 'held', name).length === 0) {
      throw new AmqpError('NOT_FOUND', `no broker named '${name}' is known`);
    }
    if (this.neighbours.get(name)?.isClosed === false) {
      throw new AmqpError('PRECONDITION_FAILED', `the link to '${name}' is up, and its messages are on their way`);
    }
    const history = this.historyOf(name);
    const released = history.idle.then(() => release(context, name));
    history.idle = released;
    const result = await released;
    context.log('warn', { broker: name, ...result }, 'released');
    return result;
  }

  async idle(): Promise<void> {
    await Promise.all(Array.from(this.histories.values(), ({ idle }) => idle));
  }

  private historyOf(name: string): History {
    const history = this.histories.get(name) ?? new History(this.context);
    this.histories.set(name, history);
    return history;
  }

  private dealNotes(from: string, payload: Buffer): void {
    const { catalog, docks, switchboard } = this.context;
    const byPartition: HandledNote[][] = [];
    for (const [vhost, name, note] of readNotes(payload)) {
      const queue = catalog.vhosts.get(vhost)?.queues.get(name);
      if (queue === undefined) continue;
      byPartition[queue.definition.partition] ??= [];
      byPartition[queue.definition.partition].push([queue.handle, note]);
    }
    byPartition.forEach((own, partition) => void docks[partition].notes(from, own));
    switchboard.requestTurn();
  }

  private meet(wire: Wire): Neighbour {
    this.context.catchUp();
    const neighbour = new Neighbour(this.context, wire, this.historyOf(wire.peer.name), this.route);
    this.neighbours.set(wire.peer.name, neighbour);
    return neighbour;
  }

  private post(wire: Wire, label: Label, payload: Buffer): void {
    const postedBytes = Math.min(wire.backlogBytes, this.postedBytes.get(wire) ?? 0);
    if (postedBytes > MAX_POST_BACKLOG_BYTES) wire.close('the link is too slow for its Pub/Sub traffic');
    this.postedBytes.set(wire, postedBytes + payload.length);
    sendPost(wire, label, payload);
    this.context.switchboard.requestTurn();
  }
}
