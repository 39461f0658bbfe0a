import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { KiB, MiB } from '../../src/config/units.ts';
import { apiOf } from '../http/fixture.ts';
import { bystanderOf } from '../robustness/bystander.ts';
import { ownBroker, peakResidentMib } from '../soak/figures.ts';
import { pour, sink } from '../soak/firehose.ts';
import { declareFanout } from '../soak/topology.ts';
import { health } from '../store/commands.ts';
import { collect, declareQueue, openChannel, range, readyCount, send, textsOf } from '../support/client.ts';
import { frame, headerFrame, methodFrame, RawClient } from '../support/raw-client.ts';
import { exhaustMemory, isAlarmed, watchedChannel } from './alarms.ts';

const smallBroker = (budgetMib = 128) => ownBroker({ config: `[memory]\nbudget = "${budgetMib}MiB"\narena = "16MiB"` });

describe('under a memory alarm', () => {
  test('publishers are blocked and told so, transactions finish, consumers drain, and all resumes by itself', async () => {
    const broker = await smallBroker();
    const { channel, notices } = await watchedChannel(broker);
    const queue = await declareQueue(channel);
    await pour(broker, 100_000, { routingKey: queue });
    const inTransaction = await RawClient.open(broker);
    inTransaction.send(1, 'tx.select');
    inTransaction.publish(1, { routingKey: 'nowhere' }, 'begun');
    await inTransaction.next(1, 'tx.select-ok');
    const relieve = await exhaustMemory(broker);

    inTransaction.publish(1, { routingKey: 'nowhere' }, 'and finished');
    await inTransaction.call(1, 'tx.commit');
    const sending = send(channel, queue, ['held back']);
    await expect.poll(() => notices).toEqual(['low on memory']);
    const consumer = await sink(broker, [queue], { prefetch: 500 });
    await consumer.until(100_000);
    await consumer.close();
    expect(consumer.seen.messages).toBe(100_000);
    expect(notices).toEqual(['low on memory']);

    relieve();
    await sending;
    expect(notices).toEqual(['low on memory', 'unblocked']);
    expect(textsOf(await (await collect(channel, queue)).until(1))).toEqual(['held back']);
  });

  test('the health check fails, and SIGTERM stops the broker in good order', async () => {
    const broker = await smallBroker();
    const { channel, notices } = await watchedChannel(broker);
    await exhaustMemory(broker);
    channel.sendToQueue('nowhere', Buffer.from('held back'));
    await expect.poll(() => notices).toEqual(['low on memory']);
    expect(await health(broker.dataDir)).toEqual({ code: 1, output: 'low on memory: publishers are blocked\n' });
    expect(await broker.stop()).toBe(0);
  });

  test('a blocked peer that dies is noticed and its deliveries come back, while a live one stays', async () => {
    const broker = await smallBroker();
    const observer = await openChannel(broker);
    const queue = await declareQueue(observer);
    await send(observer, queue, range(5));
    const relieve = await exhaustMemory(broker);

    async function blockedPeer(heartbeat, bodyBytes) {
      const client = await RawClient.open(broker, { heartbeat });
      await client.call(1, 'basic.get', { queue });
      client.publish(1, { routingKey: 'nowhere' }, Buffer.alloc(bodyBytes));
      return client;
    }
    // The broker does not read as far as a large message's end, so it hears nothing more from these two.
    const live = await blockedPeer(1, 32 * MiB);
    const hungUpUnread = await blockedPeer(0, 32 * MiB);
    const [hungUp, reset] = [await blockedPeer(0, 10), await blockedPeer(0, 10)];
    const silent = await blockedPeer(1, 10);
    for (const client of [hungUp, hungUpUnread]) client.socket.destroy();
    reset.reset();
    await silent.closed();
    await expect.poll(() => readyCount(observer, queue)).toBe(4);
    expect(isAlarmed(broker, 'memory')).toBe(true);

    relieve();
    await live.call(1, 'basic.qos');
  });
});

describe('a client that would keep the alarm raised for ever is closed with 506', () => {
  async function expectClosedAndRecovered(broker, client) {
    await expect.poll(() => client.inbox.find((method) => method.channel === 0), { timeout: 50_000 }).toBeDefined();
    expect(await client.next(0, 'connection.close')).toMatchObject({ replyCode: 506 });
    client.reset();
    await expect.poll(() => isAlarmed(broker, 'memory')).toBe(false);
    await (await bystanderOf(broker))();
  }

  test('for a transaction that is larger than the budget', async () => {
    const broker = await smallBroker();
    const client = await RawClient.open(broker);
    await client.call(1, 'tx.select');
    for (const _ of range(129)) client.publish(1, { routingKey: 'nowhere' }, Buffer.alloc(MiB));
    await expectClosedAndRecovered(broker, client);
  });

  test('for a large message that it never finishes', async () => {
    const broker = await smallBroker();
    const client = await RawClient.open(broker);
    const piece = frame(3, 1, Buffer.alloc(64 * KiB));
    client.write(methodFrame(1, 'basic.publish'), headerFrame(1, 128 * MiB), ...range(2000).map(() => piece));
    await expectClosedAndRecovered(broker, client);
  });

  test('for taking deliveries without a prefetch limit or acks, and its messages come back', async () => {
    const broker = await ownBroker({ workers: 1, config: '[memory]\nbudget = "97MiB"\narena = "16MiB"' });
    const { channel, queues } = await declareFanout(broker, 2);
    // Between another queue's messages, each delivery needs an entry of its own.
    await pour(broker, 2_400_000, { routingKey: queues, bodyBytes: 1 });
    const consumer = await sink(broker, queues.slice(0, 1), { skipEvery: 1 });
    await expect(consumer.until(Infinity)).rejects.toThrow(/unacked/);
    await expect.poll(() => readyCount(channel, queues[0])).toBe(1_200_000);
    await expect.poll(() => isAlarmed(broker, 'memory')).toBe(false);
  });

  test.for([
    ['consumers', (queue) => methodFrame(1, 'basic.consume', { queue, noWait: true })],
    ['queues', () => methodFrame(1, 'queue.declare', { exclusive: true, noWait: true })],
  ])('for adding %s without end', async ([, addition]) => {
    const broker = await smallBroker();
    const client = await RawClient.open(broker);
    const { queue } = await client.call(1, 'queue.declare', { exclusive: true });
    const relieve = await exhaustMemory(broker);
    client.write(...range(1001).map(() => addition(queue)));
    await expect.poll(() => client.isClosed).toBe(true);
    relieve();
    await expectClosedAndRecovered(broker, client);
  });
});

test.for([
  [1, 89],
  [2, 116],
])('the least budget for %i workers, %i MiB, leaves room to use the API and to publish', async ([workers, mib]) => {
  const broker = await ownBroker({ workers, config: `[memory]\nbudget = "${mib}MiB"` });
  for (const route of ['overview', 'definitions']) await apiOf(broker).get(route);
  await (await fetch(`http://127.0.0.1:${broker.metricsPort}/metrics`)).text();
  // Every thread has measured itself by then.
  await sleep(1200);
  await expect.poll(() => isAlarmed(broker, 'memory')).toBe(false);
  await (await bystanderOf(broker))();
});

test('large messages from many clients at once, and to many, stay within two messages of the budget', async () => {
  const broker = await smallBroker(256);
  const channel = await openChannel(broker);
  const queues = await Promise.all(range(10).map(() => declareQueue(channel)));
  const bodyBytes = 24 * MiB;
  await Promise.all(queues.map((routingKey, n) => pour(broker, 1, { routingKey, bodyBytes, isPersistent: n % 2 > 0 })));
  const consumers = await Promise.all(queues.map((queue) => sink(broker, [queue])));
  await Promise.all(consumers.map((consumer) => consumer.until(1)));
  expect(consumers.map(({ seen }) => seen.bodyBytes)).toEqual(queues.map(() => bodyBytes));
  // Those that found no room pass by the clock, so on a busy machine one may follow before the last has left memory.
  expect(peakResidentMib(broker)).toBeLessThan(256 + (2 * bodyBytes) / MiB);
});
