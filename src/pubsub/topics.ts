import { ByteMap } from '../routing/byte-map.ts';
import type { Region } from '../shared-memory/region.ts';
import { type Board, bucketOf } from './board.ts';
import { Glob } from './glob.ts';
import { NameMap } from './name-map.ts';
import { PatternIndex } from './pattern-index.ts';
import type { Stretch } from './records.ts';

export const TOPIC_KINDS = ['channel', 'pattern', 'shard'] as const;
export type TopicKind = (typeof TOPIC_KINDS)[number];

/** The longest channel or pattern. It bounds the time that matching can take. */
export const MAX_NAME_BYTES = 256 * 1024;

/** Roughly the memory that a subscription takes. A compiled pattern has an array for each `*` and each `[`. */
export function costOf(kind: TopicKind, name: string): number {
  if (kind !== 'pattern') return 512 + 4 * name.length;
  return 1024 + 16 * name.length + 200 * (name.match(/[*[]/g)?.length ?? 0);
}

/** Consecutive messages of one channel, on their way to the subscribers of one topic. */
export interface Run {
  /** Differs from that of every other run, so that subscribers can share one encoding of it. */
  readonly stamp: number;
  readonly topic: Topic;
  readonly channel: Stretch;
  readonly count: number;
  readonly regions: readonly Region[];
  readonly starts: Int32Array;
  readonly sizes: Int32Array;
}

export interface Subscriber {
  /** Returns false if it may not see the run. */
  receive(run: Run): boolean;
  /** True while publishers are to wait for it. */
  readonly isHoldingUp: boolean;
}

/** A channel, a shard channel or a pattern that has subscribers on this worker. */
export class Topic {
  readonly subscribers = new Set<Subscriber>();

  /** `name` has one character for each byte. */
  constructor(
    readonly kind: TopicKind,
    readonly name: string,
  ) {}
}

class PatternTopic extends Topic {
  readonly glob = new Glob(Buffer.from(this.name, 'latin1'));
}

export function topicsByName(): Record<TopicKind, NameMap<Topic>> {
  return { channel: new NameMap(), pattern: new NameMap(), shard: new NameMap() };
}

/** One worker's subscriptions. */
export class Topics {
  readonly byName = topicsByName();
  private readonly channels = new ByteMap<Topic>();
  private readonly shards = new ByteMap<Topic>();
  private readonly patterns = new PatternIndex<PatternTopic>();

  constructor(
    private readonly board: Board,
    private readonly worker: number,
    private readonly watcher: { count(topic: Topic, step: 1 | -1): void } | undefined,
  ) {}

  /** Throws a PatternError for a pattern that is too costly. */
  subscribe(kind: TopicKind, name: string, subscriber: Subscriber): Topic {
    let topic = this.byName[kind].get(name);
    if (topic === undefined) {
      topic = kind === 'pattern' ? new PatternTopic(kind, name) : new Topic(kind, name);
      this.byName[kind].set(name, topic);
      this.index(topic, 1);
    }
    topic.subscribers.add(subscriber);
    return topic;
  }

  unsubscribe(topic: Topic, subscriber: Subscriber): void {
    if (!topic.subscribers.delete(subscriber) || topic.subscribers.size > 0) return;
    this.byName[topic.kind].delete(topic.name);
    this.index(topic, -1);
  }

  /** Adds the topics that a message on this channel goes to: the channel's own first, as in Redis. */
  match(bytes: Buffer, start: number, end: number, isShard: boolean, found: Topic[]): void {
    const exact = (isShard ? this.shards : this.channels).get(bytes, start, end);
    if (exact !== undefined) found.push(exact);
    if (!isShard && this.patterns.size > 0) this.patterns.match(bytes, start, end, found as PatternTopic[]);
  }

  private index(topic: Topic, step: 1 | -1): void {
    this.watcher?.count(topic, step);
    if (topic instanceof PatternTopic) {
      if (step > 0) this.patterns.add(topic);
      else this.patterns.remove(topic);
      this.board.addInterest(this.worker, 'pattern', step);
      return;
    }
    const name = Buffer.from(topic.name, 'latin1');
    const map = topic.kind === 'shard' ? this.shards : this.channels;
    if (step > 0) map.set(name, 0, name.length, topic);
    else map.delete(name, 0, name.length);
    this.board.addInterest(this.worker, bucketOf(name, 0, name.length), step);
  }
}
