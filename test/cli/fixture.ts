import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { CLI, cleanEnv } from '../support/broker.ts';

interface Surroundings {
  input?: string | Buffer;
  env?: Record<string, string>;
}

/** Runs the built command. Words are split at spaces, unless they come as a list. */
export async function leveret(words: string | string[], { input = '', env = {} }: Surroundings = {}) {
  const args = typeof words === 'string' ? words.split(' ') : words;
  const child = spawn(process.execPath, [CLI, ...args], { env: { ...cleanEnv, ...env } });
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { code, stdout, stderr };
}

/** The command, aimed at a broker. */
export function commandFor(broker: { httpUrl: string }) {
  const run = (words: string | string[], { input, env }: Surroundings = {}) =>
    leveret(words, { input, env: { LEVERET_URL: broker.httpUrl, ...env } });
  /** Expects success, and gives the output. */
  async function ok(words: string | string[], surroundings?: Surroundings) {
    const { code, stdout, stderr } = await run(words, surroundings);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    return stdout;
  }
  return { run, ok, json: async (words: string) => JSON.parse(await ok(`${words} --json`)) };
}
