import type { Command } from 'commander';
import { path, within } from '../../client/api.ts';
import { pairIn, pairs } from '../../client/format.ts';
import type { Policy } from '../../client/shapes.ts';
import { define, group, option } from './command.ts';
import { EXIT, Failure } from './exit.ts';
import { integerFrom } from './input.ts';
import { done, listing } from './output.ts';

interface Kind {
  operator?: boolean;
}

const operatorOption = () =>
  option('--operator', "operator policies, which cap what users' policies and arguments ask");
const kindOf = ({ operator }: Kind): string => (operator ? 'operator-policies' : 'policies');

function settingIn(text: string): [string, unknown] {
  const pair = pairIn(text);
  if (pair === undefined) throw new Failure(EXIT.usage, `write each setting as KEY=VALUE, not ${text}`);
  return pair;
}

export function addPolicyCommands(program: Command): void {
  const policies = group(program, 'policies', 'list, set and delete policies');

  define<Kind>(policies, {
    usage: 'list',
    summary: 'list policies',
    vhost: 'all',
    options: [operatorOption()],
    run: async ({ api, scope, options }) =>
      listing(await api.get<Policy[]>(within(kindOf(options), scope)), {
        vhost: (policy) => policy.vhost,
        name: (policy) => policy.name,
        pattern: (policy) => policy.pattern,
        'applies to': (policy) => policy['apply-to'],
        '>priority': (policy) => String(policy.priority),
        definition: (policy) => pairs(policy.definition),
      }),
  });

  define<Kind & { applyTo?: string; priority: number }>(policies, {
    usage: 'set <name> <pattern> <settings...>',
    summary: 'add or replace a policy, which acts on matching queues and exchanges at once',
    details: 'The pattern is a regular expression for names. Each setting is KEY=VALUE.',
    vhost: 'one',
    options: [
      option('--apply-to <kind>', 'queues, exchanges or all (default: all, or queues with --operator)'),
      option('--priority <number>', 'the highest matching policy wins', integerFrom(-Infinity)).default(0),
      operatorOption(),
    ],
    examples: [
      "policies set retries '^orders\\.' delivery-limit=5 dead-letter-exchange=failed --apply-to queues",
      "policies set cap '.*' max-length=1000000 --operator",
    ],
    async run({ api, args: [name, pattern, ...settings], vhost, options }) {
      await api.send('PUT', path`${kindOf(options)}/${vhost}/${name}`, {
        pattern,
        definition: Object.fromEntries(settings.map(settingIn)),
        priority: options.priority,
        'apply-to': options.applyTo ?? (options.operator ? 'queues' : 'all'),
      });
      return done(`set policy ${name} in vhost ${vhost}`);
    },
  });

  define<Kind>(policies, {
    usage: 'delete <name>',
    summary: 'delete a policy',
    vhost: 'one',
    options: [operatorOption()],
    async run({ api, args: [name], vhost, options }) {
      await api.send('DELETE', path`${kindOf(options)}/${vhost}/${name}`);
      return done(`deleted policy ${name} in vhost ${vhost}`);
    },
  });
}
