import type { Catalog } from '../catalog/catalog.ts';
import type { Exchange, QueueEntry, Vhost } from '../catalog/entities.ts';
import type { MessageParts } from '../codec/message.ts';
import { ByteMap } from './byte-map.ts';
import { Demand } from './demand.ts';
import { type Route, subscribersEntry } from './route.ts';
import { type DefineRemoteSet, type DefineSet, RouteTable } from './route-table.ts';
import { Walk } from './walk.ts';

/** Routing keys remembered over all exchanges. */
const MAX_CACHED_KEYS = 32 * 1024;
/** When an exchange's keys turn out not to repeat, this many of its messages skip the cache before it is tried again. */
const UNCACHED_SPELL = 32 * MAX_CACHED_KEYS;

/** What is known of the routes that start at one exchange. It is valid until the catalog changes. */
export class ExchangeRoutes {
  /** The route of every message, if neither key nor headers matter. */
  constant: Route | undefined;
  readonly byKey = new ByteMap<Route>();
  hits = 0;
  uncachedLeft = 0;

  constructor(readonly exchange: Exchange) {}
}

/** Finds the route of a message from its raw bytes, on one worker, from that worker's replica of the catalog. */
export class Router {
  /** Whether the latest route depended on more than the message's address. */
  hasReadHeaders = false;
  private readonly table: RouteTable;
  private readonly walk: Walk;
  private readonly demand: Demand | undefined;
  private readonly exchanges = new Map<Vhost, ByteMap<ExchangeRoutes>>();
  private readonly keyed = new Set<ExchangeRoutes>();
  private keyCount = 0;
  private generation = -1;

  /** With `defineRemoteSet` it also routes to the queues of other brokers. */
  constructor(
    private readonly catalog: Catalog,
    defineSet: DefineSet,
    servesRedis = false,
    defineRemoteSet?: DefineRemoteSet,
  ) {
    this.demand = defineRemoteSet && new Demand(catalog);
    this.walk = new Walk(servesRedis ? subscribersEntry() : undefined, this.demand);
    this.table = new RouteTable(defineSet, defineRemoteSet);
  }

  /** Whether the exchange has a binding, here or on another broker. */
  isBound(exchange: Exchange): boolean {
    return exchange.outbound.size > 0 || this.demand?.isBound(exchange) === true;
  }

  /** Undefined if the message's exchange does not exist. */
  exchangeOf(vhost: Vhost, message: MessageParts): ExchangeRoutes | undefined {
    this.refresh();
    const { bytes } = message.head;
    const start = message.addressStart + 1;
    const end = message.keyStart - 1;
    return this.exchanges.get(vhost)?.get(bytes, start, end) ?? this.learnExchange(vhost, bytes, start, end);
  }

  /** `from` has just come from `exchangeOf`. `copyKeys` are routed as well as the message's own key. */
  route(from: ExchangeRoutes, message: MessageParts, copyKeys: Buffer[] | undefined): Route {
    this.hasReadHeaders = false;
    if (from.constant !== undefined) return from.constant;
    const usesCache = copyKeys === undefined && --from.uncachedLeft < 0;
    if (usesCache) {
      from.uncachedLeft = 0;
      const cached = from.byKey.get(message.head.bytes, message.keyStart, message.addressEnd);
      if (cached !== undefined) {
        from.hits++;
        return cached;
      }
    }
    const { walk } = this;
    walk.run(from.exchange, message, copyKeys);
    const route = this.table.intern(walk.queues, walk.queueCount, walk.visit);
    this.hasReadHeaders = walk.readHeaders;
    if (walk.readHeaders) return route;
    if (!walk.readKey) from.constant = route;
    else if (usesCache) this.remember(from, message, route);
    return route;
  }

  /** The route to these queues, whichever way they were chosen. */
  routeTo(queues: readonly QueueEntry[]): Route {
    this.refresh();
    const { walk } = this;
    walk.begin();
    for (const queue of queues) walk.addQueue(queue);
    return this.table.intern(walk.queues, walk.queueCount, walk.visit);
  }

  private refresh(): void {
    if (this.generation === this.catalog.generation && !this.table.isFull) return;
    this.generation = this.catalog.generation;
    this.table.clear();
    this.demand?.refresh();
    this.exchanges.clear();
    this.keyed.clear();
    this.keyCount = 0;
  }

  private learnExchange(vhost: Vhost, bytes: Buffer, start: number, end: number): ExchangeRoutes | undefined {
    const exchange = this.walk.exchangeNamed(vhost, bytes.toString('utf8', start, end));
    if (exchange === undefined) return undefined;
    const routes = new ExchangeRoutes(exchange);
    const byName = this.exchanges.get(vhost) ?? new ByteMap<ExchangeRoutes>();
    this.exchanges.set(vhost, byName);
    byName.set(bytes, start, end, routes);
    return routes;
  }

  private remember(from: ExchangeRoutes, message: MessageParts, route: Route): void {
    from.byKey.set(message.head.bytes, message.keyStart, message.addressEnd, route);
    this.keyed.add(from);
    if (++this.keyCount < MAX_CACHED_KEYS) return;
    for (const routes of this.keyed) {
      if (routes.hits < routes.byKey.size && routes.byKey.size * 8 > MAX_CACHED_KEYS)
        routes.uncachedLeft = UNCACHED_SPELL;
      routes.hits = 0;
      routes.byKey.clear();
    }
    this.keyed.clear();
    this.keyCount = 0;
  }
}
