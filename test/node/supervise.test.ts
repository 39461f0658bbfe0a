import pino from 'pino';
import { expect, test, vi } from 'vitest';
import { supervise } from '../../src/cli/supervise.ts';
import { StartupError } from '../../src/config/startup-error.ts';

const never = new Promise(() => {});
const settings = { bind: '::', workers: 3, dataDir: '/d' };

function run(starting, signalled) {
  const logs = [];
  const log = pino({}, { write: (line) => logs.push(JSON.parse(line)) });
  return { logs, exitCode: supervise(Promise.resolve(starting), signalled, settings, log) };
}

test('a signal that came during start-up stops the broker once it is up', async () => {
  const stop = vi.fn(async () => {});
  const { logs, exitCode } = run({ ports: { amqpPort: 7 }, stop, failed: never }, Promise.resolve('SIGTERM'));
  expect(await exitCode).toBe(0);
  expect(stop).toHaveBeenCalledOnce();
  expect(logs[0]).toMatchObject({ msg: 'ready', amqpPort: 7, ...settings });
});

test.each([
  ['while running', never],
  ['while stopping', Promise.resolve('SIGINT')],
])('a failure %s is fatal', async (_, signalled) => {
  const failed = new Promise((resolve) => setImmediate(resolve, new Error('sync failed')));
  const { logs, exitCode } = run({ amqpPort: 7, stop: () => never, failed }, signalled);
  expect(await exitCode).toBe(1);
  expect(logs.at(-1)).toMatchObject({ level: pino.levels.values.fatal, err: { message: 'sync failed' } });
});

test('a start-up error is left for the CLI to print', async () => {
  const { logs, exitCode } = run(Promise.reject(new StartupError('port taken')), never);
  await expect(exitCode).rejects.toThrow('port taken');
  expect(logs).toEqual([]);
});
