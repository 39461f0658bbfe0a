import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, cleanEnv } from '../support/broker.ts';
import { send } from '../support/client.ts';
import { freePorts } from '../support/rabbitmq.ts';
import { countsOf, expectSteady, workOn } from './clients.ts';

const EXAMPLE = join(import.meta.dirname, '../../config/network');
const NAMES = ['a', 'b', 'c'];

test('one command starts the three brokers of the example, linked, and stops them', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'leveret-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const files = NAMES.map((name) => readFileSync(join(EXAMPLE, `${name}.toml`), 'utf8'));
  expect(new Set(files.join('').match(/(?<=_port = |^listen = .*:)\d+/gm)).size).toBe(10);
  const [linkPort] = await freePorts(1);
  for (const [index, text] of files.entries()) {
    const onFreePorts = text
      .replace(/_port = \d+/g, '_port = 0')
      .replace('../../data', 'data')
      .replaceAll(':5680', `:${linkPort}`);
    writeFileSync(join(folder, `${NAMES[index]}.toml`), onFreePorts);
  }

  const child = spawn(process.execPath, [join(EXAMPLE, 'start.js'), folder], { env: cleanEnv });
  const exited = once(child, 'close');
  onTestFinished(() => child.kill() && exited);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  await expect.poll(() => output).toSatisfy((text) => text.match(/^.: (ready|linked) /gm)?.length === 7);

  const portOf = (name) => new RegExp(`^${name}: ready .*"amqpPort":(\\d+)`, 'm').exec(output)[1];
  const brokers = NAMES.map((name) => ({ url: `amqp://127.0.0.1:${portOf(name)}` }));
  const workers = await Promise.all(brokers.map((broker) => workOn(broker, 'queue.worker.1', { prefetch: 2 })));
  await send(workers[0].channel, 'queue.worker.1', Array(10).fill('job'));
  await expectSteady(brokers, () => countsOf(workers), [2, 2, 2]);

  child.kill('SIGINT');
  expect(await exited).toEqual([0, null]);
  expect(output.match(/^.: stopped/gm)).toHaveLength(3);
});

test("config explain shows the example's settings for a queue, and where each came from", () => {
  const args = [CLI, 'config', 'explain', 'queue.worker.1', '--config', join(EXAMPLE, 'a.toml')];
  const text = execFileSync(process.execPath, args, { env: { ...cleanEnv, LEVERET_NETWORK_SECRET: 'x'.repeat(32) } });
  expect(`${text}`).toMatch(/redistribution_delay.*3s.*queue\.worker\.#/);
  expect(`${text}`).toMatch(/conduit_subscriptions.*true.*default/);
});
