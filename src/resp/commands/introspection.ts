/** COMMAND and the HELP subcommands, which are answered from the table. */
import { map, type Reply, set, status } from '../../codec/resp-reply.ts';
import { type Command, CommandError, hasFlag, syntaxError } from './command.ts';
import { compilePattern, matches } from './pubsub.ts';

type Table = ReadonlyMap<string, Command>;

/** Each answer is far longer than the name that asks for it. */
const MAX_ASKED_NAMES = 1024;
/** The first and last argument that cluster clients route by, and the step. */
const KEY_POSITIONS: Record<string, number[]> = {
  spublish: [1, 1, 1],
  ssubscribe: [1, -1, 1],
  sunsubscribe: [1, -1, 1],
};
const GROUPS = {
  pubsub: /subscribe$|publish$|^pubsub/,
  transactions: /^(multi|exec|discard)$/,
  cluster: /^(cluster|readonly|readwrite|asking)/,
  server: /^(command|config|info)/,
};

const groupOf = ({ name }: Command): string =>
  Object.entries(GROUPS).find(([, names]) => names.test(name))?.[0] ?? 'connection';

const childrenOf = (table: Table, parent: string): Command[] =>
  [...table.values()].filter(({ name }) => name.startsWith(`${parent}|`));

const topLevel = (table: Table): Command[] => [...table.values()].filter(({ name }) => !name.includes('|'));

/** With no names, all. */
function lookUp(table: Table, names: string[]): (Command | undefined)[] {
  if (names.length > MAX_ASKED_NAMES) throw new CommandError(`ERR at most ${MAX_ASKED_NAMES} commands may be named`);
  return names.length === 0 ? topLevel(table) : names.map((name) => table.get(name.toLowerCase()));
}

/** The three empty sets are ACL categories, tips and key specifications. */
function infoOf(table: Table, command: Command): Reply {
  const { name, arity } = command;
  const flags: string[] = (['admin', 'no_auth', 'no_multi'] as const).filter((flag) => hasFlag(command, flag));
  if (groupOf(command) === 'pubsub') flags.push('pubsub');
  const children = childrenOf(table, name).map((child) => infoOf(table, child));
  const keyPositions = KEY_POSITIONS[name] ?? [0, 0, 0];
  return [name, arity, set(flags.map(status)), ...keyPositions, set([]), set([]), set([]), children];
}

function argumentsOf(usage: string): Reply[] {
  return (usage.match(/\[.*?\]|\S+/g) ?? []).map((word) => {
    const flags = [...(word.startsWith('[') ? ['optional'] : []), ...(word.includes('...') ? ['multiple'] : [])];
    return map({ name: word.replace(/[[\].]/g, ''), type: 'string', flags: set(flags.map(status)) });
  });
}

function docsOf(table: Table, commands: Command[]): Reply {
  const entries = commands.map((command) => {
    const docs: Record<string, Reply> = { summary: command.summary, group: groupOf(command) };
    const children = childrenOf(table, command.name);
    if (command.usage !== undefined) docs.arguments = argumentsOf(command.usage);
    if (children.length > 0) docs.subcommands = docsOf(table, children);
    return [command.name, map(docs)];
  });
  return map(Object.fromEntries(entries));
}

function list(table: Table, args: string[]): Reply {
  if (args.length === 0) return [...table.keys()];
  if (args.length !== 3 || !/^filterby$/i.test(args[0]) || !/^(pattern|module|aclcat)$/i.test(args[1]))
    throw syntaxError();
  if (!/^pattern$/i.test(args[1])) return [];
  const glob = compilePattern(args[2].toLowerCase());
  return [...table.keys()].filter((name) => matches(glob, name));
}

/** A command that has subcommands, and its HELP. Its own `run` is for when it is sent alone, if its arity allows. */
function container(table: Table, name: string, summary: string, alone?: Command['run']): Command[] {
  const help = (): Reply =>
    childrenOf(table, name).flatMap((child) => [
      status(`${child.name.toUpperCase().replace('|', ' ')} ${child.usage ?? ''}`.trim()),
      status(`    ${child.summary}`),
    ]);
  return [
    { name, arity: alone === undefined ? -2 : -1, summary, run: alone ?? help },
    { name: `${name}|help`, arity: 2, summary: 'Lists these subcommands.', run: help },
  ];
}

/** `table` is read only when they run, so it may come to hold them too. */
export function introspectionCommands(table: Table): Command[] {
  const info: Command['run'] = (_, names) => lookUp(table, names).map((found) => (found ? infoOf(table, found) : null));
  return [
    { name: 'command|count', arity: 2, summary: 'Counts the commands.', run: () => topLevel(table).length },
    {
      name: 'command|info',
      arity: -2,
      usage: '[command...]',
      summary: "Gives commands' arities and flags.",
      run: info,
    },
    {
      name: 'command|docs',
      arity: -2,
      usage: '[command...]',
      summary: "Gives commands' summaries and arguments.",
      run: (_, names) =>
        docsOf(
          table,
          lookUp(table, names).filter((found) => found !== undefined),
        ),
    },
    {
      name: 'command|list',
      arity: -2,
      usage: '[FILTERBY PATTERN pattern]',
      summary: 'Lists the names of commands and subcommands.',
      run: (_, args) => list(table, args),
    },
    ...container(table, 'client', 'Works on connections.'),
    ...container(table, 'cluster', 'Describes how brokers share the shard channels.'),
    ...container(table, 'command', 'Describes the commands.', info),
    ...container(table, 'config', 'Reads and changes settings.'),
    ...container(table, 'pubsub', 'Describes the subscriptions.'),
  ];
}
