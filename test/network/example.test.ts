import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, cleanEnv } from '../support/broker.ts';
import { send } from '../support/client.ts';
import { countsOf, expectSteady, workOn } from './clients.ts';
import { CONFIG, startExample } from './example.ts';

test('one command starts the three brokers of the example, linked, and stops them', async () => {
  const example = await startExample('network');
  const workers = await Promise.all(example.brokers.map((broker) => workOn(broker, 'queue.worker.1', { prefetch: 2 })));
  await send(workers[0].channel, 'queue.worker.1', Array(10).fill('job'));
  await expectSteady(example.brokers, () => countsOf(workers), [2, 2, 2]);
  expect(await example.interrupt()).toBe(0);
  expect(example.output.match(/^.: stopped/gm)).toHaveLength(3);
});

test("config explain shows the example's settings for a queue, and where each came from", () => {
  const args = [CLI, 'config', 'explain', 'queue.worker.1', '--config', join(CONFIG, 'network/a.toml')];
  const text = execFileSync(process.execPath, args, { env: { ...cleanEnv, LEVERET_NETWORK_SECRET: 'x'.repeat(32) } });
  expect(`${text}`).toMatch(/redistribution_delay.*3s.*queue\.worker\.#/);
  expect(`${text}`).toMatch(/conduit_subscriptions.*true.*default/);
});
