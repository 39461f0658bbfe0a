// The same promises, kept over every way in.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { exhaustMemory } from '../overload/alarms.ts';
import { startBroker, type TestBroker } from '../support/broker.ts';
import { makeAuthority } from '../support/certificates.ts';
import { collect, connect, declareQueue, openChannel, range, readyCount, send } from '../support/client.ts';
import { RawClient } from '../support/raw-client.ts';
import { amqpAt, behindProxy, ignore, LISTENERS, nextLog, overWebSocket, v1, v2 } from './fixture.ts';

const authority = makeAuthority();
const { ca, toml } = authority.issue('broker');
let broker: TestBroker;
let secure: TestBroker;

beforeAll(async () => {
  const config = `log_level = "debug"\n${LISTENERS}${toml}`;
  [broker, secure] = await Promise.all([
    startBroker({ config }),
    startBroker({ config: `${config}for_websocket = true`, workers: 1 }),
  ]);
});
afterAll(async () => {
  await Promise.all([broker.dispose(), secure.dispose()]);
  authority.dispose();
});

type Reach = (port: number) => Promise<number> | number;

const directly: Reach = (port) => port;
const proxiedFrom = (header: Buffer) => (port: number) => behindProxy(port, header);

const CARRIERS = {
  TCP: async (reach: Reach) => ({ ...amqpAt(await reach(broker.port)), broker }),
  TLS: async (reach: Reach) => ({ ...amqpAt(await reach(broker.amqpTlsPort), 'amqps'), broker }),
  WebSocket: async (reach: Reach) => ({
    ...amqpAt(await overWebSocket(`ws://127.0.0.1:${await reach(broker.websocketPort)}`)),
    broker,
  }),
  'WebSocket over TLS': async (reach: Reach) => ({
    ...amqpAt(await overWebSocket(`wss://127.0.0.1:${await reach(secure.websocketPort)}`, { ca })),
    broker: secure,
  }),
};

describe.each(Object.entries(CARRIERS))('AMQP over %s', (name, carrier) => {
  const routes = [
    ['behind a proxy', proxiedFrom(v2('127.0.0.9'))],
    ...(name === 'TCP' ? [] : [['directly', directly]]),
  ];

  test.each(routes)('carries small and large messages intact and in order, %s', async (_, reach) => {
    const channel = await openChannel(await connect(await carrier(reach), {}, { ca }));
    const queue = await declareQueue(channel, { exclusive: true });
    const inbox = await collect(channel, queue);
    const bodies = [0, 1, 125, 126, 8192, 65_536, 3_000_000, ...range(500)].map((size) => randomBytes(size));
    await send(channel, queue, bodies);
    const received = await inbox.until(bodies.length);
    expect(received.findIndex(({ content }, index) => !content.equals(bodies[index]))).toBe(-1);
  });

  test('leaves messages in their queue while a consumer does not read, and then delivers them all', async () => {
    const target = await carrier(proxiedFrom(v2('127.0.0.9')));
    const publisher = await openChannel(target.broker);
    const queue = await declareQueue(publisher, { autoDelete: true });
    const connection = await connect(target, {}, { ca });
    const inbox = await collect(await openChannel(connection), queue);
    const { stream } = connection.connection;
    const read = stream.read;
    stream.read = () => null;
    await send(publisher, queue, new Array(256).fill(Buffer.alloc(256 * 1024)));
    expect(await readyCount(publisher, queue)).toBeGreaterThan(64);
    stream.read = read;
    stream.emit('readable');
    expect(await inbox.until(256)).toHaveLength(256);
  });
});

test('guest is judged by the address that the proxy gives, whatever carries the connection', async () => {
  const refusals = Object.values(CARRIERS).map(async (carrier, index) => {
    const target = await carrier(proxiedFrom(v1(`203.0.113.${index}`)));
    const logged = nextLog(target.broker);
    await expect(connect(target, {}, { ca })).rejects.toThrow(/ACCESS.REFUSED/);
    await logged({ peer: `203.0.113.${index}:4321` });
  });
  await Promise.all(refusals);
});

test('under an alarm the broker stops reading TLS and WebSocket publishers, and afterwards takes all', async () => {
  const small = await startBroker({ config: `${LISTENERS}memory.budget = "128MiB"\nmemory.arena = "16MiB"\n${toml}` });
  onTestFinished(small.dispose);
  const webSocket = amqpAt(await overWebSocket(`ws://127.0.0.1:${small.websocketPort}`));
  const connections = [await connect(amqpAt(small.amqpTlsPort, 'amqps'), {}, { ca }), await connect(webSocket)];
  const channels = await Promise.all(connections.map(openChannel));
  const bystander = await openChannel(small);
  const queue = await declareQueue(bystander);
  const relieve = await exhaustMemory(small);
  const sendings = channels.map((channel) => send(channel, 'nowhere', new Array(400).fill(Buffer.alloc(120_000))));
  await Promise.all(connections.map((connection) => once(connection, 'blocked')));
  for (const _ of range(300)) await readyCount(bystander, queue);
  for (const { connection } of connections) expect(connection.stream.bytesWritten).toBeLessThan(32 * 2 ** 20);
  relieve();
  await Promise.all(sendings);
});

test('what a WebSocket client publishes just before it hangs up is still taken', async () => {
  const channel = await openChannel(broker);
  const queue = await declareQueue(channel);
  const client = await RawClient.open(await CARRIERS.WebSocket(directly));
  for (const _ of range(2000)) client.publish(1, { routingKey: queue }, Buffer.alloc(1000));
  client.socket.end();
  await expect.poll(() => readyCount(channel, queue)).toBe(2000);
});

describe.each([
  ['TLS', true, directly, '127.0.0.1:'],
  ['TCP behind a proxy', false, proxiedFrom(v1('::1')), '[::1]:4321 laddr=[::2]:99'],
  ['TLS behind a proxy', true, proxiedFrom(v2('127.0.0.9')), '127.0.0.9:4321 laddr=10.0.0.1:99'],
])('Redis over %s', (_, isTls, reach, addresses) => {
  async function redis() {
    const port = await reach(isTls ? broker.redisTlsPort : broker.redisPort);
    const client = new Redis({ host: '127.0.0.1', port, tls: isTls ? { ca } : undefined }).on('error', ignore);
    onTestFinished(() => client.disconnect());
    return client;
  }

  test("carries small and large messages, and shows the client's own address", async () => {
    const [subscriber, publisher] = [await redis(), await redis()];
    const received: Buffer[] = [];
    subscriber.on('messageBuffer', (_, body) => received.push(body));
    await subscriber.subscribe('news');
    const bodies = [2_000_000, ...range(500)].map((size) => randomBytes(size));
    await Promise.all(bodies.map((body) => publisher.publish('news', body)));
    await expect.poll(() => received.length).toBe(bodies.length);
    expect(received.findIndex((body, index) => !body.equals(bodies[index]))).toBe(-1);
    expect(await publisher.client('INFO')).toContain(` addr=${addresses}`);
  });
});

test('a stopping broker says goodbye over TLS and WebSocket, and does not wait for unfinished handshakes', async () => {
  const connections = [
    await connect(amqpAt(secure.amqpTlsPort, 'amqps'), {}, { ca }),
    await connect(await CARRIERS['WebSocket over TLS'](directly)),
  ];
  const reasons = connections.map((connection) => new Promise((resolve) => connection.once('close', resolve)));
  await RawClient.dial({ port: secure.amqpTlsPort });
  expect(await secure.stop()).toBe(0);
  expect(await Promise.all(reasons)).toMatchObject([{ code: 320 }, { code: 320 }]);
});
