import { Total } from '../shared-memory/counters.ts';
import type { Region } from '../shared-memory/region.ts';
import { Stretch } from './records.ts';
import { type Run, type Subscriber, Topic, type Topics } from './topics.ts';

const MAX_RUN_MESSAGES = 4096;
const MAX_RUN_BYTES = 512 * 1024;

/** What became of one record's messages on this worker. */
export interface Tally {
  /** First index, length and receivers of each, for every run that had receivers. */
  readonly triples: number[];
  /** The receivers that the publisher is to wait for. */
  laggards: Set<Subscriber> | undefined;
}

/** Hands arriving messages to this worker's subscribers, in runs, so that a burst costs a subscriber one step. */
export class Fanout implements Run {
  stamp = 0;
  topic = new Topic('channel', '');
  readonly channel = new Stretch();
  count = 0;
  readonly regions: Region[] = [];
  readonly starts = new Int32Array(MAX_RUN_MESSAGES);
  readonly sizes = new Int32Array(MAX_RUN_MESSAGES);
  private sizeBytes = 0;
  private index = 0;
  private matched: Topic[] = [];
  private tally: Tally = { triples: [], laggards: undefined };

  constructor(
    private readonly topics: Topics,
    private readonly totals: Float64Array,
  ) {}

  setChannel(region: Region, start: number, sizeBytes: number, isShard: boolean, index: number): void {
    this.endRun();
    this.channel.set(region, start, sizeBytes);
    this.index = index;
    this.matched = [];
    this.topics.match(region.bytes, start, start + sizeBytes, isShard, this.matched);
  }

  add(region: Region, start: number, sizeBytes: number): void {
    if (this.matched.length === 0) return;
    this.regions[this.count] = region;
    this.starts[this.count] = start;
    this.sizes[this.count++] = sizeBytes;
    // Each message of a pattern repeats the pattern.
    this.sizeBytes += sizeBytes + this.channel.sizeBytes + this.matched[0].name.length;
    // A client may have several of the topics, and must get each message from all before the next from any.
    if (this.matched.length > 1 || this.count === MAX_RUN_MESSAGES || this.sizeBytes >= MAX_RUN_BYTES) this.endRun();
  }

  finish(): Tally {
    this.endRun();
    this.regions.length = 0;
    const { tally } = this;
    this.tally = { triples: [], laggards: undefined };
    return tally;
  }

  private endRun(): void {
    if (this.count === 0) return;
    const { tally } = this;
    let receivers = 0;
    for (const topic of this.matched) {
      this.topic = topic;
      this.stamp = (this.stamp + 1) & 0x3fffffff;
      for (const subscriber of topic.subscribers) {
        if (!subscriber.receive(this)) continue;
        receivers++;
        if (subscriber.isHoldingUp) tally.laggards = (tally.laggards ?? new Set()).add(subscriber);
      }
    }
    this.totals[Total.pubsubDelivered] += receivers * this.count;
    const { triples } = tally;
    const last = triples.length - 3;
    const isSame = last >= 0 && triples[last] + triples[last + 1] === this.index && triples[last + 2] === receivers;
    if (isSame) triples[last + 1] += this.count;
    else triples.push(this.index, this.count, receivers);
    this.index += this.count;
    this.count = this.sizeBytes = 0;
  }
}
