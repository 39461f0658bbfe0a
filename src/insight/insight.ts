import type { Catalog } from '../catalog/catalog.ts';
import { describe } from '../catalog/definitions.ts';
import type { Exchange, QueueEntry } from '../catalog/entities.ts';
import { AmqpError } from '../codec/errors.ts';
import { Figures } from './figures.ts';
import { History, SAMPLE_MS } from './history.ts';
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
  MessagePage,
  PageRequest,
  RedriveRequest,
  RedriveResult,
  Scope,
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
  private readonly workers: readonly WorkerLine[];
  private timer: NodeJS.Timeout | undefined;

  constructor({ catalog, workers, counters }: InsightParts) {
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
    return this.gather((worker) => worker.call('connections', scope));
  }

  channels(scope: Scope = {}): Promise<ChannelReport[]> {
    return this.gather((worker) => worker.call('channels', scope));
  }

  consumers(scope: Scope = {}): Promise<ConsumerReport[]> {
    return this.gather((worker) => worker.call('consumers', scope));
  }

  /** Who has unacked messages, the longest held first. */
  async holders(scope: Scope = {}): Promise<HolderReport[]> {
    const holders = await this.gather((worker) => worker.call('holders', scope));
    return holders.sort((a, b) => b.oldestMs - a.oldestMs);
  }

  /** Returns how many there were. */
  async closeConnections(scope: Scope, reason: string): Promise<number> {
    const counts = await Promise.all(this.workers.map((worker) => worker.call('closeConnections', scope, reason)));
    return counts.reduce((sum, count) => sum + count);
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

  private async gather<T>(ask: (worker: WorkerLine) => Promise<T[]>): Promise<T[]> {
    return (await Promise.all(this.workers.map(ask))).flat();
  }
}
