import type { Command } from 'commander';
import { closeConnection } from '../../client/actions.ts';
import { path } from '../../client/api.ts';
import { clientOf } from '../../client/describe.ts';
import { bytes, count, duration } from '../../client/format.ts';
import type { Connection } from '../../client/shapes.ts';
import { define, group, option } from './command.ts';
import { done, listing } from './output.ts';

export function addConnectionCommands(program: Command): void {
  const connections = group(program, 'connections', 'list and close connections');

  define(connections, {
    usage: 'list',
    summary: 'list connections',
    vhost: 'all',
    run: async ({ api, scope }) =>
      listing(await api.get<Connection[]>(scope === undefined ? 'connections' : path`vhosts/${scope}/connections`), {
        name: (each) => each.name,
        user: (each) => each.user,
        vhost: (each) => each.vhost,
        state: (each) => each.state,
        '>channels': (each) => count(each.channels),
        '>in': (each) => `${bytes(each.recv_oct_details?.rate)}/s`,
        '>out': (each) => `${bytes(each.send_oct_details?.rate)}/s`,
        '>age': (each) => (each.connected_at ? duration(Date.now() - each.connected_at) : undefined),
        client: clientOf,
      }),
  });

  define<{ reason: string }>(connections, {
    usage: 'close <name>',
    summary: 'close a connection, whose unacked messages return to their queues',
    options: [option('--reason <text>', 'what the client is told').default('closed by an operator')],
    examples: ['connections close "10.0.0.7:51234 -> 10.0.0.2:5672" --reason "stuck consumer"'],
    async run({ api, args: [name], options }) {
      await closeConnection(api, name, options.reason);
      return done(`closed connection ${name}`);
    },
  });
}
