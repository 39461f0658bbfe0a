import type { Command } from 'commander';
import { path } from '../../client/api.ts';
import { count, pairs } from '../../client/format.ts';
import type { Vhost, VhostLimits } from '../../client/shapes.ts';
import { define, group, option } from './command.ts';
import { defineLimit } from './limits.ts';
import { done, listing } from './output.ts';

export function addVhostCommands(program: Command): void {
  const vhosts = group(program, 'vhosts', 'list, add, limit and delete vhosts');

  define(vhosts, {
    usage: 'list',
    summary: 'list vhosts, with their limits',
    async run({ api }) {
      const all = await api.get<Vhost[]>('vhosts');
      const limits = new Map((await api.get<VhostLimits[]>('vhost-limits')).map(({ vhost, value }) => [vhost, value]));
      return listing(
        all.map((vhost) => ({ ...vhost, limits: limits.get(vhost.name) ?? {} })),
        {
          name: (vhost) => vhost.name,
          '>ready': (vhost) => count(vhost.messages_ready),
          '>unacked': (vhost) => count(vhost.messages_unacknowledged),
          limits: (vhost) => pairs(vhost.limits),
          description: (vhost) => vhost.description,
        },
      );
    },
  });

  define<{ description?: string }>(vhosts, {
    usage: 'add <name>',
    summary: 'add a vhost, or change its description',
    options: [option('--description <text>', 'what it is for')],
    examples: ['vhosts add shop --description "Orders and billing"'],
    async run({ api, args: [name], options: { description } }) {
      const before = await api.find<Vhost>(path`vhosts/${name}`);
      await api.send('PUT', path`vhosts/${name}`, { ...before, description: description ?? before?.description });
      return done(before ? `vhost ${name} exists` : `added vhost ${name}`);
    },
  });

  defineLimit(vhosts, 'vhost', ['max-connections', 'max-queues'], 'vhosts limit shop max-queues 500');

  define(vhosts, {
    usage: 'delete <name>',
    summary: 'delete a vhost, with all its queues and messages',
    async run({ api, args: [name] }) {
      await api.send('DELETE', path`vhosts/${name}`);
      return done(`deleted vhost ${name}`);
    },
  });
}
