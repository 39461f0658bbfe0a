import { once } from 'node:events';
import net from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { exhaustMemory } from '../overload/alarms.ts';
import { startBroker } from '../support/broker.ts';
import { makeAuthority } from '../support/certificates.ts';
import { drain, openChannel, range, textsOf } from '../support/client.ts';
import { apiOf, BACKENDS, basic, letter, send } from './fixture.ts';

async function start(backend, options = {}) {
  const broker = await startBroker({ workers: 1, ...options, env: { LEVERET_HTTP_BACKEND: backend, ...options.env } });
  onTestFinished(() => broker.dispose());
  return broker;
}

async function idleSocket(port) {
  const socket = net.connect(port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket.resume(), 'connect');
  return socket;
}

describe.each(BACKENDS)('on %s', (backend) => {
  test('a second broker cannot share the port, and a stop with sockets open is clean', async () => {
    const broker = await start(backend);
    await expect(start(backend, { args: ['--http-port', `${broker.httpPort}`] })).rejects.toThrow(
      /the port is taken.*--http-port/,
    );
    await idleSocket(broker.httpPort);
    await apiOf(broker).get('overview');
    expect(await broker.stop()).toBe(0);
  });

  test('a connection beyond the limit is closed, and its place is free again when another leaves', async () => {
    const broker = await start(backend, { config: '[http]\nmax_connections = 2' });
    const [first, second] = [await idleSocket(broker.httpPort), await idleSocket(broker.httpPort)];
    const ask = () => send(broker.httpUrl, '/', { agent: false });
    for (const _ of range(3)) await expect(ask()).rejects.toThrow(/ECONNRESET|EPIPE|hang up/);
    expect([first.closed, second.closed]).toEqual([false, false]);
    first.destroy();
    await expect.poll(async () => (await ask()).status).toBe(200);
  });

  test('a persistent publish that was answered survives a kill', async () => {
    const broker = await start(backend);
    const api = apiOf(broker);
    await api.put('queues/%2F/q', { durable: true });
    const texts = range(20, 10).map(String);
    await Promise.all(
      texts.map((text) => api.post('exchanges/%2F/amq.default/publish', letter('q', text, { delivery_mode: 2 }))),
    );
    await broker.kill();
    await broker.restart();
    expect(textsOf(await drain(await openChannel(broker), 'q')).sort()).toEqual(texts);
  });
});

test('a sudden exit with sockets open keeps its exit code, instead of being aborted by uWebSockets.js', async () => {
  const hook = "if ((await import('node:worker_threads')).isMainThread) process.on('SIGUSR2', () => process.exit(7))";
  const broker = await start(BACKENDS[0], {
    env: { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(hook).replaceAll("'", '%27')}` },
  });
  const socket = await idleSocket(broker.httpPort);
  await apiOf(broker).get('overview');
  process.kill(broker.pid, 'SIGUSR2');
  await once(socket, 'close');
  await expect.poll(() => isRunning(broker.pid)).toBe(false);
  expect(await broker.stop()).toBe(7);
});

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

test('a connection that never finishes its headers is closed, by either server', async () => {
  const brokers = await Promise.all(BACKENDS.map((backend) => start(backend)));
  const sockets = await Promise.all(brokers.map(({ httpPort }) => idleSocket(httpPort)));
  for (const socket of sockets) socket.write('GET /api/overview HTTP/1.1\r\n');
  await expect.poll(() => sockets.every(({ closed }) => closed), { timeout: 60_000 }).toBe(true);
});

test('a publish during an alarm gets a 503 and is not kept, while a get still drains', async () => {
  const broker = await start('auto', { config: '[memory]\nbudget = "128MiB"\narena = "16MiB"' });
  const api = apiOf(broker);
  const publish = (text) => api.call('POST', 'exchanges/%2F/amq.default/publish', letter('q', text));
  const take = () => api.post('queues/%2F/q/get', { count: 9, ackmode: 'ack_requeue_false', encoding: 'auto' });
  await api.put('queues/%2F/q');
  await publish('before');
  const relieve = await exhaustMemory(broker);
  const { status, body } = await publish('during');
  expect([status, body.reason]).toEqual([503, 'low on memory: publishers are blocked']);
  expect((await api.call('GET', 'health/checks/alarms')).body.alarms).toMatchObject([{ resource: 'memory' }]);
  expect(await take()).toMatchObject([{ payload: 'before' }]);
  relieve();
  await expect.poll(async () => (await publish('after')).status).toBe(200);
  expect(await take()).toMatchObject([{ payload: 'after' }]);
});

test('TLS serves both ports, takes a new certificate on reload, and warns of its expiry', async () => {
  const authority = makeAuthority();
  onTestFinished(() => authority.dispose());
  const configFor = (days) => `${authority.issue('broker', { days }).toml}for_http = true\nfor_metrics = true\n`;
  const broker = await start('auto', { config: configFor(3) });
  const options = { ca: authority.ca, agent: false, headers: { authorization: basic('guest:guest') } };
  const check = () =>
    send(`https://localhost:${broker.httpPort}`, '/api/health/checks/certificate-expiration/1/weeks', options);
  expect((await check()).body).toMatchObject({
    status: 'failed',
    expired: [{ protocol: 'https' }, { protocol: 'https/prometheus' }],
  });
  expect((await send(`https://localhost:${broker.metricsPort}`, '/metrics', options)).text).toContain(
    'rabbitmq_identity_info',
  );
  await broker.reload(configFor(20));
  expect((await check()).status).toBe(200);
  await broker.reload(configFor(-1));
  await expect(check()).rejects.toThrow(/certificate has expired/);
});
