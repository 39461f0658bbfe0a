import { z } from 'zod';
import { nearest } from '../src/config/spelling.ts';
import { MiB } from '../src/config/units.ts';
import { integer, size } from '../src/config/values.ts';
import { UsageError } from './errors.ts';
import { MIN_BODY_BYTES } from './load/bodies.ts';
import { PROTOCOLS } from './wire/endpoint.ts';

const MAX_CONSUMERS = 50_000;

const toggle = z.boolean('write true or false');

const sizes = z.preprocess(
  (value) => (Array.isArray(value) ? value : typeof value === 'string' ? value.split(',') : [value]),
  z
    .array(size(MIN_BODY_BYTES, 16 * MiB))
    .min(1, 'give at least one size')
    .max(64, 'give at most 64 sizes'),
);

/** The keys of a workload file. Each is also a flag, with its description as the help. */
export const FIELDS = {
  protocol: z.enum(PROTOCOLS, 'use amqp or redis').default('amqp').describe('amqp, or redis for Pub/Sub'),
  exchange: z
    .enum(['default', 'fanout', 'topic'], 'use default, fanout or topic')
    .default('default')
    .describe('default, fanout or topic'),
  publishers: integer(1, 1000).default(1).describe('publishers'),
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
  headers: integer(0, 64).default(0).describe('headers on each message; any also adds a message id and timestamp'),
  unique_keys: toggle.default(false).describe('never repeat a topic routing key'),
  channels_per_connection: integer(1, 2000).default(1).describe('publishers or consumers that share a connection'),
  link: toggle
    .default(false)
    .describe('compare one Leveret with two linked ones: publishers on one, consumers on the other'),
  patterns: integer(0, 1_000_000).default(0).describe('Redis patterns that are subscribed to and never match'),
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
  const foreign = (workload.protocol === 'redis' ? AMQP_ONLY : (['patterns'] as const)).filter(
    (key) => workload[key] !== FIELDS[key].parse(undefined),
  );
  if (foreign.length > 0) return foreign.map((key) => `${key} does not apply to the ${workload.protocol} protocol`);
  const rules: [broken: boolean, problem: string][] = [
    [prefetch > 0 && ackEvery === 0, 'prefetch has no effect without acks: set ack_every'],
    [prefetch > 0 && ackEvery > prefetch, 'ack_every is above prefetch, so no ack would ever be sent'],
    [workload.unique_keys && workload.exchange !== 'topic', 'unique_keys needs the topic exchange'],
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

/** Deliveries for each publish. */
export function copiesOf({ exchange, queues }: Workload): number {
  return exchange === 'fanout' ? queues : 1;
}
