import { randomBytes } from 'node:crypto';
import type { Workload } from '../workload.ts';

/** Fixed widths let a publisher rewrite a number in place. */
export const INDEX_DIGITS = 5;

const HASH_WEIGHT = '10';

export const hexIndex = (index: number): string => index.toString(16).padStart(INDEX_DIGITS, '0');

/**
 * One run's names, and which queue each message is for. Except under fan-out, publishers and queues are dealt out to
 * each other like cards, and a publisher with several queues takes them in turn.
 */
export class Routes {
  readonly prefix: string = `bench.${randomBytes(4).toString('hex')}`;
  /** The one that the queues are bound to. */
  readonly exchange: string;
  /** The exchanges that a message passes, from the one that it is published to. */
  readonly chain: string[];
  private readonly workload: Workload;

  constructor(workload: Workload) {
    this.workload = workload;
    this.exchange = workload.exchange === 'default' ? '' : this.prefix;
    const length = workload.dead_letter ? 1 : workload.hops;
    this.chain = [...Array.from({ length }, (_, hop) => `${this.prefix}.hop${hop}`), this.exchange];
  }

  queueName(queue: number): string {
    return `${this.prefix}.${hexIndex(queue)}`;
  }

  /** The routing key, or Redis channel, that leads to a queue. Only a topic or a hash has `lastWord`, which starts with a dot. */
  keyOf(queue: number, lastWord: string): string {
    const { exchange, protocol } = this.workload;
    if (exchange === 'default') return this.queueName(queue);
    if (exchange === 'hash') return `orders${lastWord}`;
    const topic = `orders.${hexIndex(queue)}${lastWord}`;
    // With no exchange of its own, a run on Redis keeps apart from others by its channels' names.
    if (protocol === 'redis') return exchange === 'topic' ? `${this.prefix}.${topic}` : this.prefix;
    return exchange === 'topic' ? topic : '';
  }

  /** The binding key, or what a subscriber subscribes to. */
  bindingOf(queue: number): string {
    return this.workload.exchange === 'hash' ? HASH_WEIGHT : this.keyOf(queue, '.*');
  }

  /** A Redis pattern that no channel of the run matches. They differ in prefix, suffix and middle by turns. */
  idlePattern(index: number): string {
    return [`user.${index}.*`, `*.user.${index}`, `bench.*.user${index}.*`][index % 3];
  }

  /** How far apart the sequences that one queue gets from this publisher are. */
  strideOf(publisher: number): number {
    const { exchange, publishers, queues } = this.workload;
    return exchange === 'fanout' || exchange === 'hash' ? 1 : Math.max(1, Math.ceil((queues - publisher) / publishers));
  }

  /** `turn` is the sequence modulo the stride. */
  queueOf(publisher: number, turn: number): number {
    const { publishers, queues } = this.workload;
    return (publisher % queues) + turn * publishers;
  }

  /** The first sequence that the queue gets from the publisher, or -1 if it gets none. */
  firstSequence(publisher: number, queue: number): number {
    if (this.workload.exchange === 'fanout' || this.workload.exchange === 'hash') return 0;
    const turn = (queue - this.queueOf(publisher, 0)) / this.workload.publishers;
    return Number.isInteger(turn) && turn >= 0 ? turn : -1;
  }
}
