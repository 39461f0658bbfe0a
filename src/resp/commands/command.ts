import type { Reply } from '../../codec/resp-reply.ts';
import type { Session } from '../session.ts';

/**
 * - `admin`: needs the administrator tag.
 * - `no_auth`: runs before a login.
 * - `no_multi`: is refused in a transaction.
 * - `not_queued`: runs at once in a transaction.
 * - `subscribed`: runs in RESP2's subscribed mode.
 */
export type Flag = 'admin' | 'no_auth' | 'no_multi' | 'not_queued' | 'subscribed';

export interface Command {
  /** In lower case. A subcommand's is `parent|child`. */
  readonly name: string;
  /** How many words it has, its names included. A negative number is a minimum. */
  readonly arity: number;
  /** Its arguments, for HELP and COMMAND DOCS: `[optional]`, `repeated...`. */
  readonly usage?: string;
  readonly summary: string;
  readonly flags?: readonly Flag[];
  /** Throws a CommandError if the client may not do this here. In a transaction it is asked again at EXEC. */
  check?(session: Session, args: string[]): void;
  /**
   * `args` leaves out the names, and has one character for each byte. Messages for the client wait while a promise
   * does. May throw a CommandError, before it has changed anything.
   */
  run(session: Session, args: string[]): Reply | Promise<Reply>;
}

/** A command as a client sent it. */
export interface Call {
  readonly command: Command;
  readonly args: string[];
}

/** A client's mistake. The message starts with the error's code, and is the reply. */
export class CommandError extends Error {}

export const hasFlag = (command: Command, flag: Flag): boolean => command.flags?.includes(flag) === true;

export const syntaxError = (): CommandError => new CommandError('ERR syntax error');

export const arityError = (name: string): CommandError =>
  new CommandError(`ERR wrong number of arguments for '${name}' command`);

/** A client's word as Redis quotes it in an error: up to its first NUL. */
export const quoted = (word: string, maxBytes = 1024): string => `'${word.slice(0, maxBytes).split('\0')[0]}'`;

/** A signed 64-bit integer with no padding. One that a double cannot hold is rounded. */
export function parseInteger(word: string, problem = 'value is not an integer or out of range'): number {
  if (/^(0|-?[1-9]\d{0,18})$/.test(word) && BigInt.asIntN(64, BigInt(word)) === BigInt(word)) return Number(word);
  throw new CommandError(`ERR ${problem}`);
}

/** Takes `items` `size` at a time. Undefined if some are left over. */
export function groupsOf<T>(items: readonly T[], size: number): T[][] | undefined {
  if (items.length % size !== 0) return undefined;
  return Array.from({ length: items.length / size }, (_, i) => items.slice(i * size, (i + 1) * size));
}

/** Text as a reply carries it, with one character for each byte. */
export const toWord = (text: string): string => Buffer.from(text).toString('latin1');
