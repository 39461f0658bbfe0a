import { z } from 'zod';
import { nearest } from '../src/config/spelling.ts';
import { MiB } from '../src/config/units.ts';
import { integer, size } from '../src/config/values.ts';
import { UsageError } from './errors.ts';
import { MIN_BODY_BYTES } from './load/bodies.ts';
import { STANDARD_WORKLOADS } from './standard-workloads.ts';
import { CARRIERS, PROTOCOLS } from './wire/endpoint.ts';

const MAX_CONSUMERS = 200_000;
const HASHED_KEYS = 4096;
const SCALABLE = [
  'publishers',
  'queues',
  'consumers',
  'size',
  'window',
  'backlog',
  'headers',
  'hops',
  'groups',
  'transaction',
  'patterns',
  'rate',
  'slow',
] as const;

const toggle = z.boolean('write true or false');

const asList = (value: unknown): unknown =>
  Array.isArray(value) ? value : typeof value === 'string' ? value.split(',') : [value];

function oneOf<const T extends readonly [string, ...string[]]>(choices: T, purpose: string) {
  const list = `${choices.slice(0, -1).join(', ')} or ${choices.at(-1)}`;
  return z
    .enum(choices, `use ${list}`)
    .default(choices[0] as never)
    .describe(`${purpose}: ${list}`);
}

const sizes = z.preprocess(
  asList,
  z
    .array(size(MIN_BODY_BYTES, 128 * MiB))
    .min(1, 'give at least one size')
    .max(64, 'give at most 64 sizes'),
);

/** The keys of a workload file. Each is also a flag, with its description as the help. */
export const FIELDS = {
  protocol: z.enum(PROTOCOLS, 'use amqp or redis').default('amqp').describe('amqp, or redis for Pub/Sub'),
  exchange: oneOf(['default', 'fanout', 'topic', 'headers', 'hash'], 'how messages are routed'),
  publishers: integer(1, 10_000).default(1).describe('publishers'),
  queues: integer(1, MAX_CONSUMERS).default(1).describe('queues, or Redis subscribers'),
  consumers: integer(1, 1000).default(1).describe('consumers on each queue'),
  size: sizes.default([256]).describe('body size, or several to take in turn, such as 100,1KiB'),
  window: integer(1, 10_000_000).default(10_000).describe('messages that publishers may be ahead of delivery'),
  persistent: toggle.default(false).describe('publish persistent messages'),
  confirms: integer(0, 1_000_000).default(0).describe('confirms in flight for each publisher; 0 is no confirms'),
  prefetch: integer(0, 65_535).default(0).describe('prefetch; 0 is no limit'),
  ack_every: integer(0, 65_535).default(0).describe('deliveries for each ack; 0 is no-ack'),
  rate: integer(0, 10_000_000).default(0).describe('publishes a second, to compare latency; 0 is flat out'),
  backlog: integer(0, 1_000_000_000).default(0).describe('fill the queues with this many messages, then drain them'),
  headers: integer(0, 200).default(0).describe('headers on each message; any also adds a message id and timestamp'),
  unique_keys: toggle.default(false).describe('never repeat a routing key'),
  channels_per_connection: integer(1, 2000).default(1).describe('publishers or consumers that share a connection'),
  link: toggle
    .default(false)
    .describe('compare one Leveret with two linked ones: publishers on one, consumers on the other'),
  patterns: integer(0, 1_000_000).default(0).describe('Redis patterns that are subscribed to and never match'),
  carrier: oneOf(CARRIERS, 'what the connections run over'),
  client: oneOf(['native', 'amqplib'], 'what makes the load'),
  transient_queues: toggle.default(false).describe('declare the queues and exchanges as not durable'),
  hops: integer(0, 100).default(0).describe('exchanges that a message passes before the one that routes it'),
  priorities: integer(0, 255).default(0).describe('priorities to take in turn'),
  groups: integer(0, 60_000).default(0).describe('message groups to take in turn'),
  ttl: integer(0, 86_400_000).default(0).describe('ms of TTL on queues and messages; none may expire'),
  dead_letter: toggle.default(false).describe('every message first expires in another queue'),
  delay: integer(0, 10_000).default(0).describe('ms for which a delayed exchange holds each message'),
  get: toggle.default(false).describe('consumers poll with basic.get'),
  transaction: integer(0, 100_000).default(0).describe('most publishes in a transaction; 0 is none'),
  reply: toggle.default(false).describe('consumers send each message back, by direct reply-to'),
  churn: oneOf(['none', 'connection', 'queue', 'binding'], 'what is made and removed for each message'),
  slow: integer(0, 1000).default(0).describe('further queues of a fan-out, whose consumers read slowly'),
  beside: oneOf(['none', ...Object.keys(STANDARD_WORKLOADS)], '').describe('a standard workload that runs meanwhile'),
  scales: z
    .preprocess(asList, z.array(z.enum(SCALABLE, `use any of ${SCALABLE.join(', ')}`)))
    .default(['window'])
    .describe('the keys that --scale multiplies'),
};

const AMQP_ONLY = [
  'consumers',
  'persistent',
  'prefetch',
  'ack_every',
  'backlog',
  'headers',
  'channels_per_connection',
  'link',
  'client',
  'transient_queues',
  'hops',
  'priorities',
  'groups',
  'ttl',
  'dead_letter',
  'delay',
  'get',
  'transaction',
  'reply',
  'churn',
  'slow',
] as const;

/** Each has clients or checks of its own, so a workload has at most one. */
const MODES = [
  'client',
  'priorities',
  'groups',
  'dead_letter',
  'delay',
  'get',
  'reply',
  'churn',
  'slow',
  'link',
] as const;

const schema = z.object(FIELDS);

export type Workload = Readonly<z.output<typeof schema> & { name: string }>;

/** Unchecked values, from a file or from flags. */
export type Fields = Record<string, unknown>;

/** Reports every problem at once, each on a line that starts with `source`. */
export function parseWorkload(name: string, fields: Fields, source: string = name): Workload {
  const { data, error } = schema.safeParse(fields);
  const problems = [
    ...unknownKeys(fields),
    ...(data ? conflicts(data) : error.issues.map(({ path, message }) => `${String(path[0])}: ${message}`)),
  ];
  if (data && problems.length === 0) return { name, ...data };
  throw new UsageError(problems.map((problem) => `${source}: ${problem}`).join('\n'));
}

function unknownKeys(fields: Fields): string[] {
  const known = Object.keys(FIELDS);
  return Object.keys(fields)
    .filter((key) => !known.includes(key))
    .map((key) => {
      const likely = nearest(key, known, String);
      return `unknown key ${key}: ${likely ? `write ${likely}` : `the keys are ${known.join(', ')}`}`;
    });
}

function conflicts(workload: Omit<Workload, 'name'>): string[] {
  const { prefetch, ack_every: ackEvery, backlog } = workload;
  const { exchange, publishers, queues, consumers, confirms, transaction } = workload;
  const isSet = (key: keyof typeof FIELDS): boolean => workload[key] !== FIELDS[key].parse(undefined);
  const isHashedOrMatched = exchange === 'hash' || exchange === 'headers';
  const modes = MODES.filter(isSet);
  const foreign = (workload.protocol === 'redis' ? AMQP_ONLY : (['patterns'] as const)).filter(isSet);
  if (foreign.length > 0) return foreign.map((key) => `${key} does not apply to the ${workload.protocol} protocol`);
  const rules: [broken: boolean, problem: string][] = [
    [prefetch > 0 && ackEvery === 0, 'prefetch has no effect without acks: set ack_every'],
    [prefetch > 0 && ackEvery > prefetch, 'ack_every is above prefetch, so no ack would ever be sent'],
    [
      workload.unique_keys && exchange !== 'topic' && exchange !== 'hash',
      'unique_keys needs the topic exchange, or hash',
    ],
    [modes.length > 1, `${modes.join(' and ')} cannot be combined`],
    [
      isHashedOrMatched && (workload.protocol === 'redis' || modes.length > 0),
      `the ${exchange} exchange needs plain AMQP clients`,
    ],
    [workload.protocol === 'redis' && workload.carrier === 'websocket', 'WebSocket carries AMQP only'],
    [exchange === 'headers' && workload.headers === 0, 'the headers exchange needs headers'],
    [
      exchange === 'default' && (['hops', 'dead_letter', 'delay'] as const).some(isSet),
      'hops, dead_letter and delay need an exchange',
    ],
    [isSet('hops') && (isSet('dead_letter') || isSet('delay')), 'hops cannot be combined with dead_letter or delay'],
    [
      (exchange === 'hash' || isSet('priorities')) && consumers > 1,
      'hash and priorities need one consumer on each queue',
    ],
    [
      (isSet('priorities') || isSet('groups') || isSet('reply')) && queues > 1,
      'priorities, groups and reply need one queue',
    ],
    [isSet('groups') && ackEvery !== 1, 'groups need ack_every = 1'],
    [
      isSet('reply') && (consumers > 1 || backlog > 0 || ackEvery > 0),
      'reply needs one consumer, no acks and no backlog',
    ],
    [isSet('slow') && exchange !== 'fanout', 'slow needs the fanout exchange'],
    [
      transaction > 0 && (confirms > 0 || isSet('churn') || isSet('client')),
      'transaction cannot be combined with confirms, churn or client',
    ],
    [
      isSet('churn') && (exchange !== 'topic' || publishers !== queues || consumers > 1 || confirms > 0),
      'churn needs the topic exchange, a queue and a consumer for each publisher, and no confirms',
    ],
    [
      isSet('client') &&
        (isSet('carrier') ||
          isSet('headers') ||
          isSet('ttl') ||
          isSet('unique_keys') ||
          isSet('channels_per_connection')),
      'amqplib sends plain messages over TCP, on one channel of each connection',
    ],
    [
      isSet('link') && (isSet('carrier') || isSet('hops') || isSet('beside')),
      'link cannot be combined with carrier, hops or beside',
    ],
    [backlog > 0 && workload.confirms === 0, 'backlog needs confirms, to tell when the queues are full'],
    [backlog > 0 && workload.rate > 0, 'backlog runs flat out: leave rate out'],
    [workload.queues * workload.consumers > MAX_CONSUMERS, `queues times consumers is above ${MAX_CONSUMERS}`],
  ];
  return rules.filter(([broken]) => broken).map(([, problem]) => problem);
}

/** A backlog is measured twice in each run. */
export function rowNames({ name, backlog }: Workload): string[] {
  return backlog > 0 ? [`${name}-fill`, `${name}-drain`] : [name];
}

/** The same workload with each key of its `scales` multiplied. */
export function scaled({ name, ...fields }: Workload, factor: number): Workload {
  const grown = fields.scales.map((key) => [
    key,
    key === 'size' ? fields.size.map((bytes) => bytes * factor) : fields[key] * factor,
  ]);
  return parseWorkload(`${name}-x${factor}`, { ...fields, ...Object.fromEntries(grown) });
}

/** How many keys, priorities or groups a publisher takes in turn, if order holds only within each. Otherwise 0. */
export function strandsOf({ exchange, unique_keys: uniqueKeys, priorities, groups }: Workload): number {
  return exchange === 'hash' && !uniqueKeys ? HASHED_KEYS : priorities || groups;
}

export function connectionsOf(workload: Workload): number {
  const { publishers, queues, consumers, slow, channels_per_connection: perConnection } = workload;
  return Math.ceil(publishers / perConnection) + Math.ceil((queues * consumers) / perConnection) + slow;
}

/** Deliveries for each publish. */
export function copiesOf({ exchange, queues }: Workload): number {
  return exchange === 'fanout' ? queues : 1;
}
