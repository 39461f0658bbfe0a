import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { parsePlan } from '../../native-bench/options.ts';

const folder = mkdtempSync(join(tmpdir(), 'leveret-test-'));
const file = join(folder, 'own.toml');
afterAll(() => rmSync(folder, { recursive: true }));

function fromFile(text, ...args) {
  writeFileSync(file, text);
  return parsePlan(['--file', file, ...args]).workloads;
}

const namesOf = (workloads) => workloads.map(({ name }) => name);

test('a file and flags describe the same workload', () => {
  const toml = '[custom]\nexchange = "topic"\nsize = [100, "1KiB"]\nunique_keys = true\nack_every = 5';
  const flags = '--exchange topic --size 100,1KiB --unique-keys --ack-every 5'.split(' ');
  expect(fromFile(toml)).toEqual(parsePlan(flags).workloads);
  expect(fromFile(toml)).toMatchObject([{ size: [100, 1024], ack_every: 5, queues: 1 }]);
});

test('names choose among the standard workloads and those of the file', () => {
  expect(parsePlan([]).workloads).toHaveLength(23);
  expect(namesOf(fromFile('[a]\n[b]'))).toEqual(['a', 'b']);
  expect(namesOf(fromFile('[a]\n[b]', 'b', 'one-16'))).toEqual(['b', 'one-16']);
  expect(namesOf(parsePlan(['backlog-fill', 'backlog-drain']).workloads)).toEqual(['backlog']);
});

test('by default, the standard workloads are those that some broker can run', () => {
  const { workloads } = parsePlan(['--no-leveret', '--peer', 'a=redis://127.0.0.1']);
  expect(workloads.map(({ protocol }) => protocol)).toEqual(Array(5).fill('redis'));
  expect(parsePlan(['--leveret', 'amqp://127.0.0.1', '--leveret', 'redis://127.0.0.1']).workloads).toHaveLength(20);
});

test('a standard workload that flags change loses its name', () => {
  const expected = { name: 'custom-fanout-100', queues: 100, window: 2000, headers: 8 };
  expect(parsePlan(['fanout-100', '--headers', '8']).workloads).toMatchObject([expected]);
});

test.each([
  ['', 'own.toml: no workloads'],
  ['[a]\nqueues = = 3', 'own.toml:2:10: '],
  ['queues = 3', 'queues is not a workload'],
  ['[one-16]', 'is a standard workload'],
  ['[a]\nqueus = 3', '[a]: unknown key queus: write queues'],
  ['[a]\nqueues = 0', '[a]: queues: use a whole number from 1'],
  ['[a]\nsize = 8', '[a]: size: '],
  ['[a]\nsize = []', 'at least one size'],
  ['[a]\nsize = ["1KiB", "big"]', 'write a size'],
  ['[a]\npersistent = "yes"', 'persistent: write true or false'],
  ['[a]\nexchange = "direct"', 'use default, fanout, topic, headers or hash'],
  ['[a]\nprefetch = 10', 'set ack_every'],
  ['[a]\nprefetch = 10\nack_every = 11', 'ack_every is above prefetch'],
  ['[a]\nunique_keys = true', 'needs the topic exchange'],
  ['[a]\nbacklog = 10', 'backlog needs confirms'],
  ['[a]\nprotocol = "mqtt"', 'use amqp or redis'],
  ['[a]\npatterns = 5', 'patterns does not apply to the amqp protocol'],
  ['[a]\nprotocol = "redis"\npersistent = true', 'persistent does not apply to the redis protocol'],
])('the file %j is refused with %j', (text, complaint) => {
  expect(() => fromFile(text)).toThrow(complaint);
});

test("all of a workload's problems are reported at once", () => {
  expect(() => fromFile('[a]\ncolour = 1\nqueues = -1\nwindow = 1.5')).toThrow(/colour.*\n.*queues.*\n.*window/);
});

test.each([
  [['--file', join(folder, 'missing.toml')], 'ENOENT'],
  [['fanout-11'], 'unknown workload fanout-11'],
  [['link-queue', '--leveret', 'amqp://127.0.0.1'], 'link-queue starts its own brokers'],
  [['--no-leveret'], 'needs at least one --peer'],
  [['--peer', 'amqp://127.0.0.1'], 'write a name and a URL'],
  [['--peer', 'a=http://127.0.0.1'], '--peer a: write a URL'],
  [['--peer', 'leveret=amqp://127.0.0.1'], 'is taken'],
  [['--peer', 'a=redis://127.0.0.1:1', '--peer', 'a=redis://127.0.0.1:2'], 'is taken'],
  [['pubsub-1', '--leveret', 'amqp://127.0.0.1'], 'pubsub-1 needs a broker with a URL that starts with redis://'],
])('the arguments %j are refused with %j', (args, complaint) => {
  expect(() => parsePlan(args)).toThrow(complaint);
});

test('a Leveret is started unless one is named or refused', () => {
  expect(parsePlan(['--workers', '3']).serveFlags).toEqual({ leveret: ['--workers', '3'] });
  expect(parsePlan(['--no-leveret', '--peer', 'a=amqp://127.0.0.1']).serveFlags).toEqual({});
  expect(parsePlan(['--leveret', 'amqp://me:p%40ss@[::1]:1/v%2Fh'])).toMatchObject({
    serveFlags: {},
    brokers: [{ name: 'leveret', endpoint: { host: '::1', port: 1, user: 'me', password: 'p@ss', vhost: 'v/h' } }],
  });
});
