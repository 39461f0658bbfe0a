import type { Command } from 'commander';
import { path } from '../../client/api.ts';
import { define } from './command.ts';
import { EXIT, Failure } from './exit.ts';
import { done } from './output.ts';

export function defineLimit(parent: Command, owner: 'vhost' | 'user', kinds: string[], example: string): void {
  define(parent, {
    usage: `limit <${owner}> <limit> <value>`,
    summary: `set a ${owner}'s ${kinds.join(' or ')}, or lift it with "none"`,
    examples: [example],
    async run({ api, args: [name, kind, value] }) {
      if (!kinds.includes(kind)) throw new Failure(EXIT.usage, `the limit must be ${kinds.join(' or ')}`);
      if (!/^(\d+|none)$/.test(value)) throw new Failure(EXIT.usage, 'the value must be a whole number, or "none"');
      const route = path`${owner}-limits/${name}/${kind}`;
      await (value === 'none' ? api.send('DELETE', route) : api.send('PUT', route, { value: Number(value) }));
      return done(`${kind} of ${owner} ${name}: ${value}`);
    },
  });
}
