import { CLIENT_COMMANDS } from './client.ts';
import { CLIENT_LIST_COMMANDS } from './client-list.ts';
import { CLUSTER_COMMANDS } from './cluster.ts';
import { type Call, type Command, CommandError, quoted } from './command.ts';
import { CONFIG_COMMANDS } from './config.ts';
import { CONNECTION_COMMANDS } from './connection.ts';
import { INFO } from './info.ts';
import { introspectionCommands } from './introspection.ts';
import { findKeyValueCommand } from './key-value.ts';
import { PUBSUB_COMMANDS } from './pubsub.ts';
import { TRANSACTION_COMMANDS } from './transaction.ts';

/** How much of an unknown command its error repeats. */
const ECHOED_BYTES = 128;

const COMMANDS = new Map<string, Command>();
for (const command of [
  ...PUBSUB_COMMANDS,
  ...CONNECTION_COMMANDS,
  ...CLIENT_COMMANDS,
  ...CLIENT_LIST_COMMANDS,
  ...CLUSTER_COMMANDS,
  ...CONFIG_COMMANDS,
  ...TRANSACTION_COMMANDS,
  INFO,
  ...introspectionCommands(COMMANDS),
]) {
  COMMANDS.set(command.name, command);
}

function unknownCommand([name, ...args]: string[]): CommandError {
  let echoed = '';
  for (let i = 0; i < args.length && echoed.length < ECHOED_BYTES; i++)
    echoed += `${quoted(args[i], ECHOED_BYTES - echoed.length)} `;
  const rest = args.length > 0 ? `, with args beginning with: ${echoed}` : '';
  return new CommandError(`ERR unknown command ${quoted(name, ECHOED_BYTES)}${rest}`);
}

const keyOf = (word: string): string => word.slice(0, ECHOED_BYTES).toLowerCase();

/** Throws a CommandError if there is no such command. */
export function findCall(words: string[]): Call {
  const name = keyOf(words[0]);
  const command = name.includes('|') ? undefined : (COMMANDS.get(name) ?? findKeyValueCommand(name));
  if (command === undefined) throw unknownCommand(words);
  if (words.length === 1 || !COMMANDS.has(`${name}|help`)) return { command, args: words.slice(1) };
  const subcommand = COMMANDS.get(`${name}|${keyOf(words[1])}`);
  if (subcommand !== undefined) return { command: subcommand, args: words.slice(2) };
  throw new CommandError(`ERR unknown subcommand ${quoted(words[1], ECHOED_BYTES)}. Try ${name.toUpperCase()} HELP.`);
}
