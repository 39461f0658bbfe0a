import type { Command } from 'commander';
import { queuePath } from '../../client/actions.ts';
import { within, withQuery } from '../../client/api.ts';
import { traitsOf } from '../../client/describe.ts';
import { count, duration, pairs, rate } from '../../client/format.ts';
import { type Binding, type Queue, rateOf, type Table } from '../../client/shapes.ts';
import type { HolderJson } from '../../http/shapes.ts';
import { BINDING_COLUMNS, isExplicit } from './bindings.ts';
import { define, group, option } from './command.ts';
import { addPair, integerFrom } from './input.ts';
import { done, facts, listing, section } from './output.ts';

const SORT_FIELDS: Record<string, string> = {
  ready: 'messages_ready',
  unacked: 'messages_unacknowledged',
  consumers: 'consumers',
  in: 'message_stats.publish_details.rate',
  out: 'message_stats.deliver_get_details.rate',
};

function describe(queue: Queue, bindings: Binding[]): string[] {
  return [
    ...facts({
      queue: queue.name,
      vhost: queue.vhost,
      kind: traitsOf(queue).join(', ') || 'durable',
      messages: `${count(queue.messages_ready)} ready, ${count(queue.messages_unacknowledged)} unacked, ${count(queue.messages_delayed)} waiting to retry`,
      rates: `${rate(rateOf(queue, 'publish'))} in, ${rate(rateOf(queue, 'deliver_get'))} out`,
      arguments: pairs(queue.arguments),
      policy: queue.policy,
      'operator policy': queue.operator_policy,
      'from policies': pairs(queue.effective_policy_definition),
    }),
    ...section('Consumers', queue.consumer_details ?? [], {
      tag: (consumer) => consumer.consumer_tag,
      channel: (consumer) => consumer.channel_details.name,
      '>prefetch': (consumer) => count(consumer.prefetch_count),
      acks: (consumer) => (consumer.ack_required ? 'yes' : 'no'),
    }),
    ...section('Bindings', bindings, BINDING_COLUMNS),
  ];
}

export function addQueueCommands(program: Command): void {
  const queues = group(program, 'queues', 'list, show, declare and delete queues');

  define<{ name?: string; sort?: string; limit?: number }>(queues, {
    usage: 'list',
    summary: 'list queues, with their depth and rates',
    vhost: 'all',
    options: [
      option('--name <text>', 'only those whose names contain this'),
      option('--sort <column>', 'put the largest first').choices(Object.keys(SORT_FIELDS)),
      option('--limit <count>', 'show no more than this', integerFrom(1)),
    ],
    examples: ['queues --sort ready --limit 10', "leveret queues --json | jq -r '.[] | select(.consumers == 0).name'"],
    async run({ api, scope, options: { name = '', sort, limit } }) {
      const order = sort === undefined ? {} : { sort: SORT_FIELDS[sort], sort_reverse: true };
      const all = await api.get<Queue[]>(within('queues', scope), order);
      return listing(all.filter((queue) => queue.name.includes(name)).slice(0, limit), {
        vhost: (queue) => queue.vhost,
        name: (queue) => queue.name,
        '>ready': (queue) => count(queue.messages_ready),
        '>unacked': (queue) => count(queue.messages_unacknowledged),
        '>consumers': (queue) => count(queue.consumers),
        '>in': (queue) => rate(rateOf(queue, 'publish')),
        '>out': (queue) => rate(rateOf(queue, 'deliver_get')),
        policy: (queue) => queue.policy ?? undefined,
      });
    },
  });

  define(queues, {
    usage: 'show <name>',
    summary: 'show a queue, with its consumers and bindings',
    vhost: 'one',
    async run({ api, args: [name], vhost }) {
      const route = queuePath({ vhost, name });
      const queue = await api.get<Queue>(route);
      const bindings = (await api.get<Binding[]>(`${route}/bindings`)).filter(isExplicit);
      return { data: { ...queue, bindings }, lines: () => describe(queue, bindings) };
    },
  });

  define(queues, {
    usage: 'unacked [name]',
    summary: 'show who holds unacked messages, the longest held first',
    vhost: 'all',
    async run({ api, args: [name], vhost, scope }) {
      const route = name === undefined ? within('unacked', scope) : `${queuePath({ vhost, name })}/unacked`;
      return listing(await api.get<HolderJson[]>(route), {
        vhost: (holder) => holder.queue.vhost,
        queue: (holder) => holder.queue.name,
        '>messages': (holder) => count(holder.count),
        '>oldest': (holder) => duration(holder.oldest_ms),
        consumer: (holder) => holder.consumer_tag ?? 'basic.get',
        user: (holder) => holder.channel_details.user,
        connection: (holder) => holder.channel_details.connection_name,
      });
    },
  });

  define<{ transient?: boolean; arg?: Table }>(queues, {
    usage: 'declare <name>',
    summary: 'declare a durable queue',
    vhost: 'one',
    options: [
      option('--transient', 'do not keep it over a restart'),
      option('--arg <key=value>', 'a queue argument; repeat it for more', addPair),
    ],
    examples: ['queues declare orders --arg x-max-length=100000 --arg x-overflow=reject-publish'],
    async run({ api, args: [name], vhost, options }) {
      await api.send('PUT', queuePath({ vhost, name }), { durable: !options.transient, arguments: options.arg ?? {} });
      return done(`declared queue ${name}`);
    },
  });

  define<{ ifEmpty?: boolean; ifUnused?: boolean }>(queues, {
    usage: 'delete <name>',
    summary: 'delete a queue and its messages',
    vhost: 'one',
    options: [option('--if-empty', 'refuse if it has messages'), option('--if-unused', 'refuse if it has consumers')],
    async run({ api, args: [name], vhost, options }) {
      const conditions = { 'if-empty': options.ifEmpty, 'if-unused': options.ifUnused };
      await api.send('DELETE', withQuery(queuePath({ vhost, name }), conditions));
      return done(`deleted queue ${name}`);
    },
  });
}
