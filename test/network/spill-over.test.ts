import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { KiB, MiB } from '../../src/config/units.ts';
import { openChannel, range, readyCount, send } from '../support/client.ts';
import { RawClient } from '../support/raw-client.ts';
import {
  countsOf,
  declareOn,
  nameOf,
  numbersOf,
  PERSISTENT,
  QUEUE_SETTINGS,
  readyOn,
  settle,
  sorted,
  workOn,
} from './clients.ts';
import { chain, sharedNetwork } from './fixture.ts';

const network = await sharedNetwork(chain('a', 'b', 'c'), { config: QUEUE_SETTINGS });
const { a, b, c } = network.brokers;
const { steady } = network;

/** Each entry is a broker and its consumer's options. */
async function workersOn(queue, ...entries) {
  const workers = [];
  for (const [broker, options] of entries) workers.push(await workOn(broker, queue, options));
  await settle(a, b, c);
  await settle(a, b, c);
  return workers;
}

const tenTwentyThirty = (queue) =>
  workersOn(queue, [a, { prefetch: 10 }], [b, { prefetch: 20 }], [c, { prefetch: 30 }]);

async function stalledConsumer(broker, queue) {
  const client = await RawClient.open(broker);
  await client.call(1, 'basic.consume', { queue, noAck: true });
  client.stopReading();
}

describe('room', () => {
  test.each([true, false])(
    'of 100 messages 10, 20 and 30 are delivered and 40 wait (persistent: %s)',
    async (persistent) => {
      const queue = nameOf('plain');
      const workers = await tenTwentyThirty(queue);
      await send(workers[0].channel, queue, range(100), { persistent });
      const state = async () => [countsOf(workers), await readyOn(queue, a, b, c)].flat();
      await steady(state, [10, 20, 30, 40, 0, 0]);
      expect(workers.map(numbersOf)).toEqual([range(10), range(20, 10), range(30, 30)]);

      for (const message of workers[2].messages.slice(0, 5)) workers[2].channel.ack(message);
      await steady(state, [10, 20, 35, 35, 0, 0]);
    },
  );

  test('a local consumer gets everything while it has room, then the next broker, then the one beyond', async () => {
    const queue = nameOf('plain');
    const workers = await tenTwentyThirty(queue);
    for (const expected of [
      [10, 0, 0],
      [10, 15, 0],
      [10, 20, 1],
      [3, 0, 0],
    ]) {
      await send(workers[0].channel, queue, range(expected[0] + expected[1] + expected[2]));
      await steady(() => countsOf(workers), expected);
      for (const worker of workers) await worker.ackAll();
      await settle(a, b, c);
      await settle(a, b, c);
    }
  });

  test('a broker in between needs neither the queue nor a consumer', async () => {
    const queue = nameOf('plain');
    const workers = await workersOn(queue, [a, { prefetch: 1 }], [c, { prefetch: 7 }]);
    await send(workers[0].channel, queue, range(20), PERSISTENT);
    await steady(async () => [countsOf(workers), await readyOn(queue, a, c)].flat(), [1, 7, 12, 0]);
  });

  test('two backlogs share the room of a consumer between them, and both drain in order', async () => {
    const queue = nameOf('plain');
    await send(await declareOn(a, queue), queue, range(50));
    await send(await declareOn(c, queue), queue, range(50, 100));
    // The consumer is there before its broker has heard of either backlog.
    for (const other of ['a', 'c']) network.link('b', other).slow({ delayMs: 100 });
    const worker = await workOn(b, queue, { prefetch: 10 });
    await worker.until(10);
    await network.heal();
    const state = async () => {
      const [onA, onB, onC] = await readyOn(queue, a, b, c);
      return [worker.messages.length, onB, onA + onC];
    };
    await steady(state, [10, 0, 90]);
    const seen = [];
    while (seen.length < 100) {
      await worker.until(1);
      seen.push(...numbersOf(worker));
      await worker.ackAll();
    }
    expect([seen.filter((n) => n < 100), seen.filter((n) => n >= 100)]).toEqual([range(50), range(50, 100)]);
  });

  test('room that an idle broker was offered goes to the one that has messages', async () => {
    const queue = nameOf('plain');
    const channels = [await declareOn(a, queue), await declareOn(c, queue)];
    const [worker] = await workersOn(queue, [b, { prefetch: 1 }]);
    for (const [number, side] of [0, 1, 1, 0, 1].entries()) {
      await send(channels[side], queue, [number]);
      await expect.poll(() => numbersOf(worker)).toEqual([number]);
      await worker.ackAll();
    }
  });

  test("a consumer that is full of its own broker's messages takes none from another", async () => {
    const queue = nameOf('plain');
    const channel = await declareOn(a, queue);
    const [worker] = await workersOn(queue, [b, { prefetch: 10 }]);
    await send(worker.channel, queue, range(10));
    await steady(() => worker.messages.length, 10);
    await send(channel, queue, range(30));
    await steady(() => readyOn(queue, a, b), [30, 0]);
  });

  test('a local consumer without a prefetch limit is full when its socket is', async () => {
    const queue = nameOf('plain');
    const channel = await declareOn(a, queue);
    await stalledConsumer(a, queue);
    const [far] = await workersOn(queue, [b, {}]);
    await send(channel, queue, Array(400).fill(Buffer.alloc(128 * KiB)));
    await expect.poll(() => readyCount(channel, queue)).toBe(0);
    await far.until(200);
  });

  test('a link takes only a bounded amount for a stalled consumer without a prefetch limit', async () => {
    const queue = nameOf('plain');
    const channel = await declareOn(a, queue);
    await declareOn(b, queue);
    await stalledConsumer(b, queue);
    await settle(a, b);
    await send(channel, queue, Array(800).fill(Buffer.alloc(128 * KiB)));
    await expect.poll(() => readyCount(channel, queue)).toBeLessThan(800);
    for (const _ of range(5)) await settle(a, b);
    expect(await readyCount(channel, queue)).toBeGreaterThan(400);
    await channel.deleteQueue(queue);
  });
});

describe('turns', () => {
  /** Sends one at a time, so that turns decide and not batches. */
  async function shareOut(queue, workers, count) {
    const channel = await openChannel(a);
    for (const number of range(count)) await send(channel, queue, [number]);
    await expect.poll(() => sorted(workers.flatMap(numbersOf))).toEqual(range(count));
    return countsOf(workers);
  }

  test.each([
    { hops: 1, priority: 4, shares: [12, 0] },
    { hops: 1, priority: 5, shares: [6, 6] },
    { hops: 1, priority: 6, shares: [0, 12] },
    { hops: 2, priority: 9, shares: [12, 0] },
    { hops: 2, priority: 11, shares: [0, 12] },
  ])('priority $priority, $hops hops away, shares with a local 0 as $shares', async ({ hops, priority, shares }) => {
    const queue = nameOf('plain');
    const workers = await workersOn(queue, [a, { prefetch: 100 }], [[b, c][hops - 1], { prefetch: 100, priority }]);
    expect(await shareOut(queue, workers, 12)).toEqual(shares);
  });

  test('without decrease_network_consumer_priority all take turns', async () => {
    const queue = nameOf('equal');
    const workers = await workersOn(queue, ...[a, b, c].map((broker) => [broker, { prefetch: 100 }]));
    expect(await shareOut(queue, workers, 60)).toEqual([20, 20, 20]);
  });

  test.each([
    ['with conduit_subscriptions the consumers of a broker take one turn together', 'equal', [30, 15, 15]],
    ['without conduit_subscriptions each has its own turn', 'equal.each', [20, 20, 20]],
  ])('%s', async (_, kind, shares) => {
    const queue = nameOf(kind);
    const workers = await workersOn(queue, ...[a, b, b].map((broker) => [broker, { prefetch: 100 }]));
    expect(await shareOut(queue, workers, 60)).toEqual(shares);
  });
});

test('a message that spills over is the same message, whatever its size', async () => {
  const queue = nameOf('plain');
  const channel = await declareOn(a, queue);
  await channel.bindQueue(queue, 'amq.topic', `${queue}.*`);
  const [worker] = await workersOn(queue, [c, { prefetch: 2 }]);
  const properties = { headers: { n: 1, deep: { list: ['x'] } }, messageId: 'm', userId: 'guest', deliveryMode: 2 };
  for (const size of [0, 1, 9 * KiB, 300 * KiB, 5 * MiB]) {
    const body = randomBytes(size);
    channel.publish('amq.topic', `${queue}.key`, body, properties);
    const [{ fields, content, properties: got }] = await worker.until(1);
    expect(fields).toMatchObject({ exchange: 'amq.topic', routingKey: `${queue}.key`, redelivered: false });
    expect(got).toEqual(properties);
    expect(content.equals(body)).toBe(true);
    await worker.ackAll();
  }
});
