import { DURABLE, PUBSUB } from './standard-workloads.ts';
import type { Fields } from './workload.ts';

const ACKED = { prefetch: 100, ack_every: 1 };
const FANOUT = { exchange: 'fanout', queues: 100, window: 2000, scales: ['queues'] };
const CHURN = { exchange: 'topic', publishers: 16, queues: 16, scales: ['publishers', 'queues'] };
const QUIET = { rate: 1000, scales: ['rate'] };

export const WIDE_WORKLOADS: Readonly<Record<string, Fields>> = {
  properties: { headers: 12, size: 700, scales: ['headers'] },
  'properties-fanout': { ...FANOUT, headers: 12, size: 700, window: 1000 },
  'properties-durable': { ...DURABLE, headers: 12, size: 700 },
  'sizes-odd': { size: [17, 333, 1021, 91, 4099, 61, 2503], scales: ['size'] },
  'sizes-mixed': { size: [100, 9001, 250, 70_001, 1500, 33, 300_007, 777], window: 400, scales: ['size'] },
  'size-1m': { size: 1_000_003, window: 16, scales: ['size'] },
  'size-16m': { size: '16MiB', window: 3 },
  'keys-unique': { exchange: 'topic', queues: 100, unique_keys: true, scales: ['queues'] },
  'exchange-headers': { exchange: 'headers', queues: 100, headers: 4, window: 5000, scales: ['queues'] },
  'exchange-hash': { exchange: 'hash', queues: 16, scales: ['queues'] },
  'exchange-chain': { exchange: 'topic', queues: 10, hops: 4, scales: ['hops'] },
  priorities: { priorities: 5, ...ACKED },
  ttl: { ttl: 600_000, ...ACKED },
  'dead-letters': { exchange: 'fanout', dead_letter: true, window: 5000 },
  delays: { exchange: 'topic', delay: 10, window: 10_000 },
  groups: { groups: 1000, consumers: 8, ...ACKED, scales: ['groups', 'window'] },
  'prefetch-1': { consumers: 16, prefetch: 1, ack_every: 1, window: 1000, scales: ['consumers'] },
  get: { get: true, consumers: 16, ack_every: 1, window: 1000, scales: ['consumers'] },
  transactions: { publishers: 8, queues: 8, transaction: 10, persistent: true, ...ACKED, scales: ['transaction'] },
  'request-reply': { reply: true, publishers: 16, window: 16, scales: ['publishers', 'window'] },
  channels: { publishers: 300, queues: 300, channels_per_connection: 300, ...ACKED, scales: ['publishers', 'queues'] },
  'publishers-1000': { publishers: 1000, confirms: 1, scales: ['publishers'] },
  'subscribers-10000': { ...FANOUT, queues: 10_000, channels_per_connection: 10, transient_queues: true, window: 20 },
  'churn-connections': { ...CHURN, churn: 'connection' },
  'churn-queues': { ...CHURN, churn: 'queue' },
  'churn-bindings': { ...CHURN, churn: 'binding' },
  'slow-consumer': { ...FANOUT, queues: 20, slow: 1, scales: ['slow'] },
  tls: { carrier: 'tls', size: '1KiB' },
  'tls-fanout': { ...FANOUT, carrier: 'tls' },
  websocket: { carrier: 'websocket', size: '1KiB' },
  'websocket-fanout': { ...FANOUT, carrier: 'websocket' },
  amqplib: { client: 'amqplib', window: 2000 },
  'amqplib-durable': { client: 'amqplib', ...DURABLE, ack_every: 1, window: 2000 },
  'quiet-beside-fanout': { ...QUIET, beside: 'fanout-100' },
  'quiet-beside-durable': { ...QUIET, beside: 'durable-1k' },
  'quiet-beside-64k': { ...QUIET, beside: 'one-64k' },
  'pubsub-matching': {
    protocol: 'redis',
    exchange: 'topic',
    queues: 200,
    unique_keys: true,
    window: 5000,
    scales: ['queues'],
  },
  'pubsub-idle-patterns': { ...PUBSUB, patterns: 1000, window: 2000, scales: ['patterns'] },
  'pubsub-channels': { protocol: 'redis', queues: 1000, scales: ['queues'] },
  'pubsub-unpipelined': { ...PUBSUB, publishers: 50, confirms: 1, scales: ['publishers'] },
  'pubsub-10000': { ...PUBSUB, queues: 10_000, window: 20 },
};
