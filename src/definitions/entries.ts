/** The entries of a definitions file, in every spelling that RabbitMQ's HTTP API and command line have written. */
import { z } from 'zod';

const isPairs = (value: unknown): value is [string, unknown][] =>
  Array.isArray(value) && value.every((pair) => Array.isArray(pair) && pair.length === 2);

/** Erlang's JSON writes an empty map as `[]`, and some maps as lists of pairs. */
const mapOf = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (isPairs(value) ? Object.fromEntries(value) : (value ?? {})), schema);

const text = z.string().refine((value) => value.isWellFormed(), 'it has half of a surrogate pair');
const table = mapOf(z.record(text, z.unknown()));
const limits = mapOf(z.record(text, z.number()));
const flag = z.union(
  [z.boolean(), z.enum(['true', 'false']).transform((word) => word === 'true')],
  'expected true or false',
);
const tags = z.union(
  [z.array(text), text.transform((list) => list.split(',').flatMap((tag) => tag.trim() || []))],
  'expected a list of strings',
);
const ignored = z.unknown().optional();
const vhost = z.string({
  error: ({ input }) =>
    input === undefined ? 'missing; the export of one vhost must be imported into a vhost' : undefined,
});

const vhostSettings = { description: text.nullish(), tags: tags.nullish(), default_queue_type: text.nullish() };
const policyBody = {
  pattern: text,
  'apply-to': text.default('all'),
  priority: z.number().default(0),
  definition: table,
};

export const ENTRIES = {
  vhosts: z.object({
    name: text,
    ...vhostSettings,
    metadata: mapOf(z.object({ ...vhostSettings, protected_from_deletion: flag.optional() })),
    limits,
    tracing: flag.optional(),
  }),
  users: z.object({
    name: text,
    tags: tags.optional(),
    password: text.optional(),
    password_hash: text.nullish(),
    hashing_algorithm: text.nullish(),
    limits,
  }),
  permissions: z.object({ user: text, vhost, configure: text, write: text, read: text }),
  topic_permissions: z.object({ user: text, vhost, exchange: text, write: text, read: text }),
  global_parameters: z.object({ name: text, value: z.unknown() }),
  parameters: z.object({ vhost, component: text, name: text, value: z.unknown() }),
  policies: z.object({ vhost, name: text, ...policyBody }),
  exchanges: z.object({
    vhost,
    name: text,
    type: text,
    durable: flag.default(true),
    auto_delete: flag.default(false),
    internal: flag.default(false),
    arguments: table,
  }),
  queues: z.object({
    vhost,
    name: text,
    type: text.optional(),
    durable: flag.default(true),
    auto_delete: flag.default(false),
    arguments: table,
    node: ignored,
  }),
  bindings: z.object({
    vhost,
    source: text,
    destination: text,
    destination_type: z.enum(['queue', 'exchange']),
    routing_key: text.default(''),
    arguments: table,
    properties_key: ignored,
  }),
};

/** The `value` of the parameters that Leveret has. */
export const PARAMETER_VALUES = { limits, policy: mapOf(z.object(policyBody)), clusterName: text };

export type Entry<S extends keyof typeof ENTRIES> = z.output<(typeof ENTRIES)[S]>;
