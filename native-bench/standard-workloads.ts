import type { Fields } from './workload.ts';

export const DURABLE = { size: '1KiB', persistent: true, confirms: 1000, prefetch: 1000, ack_every: 100 };
/** `--scale` gives it more queues. */
const MANY = { scales: ['queues'] };
export const PUBSUB = { protocol: 'redis', exchange: 'fanout' };

export const STANDARD_WORKLOADS: Readonly<Record<string, Fields>> = {
  'fanout-10': { exchange: 'fanout', queues: 10, size: 256, window: 10_000, ...MANY },
  'fanout-100': { exchange: 'fanout', queues: 100, size: 256, window: 2000, ...MANY },
  'fanout-1000': { exchange: 'fanout', queues: 1000, size: 256, window: 200, ...MANY },
  'fanout-100-16k': { exchange: 'fanout', queues: 100, size: '16KiB', window: 100, ...MANY },
  'fanout-durable': { exchange: 'fanout', queues: 100, ...DURABLE, window: 1000, ...MANY },
  'one-16': { size: 16, window: 20_000 },
  'one-1k': { size: '1KiB', window: 10_000 },
  'one-64k': { size: '64KiB', window: 200 },
  'durable-1k': { ...DURABLE, window: 10_000 },
  'durable-sync': {
    publishers: 32,
    queues: 32,
    size: '1KiB',
    persistent: true,
    confirms: 1,
    ack_every: 1,
    window: 20_000,
  },
  'work-queue': { publishers: 4, consumers: 16, size: 512, prefetch: 100, ack_every: 1, window: 10_000 },
  'topic-1000': { exchange: 'topic', queues: 1000, size: 256, window: 20_000, ...MANY },
  backlog: { ...DURABLE, backlog: 3_000_000, size: 256, confirms: 10_000, scales: ['backlog'] },
  'latency-1': { size: 256, rate: 10_000, scales: ['rate'] },
  'latency-100': { exchange: 'fanout', queues: 100, size: 256, rate: 200, scales: ['rate'] },
  'link-queue': { link: true, size: '1KiB', window: 10_000 },
  'link-durable': { link: true, ...DURABLE, window: 10_000 },
  'link-fanout': { link: true, exchange: 'fanout', queues: 100, size: 256, window: 2000 },
  'pubsub-1': { ...PUBSUB, size: 16, window: 20_000 },
  'pubsub-100': { ...PUBSUB, queues: 100, size: 256, window: 2000, ...MANY },
  'pubsub-1000': { ...PUBSUB, queues: 1000, size: 256, window: 200, ...MANY },
  'pubsub-100-16k': { ...PUBSUB, queues: 100, size: '16KiB', window: 100, ...MANY },
  'pubsub-patterns': { ...PUBSUB, size: 256, window: 2000, patterns: 10_000, scales: ['patterns'] },
};
