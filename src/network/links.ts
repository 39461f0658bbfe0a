import type { SecureContextOptions } from 'node:tls';
import type { Advert } from '../catalog/network/facts.ts';
import type { Broker, NetworkObserver } from '../catalog/network/map.ts';
import { AmqpError } from '../codec/errors.ts';
import { brokerNameOf, type Endpoint } from '../config/settings.ts';
import type { LinkContext } from './context.ts';
import type { Discovery } from './discovery.ts';
import { MAX_FRAME_BYTES } from './frames.ts';
import { Linker } from './link/linker.ts';
import type { Wire } from './link/wire.ts';
import { History, Neighbour } from './neighbour.ts';
import type { PostOffice } from './post.ts';
import { PostRouter } from './post-router.ts';
import { release } from './release.ts';
import { hiddenQueuesOf } from './sender.ts';
import type { NetworkStatus, Released } from './status.ts';
import { survey } from './survey.ts';

/** This broker's links. They all live on one worker, which handles parcels and never single messages. */
export class Links implements NetworkObserver {
  readonly linker: Linker;
  readonly postRouter: PostRouter;
  readonly neighbours = new Map<string, Neighbour>();
  readonly histories = new Map<string, History>();
  discovery: Discovery | undefined;
  private found: Endpoint[] = [];

  constructor(
    readonly context: LinkContext,
    posts: PostOffice,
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
    this.postRouter = new PostRouter(context, posts, (name) => this.neighbours.get(name)?.wire);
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
    return this.histories.getOrInsertComputed(name, () => new History(this.context));
  }

  private meet(wire: Wire): Neighbour {
    this.context.catchUp();
    const neighbour = new Neighbour(this.context, wire, this.historyOf(wire.peer.name), this.postRouter.route);
    this.neighbours.set(wire.peer.name, neighbour);
    return neighbour;
  }
}
