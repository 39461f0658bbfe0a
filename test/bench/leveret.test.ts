import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { CLI } from '../support/broker.ts';

function bench(args) {
  const folder = mkdtempSync(join(tmpdir(), 'leveret-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const env = { ...process.env, TMPDIR: folder };
  return { folder, result: promisify(execFile)(process.execPath, [CLI, 'bench', ...args.split(' ')], { env }) };
}

test('the benchmark starts a Leveret, measures it and leaves no data behind', async () => {
  const { folder, result } = bench('fanout-durable --queues 3 --backlog 2000 --runs 1 --workers 2');
  expect((await result).stdout).toMatch(/-fill +leveret +\d.*\n.*-drain +leveret +\d/);
  expect(readdirSync(folder)).toEqual([]);
});

test('the Leveret that it starts is measured on Pub/Sub too', async () => {
  const { result } = bench('pubsub-patterns --queues 3 --window 200 --runs 1 --seconds 0.2 --warmup 0 --workers 2');
  expect((await result).stdout).toMatch(/pubsub-patterns +leveret +\d/);
});

test('each kind of client and check in the wide suite passes on Leveret', async () => {
  const routing = 'exchange-headers exchange-hash exchange-chain priorities ttl dead-letters delays groups';
  const clients = 'get transactions request-reply churn-connections churn-queues churn-bindings slow-consumer';
  const names = `${routing} ${clients} tls websocket amqplib-durable quiet-beside-64k`;
  const { stdout } = await bench(`${names} --window 300 --runs 1 --seconds 0.1 --warmup 0`).result;
  expect(stdout.match(/(?<=^custom-)\S+(?= +leveret +\d)/gm)).toEqual(names.split(' '));
});

test('a Leveret that will not start says why', async () => {
  const { folder, result } = bench('one-16 --workers 0');
  await expect(result).rejects.toMatchObject({ code: 2, stderr: expect.stringContaining('--workers') });
  expect(readdirSync(folder)).toEqual([]);
});
