import type { Command } from 'commander';
import { exchangeName, exchangePath } from '../../client/actions.ts';
import { within, withQuery } from '../../client/api.ts';
import { traitsOf } from '../../client/describe.ts';
import { counted, duration, pairs } from '../../client/format.ts';
import type { Exchange, Table } from '../../client/shapes.ts';
import type { DelayedJson } from '../../http/shapes.ts';
import { define, group, option } from './command.ts';
import { EXIT, Failure } from './exit.ts';
import { addPair } from './input.ts';
import { browse, type Window, windowOptions } from './message-view.ts';
import { done, listing } from './output.ts';

export function addExchangeCommands(program: Command): void {
  const exchanges = group(program, 'exchanges', 'list, declare and delete exchanges; see delayed messages');

  define(exchanges, {
    usage: 'list',
    summary: 'list exchanges',
    vhost: 'all',
    run: async ({ api, scope }) =>
      listing(await api.get<Exchange[]>(within('exchanges', scope)), {
        vhost: (exchange) => exchange.vhost,
        name: (exchange) => exchangeName(exchange.name),
        type: (exchange) => exchange.type,
        features: (exchange) => [...traitsOf(exchange), pairs(exchange.arguments)].filter(Boolean).join(', '),
      }),
  });

  define<{ type: string; transient?: boolean; internal?: boolean; arg?: Table }>(exchanges, {
    usage: 'declare <name>',
    summary: 'declare a durable exchange',
    vhost: 'one',
    options: [
      option('--type <type>', 'direct, fanout, topic, headers, x-consistent-hash or x-delayed-message').default(
        'direct',
      ),
      option('--transient', 'do not keep it over a restart'),
      option('--internal', 'only other exchanges may publish to it'),
      option('--arg <key=value>', 'an exchange argument; repeat it for more', addPair),
    ],
    examples: ['exchanges declare events --type topic'],
    async run({ api, args: [name], vhost, options: { type, transient, internal = false, arg = {} } }) {
      await api.send('PUT', exchangePath({ vhost, name }), { type, durable: !transient, internal, arguments: arg });
      return done(`declared exchange ${name}`);
    },
  });

  define<{ ifUnused?: boolean }>(exchanges, {
    usage: 'delete <name>',
    summary: 'delete an exchange and its bindings',
    vhost: 'one',
    options: [option('--if-unused', 'refuse if it has bindings')],
    async run({ api, args: [name], vhost, options }) {
      await api.send('DELETE', withQuery(exchangePath({ vhost, name }), { 'if-unused': options.ifUnused }));
      return done(`deleted exchange ${name}`);
    },
  });

  define<Window>(exchanges, {
    usage: 'delayed <name>',
    summary: 'show the messages that a delayed exchange holds',
    vhost: 'one',
    options: windowOptions(),
    run: ({ api, args: [name], vhost, options }) =>
      browse<DelayedJson>(
        api,
        `${exchangePath({ vhost, name })}/delayed`,
        options,
        ({ id, due_at }) => `id ${id}, due in ${duration(due_at - Date.now())}`,
      ),
  });

  define(exchanges, {
    usage: 'cancel <name> <id>',
    summary: 'drop the delayed message with this id, or "all"',
    vhost: 'one',
    examples: ['exchanges cancel reminders 1042'],
    async run({ api, args: [name, id], vhost }) {
      if (!/^(\d+|all)$/.test(id)) throw new Failure(EXIT.usage, 'give an id from "exchanges delayed", or "all"');
      const route = `${exchangePath({ vhost, name })}/delayed${id === 'all' ? '' : `/${id}`}`;
      const result = await api.send<{ cancelled: number }>('DELETE', route);
      return done(`cancelled ${counted(result.cancelled, 'message')}`, result);
    },
  });
}
