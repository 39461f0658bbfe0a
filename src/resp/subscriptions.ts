import { MiB } from '../config/units.ts';
import { costOf, type Subscriber, TOPIC_KINDS, type Topic, type TopicKind, topicsByName } from '../pubsub/topics.ts';
import { Total } from '../shared-memory/counters.ts';
import { CommandError } from './commands/command.ts';
import { sum } from './commands/survey.ts';
import type { RespContext } from './context.ts';

/** One client's subscriptions may take this share of the memory budget, and never enough to fill a worker's heap. */
const BUDGET_SHARE = 0.25;
const MAX_BYTES = 512 * MiB;
const ALARMED_MAX_BYTES = MiB;

/** What one client has subscribed to. */
export class Subscriptions {
  readonly byName = topicsByName();
  count = 0;
  private sizeBytes = 0;

  constructor(
    private readonly subscriber: Subscriber,
    private readonly worker: RespContext,
  ) {}

  get topics(): Topic[] {
    return TOPIC_KINDS.flatMap((kind) => [...this.byName[kind].values()]);
  }

  /** What replies give: shard channels are counted apart from the others. */
  countLike(kind: TopicKind): number {
    return kind === 'shard' ? this.byName.shard.size : this.count - this.byName.shard.size;
  }

  /** Throws if the names would take too much memory. */
  checkRoom(kind: TopicKind, names: string[]): void {
    const { memory, settings } = this.worker;
    const maxBytes = memory.isAlarmed
      ? ALARMED_MAX_BYTES
      : Math.min(MAX_BYTES, Math.floor(settings.memoryBudgetBytes * BUDGET_SHARE));
    const addedBytes = sum(this.newAmong(kind, names).map((name) => costOf(kind, name)));
    if (addedBytes === 0 || this.sizeBytes + addedBytes <= maxBytes) return;
    const when = memory.isAlarmed ? ' while the broker is low on memory' : '';
    throw new CommandError(`OOM a client's subscriptions may take at most ${maxBytes} bytes${when}`);
  }

  /** Counts the names against the broker's limit, or throws. An `add` of each must follow. */
  reserve(kind: TopicKind, names: string[]): void {
    const { settings, hub } = this.worker;
    const count = this.newAmong(kind, names).length;
    if (count === 0 || hub.board.takeSubscriptions(count, settings.maxSubscriptions)) return;
    throw new CommandError(`OOM all clients together may have at most ${settings.maxSubscriptions} subscriptions`);
  }

  add(kind: TopicKind, name: string): void {
    if (this.byName[kind].has(name)) return;
    const topic = this.worker.hub.topics.subscribe(kind, name, this.subscriber);
    this.byName[kind].set(name, topic);
    this.tally(topic, 1);
  }

  remove(kind: TopicKind, name: string): void {
    const topic = this.byName[kind].get(name);
    if (topic === undefined) return;
    const { hub } = this.worker;
    hub.topics.unsubscribe(topic, this.subscriber);
    hub.board.returnSubscription();
    this.byName[kind].delete(name);
    this.tally(topic, -1);
  }

  clear(): void {
    if (this.count > 0) for (const { kind, name } of this.topics) this.remove(kind, name);
  }

  private newAmong(kind: TopicKind, names: string[]): string[] {
    return [...new Set(names)].filter((name) => !this.byName[kind].has(name));
  }

  private tally({ kind, name }: Topic, step: 1 | -1): void {
    this.count += step;
    this.sizeBytes += step * costOf(kind, name);
    this.worker.hub.totals[Total.subscriptions] += step;
  }
}
