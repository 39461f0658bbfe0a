import { Slots } from '../queue/wire/slots.ts';
import type { Arena } from '../shared-memory/arena.ts';
import type { LinkWriter } from '../shared-memory/link.ts';
import type { Region } from '../shared-memory/region.ts';
import type { WorkerContext } from '../transport/context.ts';
import type { Board } from './board.ts';
import type { Batch } from './broadcaster.ts';
import { Fanout, type Tally } from './fanout.ts';
import { Cluster } from './network/cluster.ts';
import type { Head } from './network/posts.ts';
import { Relay } from './network/relay.ts';
import { type HubInbox, ToHub } from './records.ts';
import { Topics } from './topics.ts';

export interface HubParts extends Omit<WorkerContext, 'router' | 'switchboard' | 'events' | 'turn'> {
  readonly index: number;
  readonly board: Board;
  /** To each worker, this one included. */
  readonly writers: readonly LinkWriter[];
}

/** One worker's part in Pub/Sub: its subscriptions, and its dealings with the hubs of all workers, itself included. */
export class Hub implements HubInbox {
  readonly worker: number;
  readonly board: Board;
  readonly ports: readonly ToHub[];
  readonly arena: Arena;
  readonly totals: Float64Array;
  readonly relay: Relay | undefined;
  readonly cluster: Cluster;
  readonly topics: Topics;
  readonly batches = new Slots<Batch>();
  /** Answers the questions of `askAll`. */
  respond: (question: unknown) => unknown = () => undefined;
  /** Called before messages are handed out, so that none reaches a client that has just lost the right to it. */
  checkAccess = (): void => {};
  private readonly fanout: Fanout;
  private readonly askers = new Slots<(answer: unknown) => void>();
  /** Counts that are kept back, which is how a publisher is made to wait for a slow subscriber. */
  private withheld: { readonly from: number; readonly batchId: number; readonly tally: Tally }[] = [];

  constructor(
    parts: HubParts,
    readonly requestTurn: () => void,
  ) {
    this.worker = parts.index;
    this.board = parts.board;
    this.ports = parts.writers.map((link) => new ToHub(link));
    this.arena = parts.arena;
    this.totals = parts.counters.totals;
    this.relay = parts.posts && new Relay(parts, parts.posts, this);
    this.cluster = new Cluster(parts);
    this.topics = new Topics(this.board, this.worker, this.relay);
    this.fanout = new Fanout(this.topics, this.totals);
  }

  static create(parts: HubParts, requestTurn: () => void): Hub {
    return new Hub(parts, requestTurn);
  }

  /** Called once all workers run. */
  start(): void {
    if (this.worker === 0) this.cluster.speak();
  }

  /** Called in each round of a turn, after the publishers have ended their bursts. */
  seal(): void {
    this.relay?.outbound.seal();
  }

  /** Each worker's answer, given after it has handled all that this worker sent it before. */
  askAll(question: unknown): Promise<unknown[]> {
    this.requestTurn();
    return Promise.all(
      this.ports.map((port) => new Promise((resolve) => port.question(this.askers.add(resolve), question))),
    );
  }

  /** Called when a subscriber has stopped holding publishers up. */
  releaseWithheld(): void {
    for (const { from, batchId, tally } of this.withheld.splice(0)) this.report(from, batchId, tally);
    this.requestTurn();
  }

  beginBroadcast(): void {
    this.checkAccess();
  }

  channel(region: Region, start: number, sizeBytes: number, isShard: boolean, index: number): void {
    this.fanout.setChannel(region, start, sizeBytes, isShard, index);
  }

  payload(region: Region, start: number, sizeBytes: number): void {
    this.fanout.add(region, start, sizeBytes);
  }

  endBroadcast(from: number, batchId: number): void {
    this.report(from, batchId, this.fanout.finish());
  }

  counted(batchId: number, index: number, length: number, receivers: number): void {
    const { counts } = this.batches.get(batchId);
    for (let at = index; at < index + length; at++) counts[at] += receivers;
  }

  endCounts(batchId: number): void {
    this.batches.get(batchId).release();
  }

  question(from: number, id: number, question: unknown): void {
    this.ports[from].answer(id, this.respond(question));
  }

  answer(id: number, answer: unknown): void {
    this.askers.remove(id)(answer);
  }

  relayed(from: string, head: Head): void {
    this.relay?.answered(from, head);
  }

  private report(from: number, batchId: number, tally: Tally): void {
    const mustWait = tally.laggards !== undefined && [...tally.laggards].some((subscriber) => subscriber.isHoldingUp);
    if (mustWait) this.withheld.push({ from, batchId, tally });
    else this.ports[from].counts(batchId, tally.triples);
  }
}
