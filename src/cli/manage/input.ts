/** What commands read from their arguments, files and the terminal. */
import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { InvalidArgumentError } from 'commander';
import { pairIn, type ValueReader } from '../../client/format.ts';
import type { Table } from '../../client/shapes.ts';
import { EXIT, Failure } from './exit.ts';

export const readInput = (file: string): Promise<Buffer<ArrayBuffer>> =>
  file === '-' ? buffer(process.stdin) : readFile(file);

/** Without the byte order mark and the line end that an editor may add. */
export const readSecret = async (file: string): Promise<string> =>
  new TextDecoder().decode(await readInput(file)).replace(/\r?\n$/, '');

/** The question goes to stderr, so that it shows when the output is piped. */
export async function askSecret(message: string): Promise<string> {
  const { default: password } = await import('@inquirer/password');
  try {
    return await password({ message }, { output: process.stderr });
  } catch {
    throw new Failure(EXIT.usage, 'no password was given');
  }
}

/** From the terminal, twice, or else from standard input. */
export async function newPassword(): Promise<string> {
  const { isTTY } = process.stdin;
  const password = isTTY ? await askSecret('New password:') : await readSecret('-');
  if (password === '') throw new Failure(EXIT.usage, 'the new password is empty: type it, or pipe it to this command');
  if (isTTY && password !== (await askSecret('Again:'))) throw new Failure(EXIT.usage, 'the passwords differ');
  return password;
}

export const integerFrom =
  (least: number) =>
  (text: string): number => {
    const value = /^-?\d+$/.test(text) ? Number(text) : Number.NaN;
    if (Number.isSafeInteger(value) && value >= least) return value;
    throw new InvalidArgumentError(`Give a whole number${Number.isFinite(least) ? ` of at least ${least}` : ''}.`);
  };

/** Gathers a repeated KEY=VALUE. */
export function addPair(text: string, table: Table = {}, read?: ValueReader): Table {
  const pair = pairIn(text, read);
  if (pair === undefined) throw new InvalidArgumentError('Write it as KEY=VALUE.');
  return { ...table, [pair[0]]: pair[1] };
}
