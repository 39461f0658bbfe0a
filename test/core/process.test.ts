import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startBroker } from '../support/broker.ts';
import { declareQueue, drain, openChannel, range, readyCount, send, textsOf } from '../support/client.ts';
import { methodFrame, RawClient } from '../support/raw-client.ts';
import { MIB, noise, ownBroker, WORKER_COUNTS } from './fixture.ts';

test.each(WORKER_COUNTS)('SIGTERM closes clients with 320, syncs and exits 0, with %i workers', async (workers) => {
  const broker = await ownBroker({ workers });
  const queue = await declareQueue(await openChannel(broker));
  const clients = await Promise.all(range(4).map(() => RawClient.open(broker)));
  for (const client of clients) {
    client.publish(1, { routingKey: queue }, 'unconfirmed', { deliveryMode: 2 });
    await client.call(1, 'basic.qos');
  }
  const exitCode = broker.stop();
  for (const client of clients) {
    expect((await client.next(0, 'connection.close')).replyCode).toBe(320);
    client.send(0, 'connection.close-ok');
  }
  expect(await exitCode).toBe(0);
  await broker.restart();
  expect(await readyCount(await openChannel(broker), queue)).toBe(4);
});

test('SIGTERM does not wait for clients that are silent, stalled or in mid-message', async () => {
  const broker = await ownBroker();
  const channel = await openChannel(broker);
  const queue = await declareQueue(channel);
  await RawClient.dial(broker);
  const [stalled, halfway] = [await RawClient.open(broker), await RawClient.open(broker)];
  await stalled.call(1, 'basic.consume', { queue });
  stalled.stopReading();
  halfway.write(methodFrame(1, 'basic.publish', { routingKey: queue }));
  await send(channel, queue, Array(20).fill(noise(1, MIB)), { persistent: true });
  expect(await broker.stop()).toBe(0);
  await broker.restart();
  expect(await readyCount(await openChannel(broker), queue)).toBe(20);
});

test('a broker uses nothing that Node deprecates, and has 16 threads for its disk', async () => {
  const broker = await ownBroker({ env: { NODE_OPTIONS: '--pending-deprecation' } });
  const channel = await openChannel(broker);
  await send(channel, await declareQueue(channel), ['hello'], { persistent: true });
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  for (const url of [`${broker.httpUrl}/api/overview`, `http://127.0.0.1:${broker.metricsPort}/metrics`]) {
    expect((await fetch(url, { headers })).status).toBe(200);
  }
  const tasks = `/proc/${broker.pid}/task`;
  const names = readdirSync(tasks).map((task) => readFileSync(`${tasks}/${task}/comm`, 'utf8'));
  expect(names.filter((name) => name.startsWith('libuv-worker'))).toHaveLength(16);
  // Node's warnings are not log lines, and so count as errors.
  expect(await broker.stop()).toBe(0);
});

/** The lines that a broker printed before it exited with 1. */
async function refusalOf(options) {
  const error = await startBroker(options).then(
    (broker) => broker.dispose(),
    (failure) => failure,
  );
  const [summary, ...lines] = String(error?.message).split('\n');
  expect(summary).toContain('exited with 1');
  return lines;
}

test('a second broker on the same folder is refused, and the first is unharmed', async () => {
  const broker = await ownBroker();
  const channel = await openChannel(broker);
  const queue = await declareQueue(channel);
  await send(channel, queue, ['before'], { persistent: true });
  expect(await refusalOf({ dataDir: broker.dataDir })).toEqual([expect.stringContaining(broker.dataDir)]);
  await send(channel, queue, ['after'], { persistent: true });
  await broker.kill();
  await broker.restart();
  expect(textsOf(await drain(await openChannel(broker), queue))).toEqual(['before', 'after']);
});

test('a taken port is an error of one line', async () => {
  const { port } = await ownBroker();
  expect(await refusalOf({ args: ['--amqp-port', `${port}`] })).toEqual([
    expect.stringContaining(`127.0.0.1:${port}: the port is taken`),
  ]);
});
