import { once } from 'node:events';
import { copyFileSync, lstatSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import tls from 'node:tls';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { startBroker, type TestBroker } from '../support/broker.ts';
import { makeAuthority } from '../support/certificates.ts';
import { connect, declareQueue, drain, expectClose, openChannel, range, send } from '../support/client.ts';

const authority = makeAuthority();
const served = authority.issue('first');
const PORTS = 'amqp_tls_port = 0\nredis_port = 0';
const configWith = (keys = '') => `${PORTS}\n${keys}\n${served.toml}`;
let broker: TestBroker;

beforeAll(async () => {
  const umask = process.umask(0);
  broker = await startBroker({ config: configWith() }).finally(() => process.umask(umask));
});
beforeEach(async () => {
  writeFileSync(served.certFile, served.cert);
  writeFileSync(served.keyFile, served.key);
  await broker.reload(configWith());
});
afterAll(async () => {
  await broker.dispose();
  authority.dispose();
});

/** Several connections at once, so that each worker has some. */
const fromEachWorker = async (ask) => [...new Set(await Promise.all(range(4).map(ask)))];

const channelLimits = () => fromEachWorker(async () => (await connect(broker)).connection.channelMax);

const servedNames = () =>
  fromEachWorker(async () => {
    const socket = tls.connect({ host: '127.0.0.1', port: broker.amqpTlsPort, ca: authority.ca });
    onTestFinished(() => void socket.destroy());
    await once(socket, 'secureConnect');
    return socket.getPeerCertificate().subject.CN;
  });

test('new limits reach every worker, and connections that are open', async () => {
  const channel = await openChannel(broker);
  const queue = await declareQueue(channel);
  await send(channel, queue, [Buffer.alloc(2000)]);
  const logs = await broker.reload(configWith('amqp.channel_max = 7\namqp.max_message = "1KiB"'));
  expect(logs.at(-1)).toMatchObject({ msg: 'reloaded', changed: ['amqp.channel_max', 'amqp.max_message'] });
  expect(await channelLimits()).toEqual([7]);
  await expectClose(channel, 406, () => send(channel, queue, [Buffer.alloc(2000)]));
});

test('a key that is taken out returns to its default', async () => {
  await broker.reload(configWith('amqp.channel_max = 7'));
  await broker.reload(configWith());
  expect(await channelLimits()).toEqual([2047]);
});

test('settings that need a restart are named at each reload, and the others still change', async () => {
  for (const limit of [7, 8]) {
    const logs = await broker.reload(configWith(`node_name = "other"\namqp.channel_max = ${limit}`));
    expect(logs).toContainEqual(expect.objectContaining({ level: 'warn', keys: ['node_name'] }));
    expect(await channelLimits()).toEqual([limit]);
  }
});

test('a file with a mistake changes nothing', async () => {
  const logs = await broker.reload(configWith('amqp.channel_max = 7\nwrokers = 1'));
  expect(logs.at(-1)).toMatchObject({ level: 'error', problem: expect.stringContaining('write workers') });
  expect(await channelLimits()).toEqual([2047]);
});

test('a renewed certificate is served at once, while TLS connections stay open', async () => {
  const url = `amqps://127.0.0.1:${broker.amqpTlsPort}`;
  const channel = await openChannel(await connect({ url }, {}, { ca: authority.ca }));
  const renewed = authority.issue('second');
  copyFileSync(renewed.certFile, served.certFile);
  copyFileSync(renewed.keyFile, served.keyFile);
  expect(await servedNames()).toEqual(['first']);
  await broker.reload();
  expect(await servedNames()).toEqual(['second']);
  const queue = await declareQueue(channel);
  await send(channel, queue, ['still here']);
  expect(await drain(channel, queue)).toHaveLength(1);
});

test('a certificate without its key changes nothing, not even the other settings', async () => {
  copyFileSync(authority.issue('second').certFile, served.certFile);
  const logs = await broker.reload(configWith('amqp.channel_max = 7'));
  expect(logs.at(-1)).toMatchObject({ level: 'error', problem: expect.stringContaining('tls.key') });
  expect([await servedNames(), await channelLimits()]).toEqual([['first'], [2047]]);
});

test('a listener keeps its certificate until a restart takes both away', async () => {
  const logs = await broker.reload('redis_port = 0');
  expect(logs.find(({ keys }) => keys)?.keys).toEqual(expect.arrayContaining(['amqp_tls_port', 'tls.cert']));
  expect(await servedNames()).toEqual(['first']);
});

test("the log level changes for the workers' lines too", async () => {
  const linesOfAVisit = async () => {
    const from = broker.logs.length;
    await (await connect(broker)).close();
    // A reload passes through every worker, after whatever it had to log.
    await broker.reload();
    return broker.logs.slice(from).filter(({ level }) => level === 'debug');
  };
  expect(await linesOfAVisit()).toEqual([]);
  await broker.reload(configWith('log_level = "debug"'));
  expect(await linesOfAVisit()).not.toEqual([]);
});

test('what CONFIG SET changed stays until the file changes that key', async () => {
  const redis = new Redis(broker.redisPort);
  onTestFinished(() => redis.disconnect());
  const events = async () => (await redis.config('GET', 'notify-keyspace-events'))[1];
  await redis.config('SET', 'notify-keyspace-events', 'K');
  await broker.reload(configWith('amqp.channel_max = 7'));
  expect(await events()).toBe('K');
  await broker.reload(configWith('redis.notify_keyspace_events = "E"'));
  expect(await events()).toBe('E');
});

test('nothing in the data folder is open to other users, even with a umask of 0', async () => {
  const channel = await openChannel(broker);
  await send(channel, await declareQueue(channel), ['private'], { persistent: true });
  const names = ['.', ...readdirSync(broker.dataDir, { recursive: true })];
  expect(names.length).toBeGreaterThan(6);
  const isOpen = (name) => lstatSync(join(broker.dataDir, name), { throwIfNoEntry: false })?.mode & 0o077;
  expect(names.filter(isOpen)).toEqual([]);
});
