import { AmqpServer } from '../amqp/server.ts';
import { isNetworked, servesRedis } from '../config/settings.ts';
import { PostOffice } from '../network/post.ts';
import type { Board } from '../pubsub/board.ts';
import { ToSubscribers } from '../pubsub/bridge.ts';
import { Events } from '../pubsub/events.ts';
import { Hub } from '../pubsub/hub.ts';
import { Switchboard } from '../queue/wire/switchboard.ts';
import { ToConnection } from '../queue/wire/to-connection.ts';
import { ToPartition } from '../queue/wire/to-partition.ts';
import { RespServer } from '../resp/server.ts';
import type { DefineRemoteSet } from '../routing/route-table.ts';
import { Router } from '../routing/router.ts';
import type { LinkWriter } from '../shared-memory/link.ts';
import type { WorkerContext } from '../transport/context.ts';

export interface FrontParts extends Omit<WorkerContext, 'router' | 'switchboard' | 'events' | 'turn'> {
  readonly index: number;
  readonly partitionCount: number;
  readonly board: Board;
  /** To each worker, this one included. */
  readonly writers: readonly LinkWriter[];
  connectionClosed(): void;
}

/** A worker's connection half: the servers of both protocols, and what they route and send with. */
export class Front {
  readonly switchboard: Switchboard;
  readonly router: Router;
  readonly posts: PostOffice | undefined;
  readonly hub: Hub;
  readonly events: Events;
  readonly amqp: AmqpServer;
  readonly resp: RespServer;
  private readonly toSubscribers: ToSubscribers;

  constructor(parts: FrontParts, requestTurn: () => void, turn: () => void) {
    const { index, writers, catalog, settings, connectionClosed } = parts;
    const ports = Array.from(
      { length: parts.partitionCount },
      (_, n) => new ToPartition(writers[n % writers.length], n),
    );
    const switchboard = new Switchboard(
      ports,
      requestTurn,
      parts.space,
      writers.map((link) => new ToConnection(link)),
    );
    const posts = isNetworked(settings) ? new PostOffice(writers[writers.length - 1], requestTurn) : undefined;
    // One partition packs all publishes for other brokers, so that they keep their order across connections.
    const defineRemoteSet: DefineRemoteSet = (id, addresses) => {
      ports[0].defineRemoteSet(id, addresses);
      return 0;
    };
    const router = new Router(
      catalog,
      (partition, id, handles) => ports[partition].defineSet(id, handles),
      servesRedis(settings) || posts !== undefined,
      posts && defineRemoteSet,
    );
    const hub = Hub.create({ ...parts, posts }, requestTurn);
    const toSubscribers = new ToSubscribers(hub, switchboard);
    switchboard.toSubscribers = toSubscribers;
    this.events = new Events({ ...parts, router, switchboard }, hub);
    const context = { ...parts, posts, router, switchboard, events: this.events, turn, hub, toSubscribers };
    this.amqp = new AmqpServer(context, index, connectionClosed);
    this.resp = new RespServer(context, connectionClosed);
    this.switchboard = switchboard;
    this.router = router;
    this.posts = posts;
    this.hub = hub;
    this.toSubscribers = toSubscribers;
  }

  /** Roughly how much waits to be written to sockets. */
  get pendingBytes(): number {
    return this.amqp.pendingBytes + this.resp.pendingBytes;
  }

  retryStalled(): void {
    this.amqp.retryStalled();
    this.resp.retryStalled();
  }

  /** Ends the bursts of the publishers that no socket's read ends. */
  seal(): void {
    this.events.seal();
    this.toSubscribers.seal();
    this.hub.seal();
  }

  flush(): void {
    this.amqp.flush();
    this.resp.flush();
  }

  async disconnect(): Promise<void> {
    await Promise.all([this.amqp.stop(), this.resp.stop(), this.events.drain()]);
  }
}
