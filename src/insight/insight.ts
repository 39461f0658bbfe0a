import type { Catalog } from '../catalog/catalog.ts';
import { describe } from '../catalog/definitions.ts';
import type { Exchange, QueueEntry } from '../catalog/entities.ts';
import { AmqpError } from '../codec/errors.ts';
import { Figures } from './figures.ts';
import { History } from './history.ts';
import { SAMPLE_MS } from './rates.ts';
import type {
  BrowsedMessage,
  ChannelReport,
  ConnectionReport,
  ConsumerReport,
  DelayedMessage,
  FetchedMessage,
  GetRequest,
  HolderReport,
  InsightCalls,
  Listings,
  MessagePage,
  PageRequest,
  RedriveRequest,
  RedriveResult,
  Scope,
  TrafficReport,
} from './reports.ts';

export interface WorkerLine {
  call<N extends keyof InsightCalls>(
    name: N,
    ...args: Parameters<InsightCalls[N]>
  ): Promise<Awaited<ReturnType<InsightCalls[N]>>>;
}

export interface InsightParts {
  readonly catalog: Catalog;
  /** Both are indexed by worker. */
  readonly workers: readonly WorkerLine[];
  readonly counters: readonly SharedArrayBuffer[];
}

function storeOf({ delayStore, definition }: Exchange): QueueEntry {
  if (delayStore !== undefined) return delayStore;
  throw new AmqpError('PRECONDITION_FAILED', `${describe('exchange', definition)} does not delay messages`);
}

/** All the workers, as management sees them from its own thread. Whoever calls has checked the user's rights. */
export class Insight {
  readonly figures: Figures;
  readonly history: History;
  private readonly catalog: Catalog;
  private readonly workers: readonly WorkerLine[];
  private timer: NodeJS.Timeout | undefined;

  constructor({ catalog, workers, counters }: InsightParts) {
    this.catalog = catalog;
    this.workers = workers;
    this.figures = new Figures(counters);
    this.history = new History(this.figures, catalog.queuesByHandle);
  }

  /** `catchUp` brings the catalog up to date. */
  start(catchUp: () => void): void {
    const sample = (): void => {
      catchUp();
      this.history.sample();
      this.figures.sample();
    };
    sample();
    this.timer = setInterval(sample, SAMPLE_MS);
  }

  stop(): void {
    clearInterval(this.timer);
  }

  connections(scope: Scope = {}): Promise<ConnectionReport[]> {
    return this.gather('connections', scope);
  }

  channels(scope: Scope = {}): Promise<ChannelReport[]> {
    return this.gather('channels', scope);
  }

  consumers(scope: Scope = {}): Promise<ConsumerReport[]> {
    return this.gather('consumers', scope);
  }

  /** Who has unacked messages, the longest held first. */
  async holders(scope: Scope = {}): Promise<HolderReport[]> {
    const holders = await this.gather('holders', scope);
    return holders.sort((a, b) => b.oldestMs - a.oldestMs);
  }

  /** The workers' reports, for each exchange that has been published to. */
  async traffic(scope: Scope): Promise<Map<Exchange, TrafficReport[]>> {
    const byExchange = new Map<Exchange, TrafficReport[]>();
    for (const report of await this.gather('traffic', scope)) {
      const exchange = this.catalog.vhosts.get(report.vhost)?.exchanges.get(report.exchange);
      if (exchange !== undefined) byExchange.set(exchange, [...(byExchange.get(exchange) ?? []), report]);
    }
    return byExchange;
  }

  /** Returns how many there were. */
  async closeConnections(scope: Scope, reason: string): Promise<number> {
    return (await this.gather('closings', scope, reason)).reduce((sum, count) => sum + count, 0);
  }

  get(queue: QueueEntry, request: GetRequest): Promise<FetchedMessage[]> {
    return this.ownerOf(queue).call('get', queue.definition.id, request);
  }

  /** Reads ready messages, and changes nothing. */
  browse(queue: QueueEntry, request: PageRequest): Promise<MessagePage<BrowsedMessage>> {
    return this.ownerOf(queue).call('browse', queue.definition.id, request);
  }

  /** Sends each dead letter to the queue in which it last died, as its headers say. */
  redrive(queue: QueueEntry, request: RedriveRequest): Promise<RedriveResult> {
    return this.ownerOf(queue).call('redrive', queue.definition.id, request);
  }

  /** The soonest due first. */
  async delayed(exchange: Exchange, request: PageRequest): Promise<MessagePage<DelayedMessage>> {
    const store = storeOf(exchange);
    return this.ownerOf(store).call('delayed', store.definition.id, request);
  }

  /** Returns how many were still there. */
  async cancelDelayed(exchange: Exchange, ids: readonly number[] | 'all'): Promise<number> {
    const store = storeOf(exchange);
    return this.ownerOf(store).call('cancelDelayed', store.definition.id, ids);
  }

  private ownerOf(queue: QueueEntry): WorkerLine {
    return this.workers[this.figures.workerOf(queue)];
  }

  private async gather<K extends keyof Listings>(kind: K, scope: Scope, closeReason = ''): Promise<Listings[K][]> {
    const lists = this.workers.map(async (worker) => {
      let slice = await worker.call('list', kind, scope, closeReason);
      const { items } = slice;
      while (slice.cursor !== undefined) {
        slice = await worker.call('more', slice.cursor);
        items.push(...slice.items);
      }
      return items as Listings[K][];
    });
    return (await Promise.all(lists)).flat();
  }
}
