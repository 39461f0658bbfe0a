import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { KiB } from '../../src/config/units.ts';
import { range, send } from '../support/client.ts';
import {
  countsOf,
  declareOn,
  nameOf,
  numbersOf,
  PERSISTENT,
  QUEUE_SETTINGS,
  readyOn,
  SOON_MS,
  workOn,
} from './clients.ts';
import { chain, sharedNetwork } from './fixture.ts';

const network = await sharedNetwork(chain('a', 'b', 'c'), { config: QUEUE_SETTINGS });
const { a, b, c } = network.brokers;
const { steady } = network;

/** Leaves messages 0 to 19 on `a`, where a consumer had five of them until `leftAt` or a little later. */
async function abandoned(kind) {
  const queue = nameOf(kind);
  const channel = await declareOn(a, queue);
  const local = await workOn(a, queue, { prefetch: 5 });
  await send(channel, queue, range(20), PERSISTENT);
  await local.until(5);
  const leftAt = performance.now();
  await local.leave();
  return { queue, channel, leftAt };
}

describe('the delay', () => {
  test('holds the messages, and new ones behind them, and then they go in order', async () => {
    const { queue, channel, leftAt } = await abandoned('soon');
    const far = await workOn(c, queue, { prefetch: 100 });
    await send(channel, queue, range(10, 20), PERSISTENT);
    await far.until(1);
    expect(performance.now() - leftAt).toBeGreaterThanOrEqual(SOON_MS - 20);
    await steady(() => numbersOf(far), range(30));
    expect(far.messages.map(({ fields }) => fields.redelivered)).toEqual(range(30).map((n) => n < 5));
    expect(await readyOn(queue, a, c)).toEqual([0, 0]);
  });

  test('holds them from a remote consumer that was there before, and a local one that returns gets them', async () => {
    const queue = nameOf('late');
    const local = await workOn(a, queue, { prefetch: 50 });
    const far = await workOn(b, queue, { prefetch: 50 });
    await send(local.channel, queue, range(20));
    await steady(() => countsOf([local, far]), [20, 0]);
    await local.leave();
    await send(await declareOn(a, queue), queue, range(10, 20));
    await steady(async () => [await readyOn(queue, a, b), far.messages.length].flat(), [30, 0, 0]);
    const returned = await workOn(a, queue, { prefetch: 50 });
    await steady(() => [returned, far].map(numbersOf), [range(30), []]);
  });

  test('starts again each time that the last consumer leaves', async () => {
    const { queue } = await abandoned('soon');
    const returned = await workOn(a, queue, { prefetch: 50 });
    await returned.until(20);
    const far = await workOn(b, queue);
    await sleep(SOON_MS / 2);
    const leftAt = performance.now();
    await returned.leave();
    await far.until(1);
    expect(performance.now() - leftAt).toBeGreaterThanOrEqual(SOON_MS - 20);
  });

  test('ends when a local consumer returns, so that what it has no room for spills over', async () => {
    const { queue } = await abandoned('late');
    const far = await workOn(b, queue);
    const returned = await workOn(a, queue, { prefetch: 5 });
    await steady(() => [returned, far].map(numbersOf), [range(5), range(15, 5)]);
  });

  test('is followed by a wait for as long as no broker has a consumer', async () => {
    const { queue } = await abandoned('now');
    await declareOn(b, queue);
    await declareOn(c, queue);
    await steady(() => readyOn(queue, a, b, c), [20, 0, 0]);
    const far = await workOn(c, queue);
    await steady(() => numbersOf(far), range(20));
  });

  test('of -1 keeps messages on the broker where they arrived, with or without a local consumer', async () => {
    const { queue } = await abandoned('never');
    const far = await workOn(b, queue);
    await steady(async () => [await readyOn(queue, a), far.messages.length].flat(), [20, 0]);
    const local = await workOn(a, queue, { prefetch: 1 });
    await steady(() => countsOf([local, far]), [1, 0]);
  });
});

describe('no message is stranded', () => {
  test('it follows a consumer to and fro, over brokers that it has visited', async () => {
    const queue = nameOf('now');
    await send(await declareOn(a, queue), queue, range(10), PERSISTENT);
    // More hops in all than `max_hops`.
    for (const broker of [c, a, c, b, a, c, a, c, a, c, a]) {
      const worker = await workOn(broker, queue, { prefetch: 10 });
      await worker.until(10);
      expect(numbersOf(worker)).toEqual(range(10));
      await worker.leave();
    }
    await steady(() => readyOn(queue, a, b, c), [10, 0, 0]);
  });

  test.each([
    ['no consumer', false],
    ['one that only stands by', true],
  ])('on a broker with %s, even when the queue that is consumed never runs empty', async (_, isSingle) => {
    const [queue, args] = [nameOf('now'), { 'x-single-active-consumer': isSingle }];
    const channel = await declareOn(b, queue, { arguments: args });
    await send(channel, queue, Array(30).fill('own'));
    await channel.prefetch(5);
    const guests = [];
    await channel.consume(queue, (message) => {
      if (guests.length === 20) return;
      if (`${message.content}` === 'own') channel.sendToQueue(queue, message.content);
      else guests.push(Number(message.content));
      channel.ack(message);
    });
    const home = await declareOn(a, queue, { arguments: args });
    if (isSingle) {
      await expect.poll(async () => (await home.checkQueue(queue)).consumerCount).toBe(1);
      await workOn(a, queue, { args });
    }
    await send(home, queue, range(20));
    await expect.poll(() => guests).toEqual(range(20));
  });

  test('a backlog stays where it is while consumers flap', async () => {
    const queue = nameOf('now');
    await send(await declareOn(a, queue), queue, Array(2000).fill(Buffer.alloc(4 * KiB)));
    const { bytes } = network.link('a', 'b');
    const before = bytes.toListener + bytes.toDialer;
    for (const broker of range(4).flatMap(() => [b, c, a])) {
      const worker = await workOn(broker, queue, { prefetch: 5 });
      await worker.until(5);
      await worker.leave();
    }
    await expect.poll(async () => (await readyOn(queue, a, b, c)).reduce((sum, count) => sum + count)).toBe(2000);
    expect((await readyOn(queue, a))[0]).toBeGreaterThanOrEqual(2000 - 12 * 5);
    expect(bytes.toListener + bytes.toDialer - before).toBeLessThan(200 * 4 * KiB);
  });
});

test('a restart starts the delay too', async () => {
  const queues = [nameOf('late'), nameOf('soon')];
  for (const queue of queues) await send(await declareOn(c, queue), queue, range(20), PERSISTENT);
  await c.kill();
  const [late, soon] = await Promise.all(queues.map((queue) => workOn(a, queue)));
  await c.restart();
  await steady(() => [late, soon].map(numbersOf), [[], range(20)]);
  expect(await readyOn(queues[0], c)).toEqual([20]);
});
