import { renameSync, rmSync } from 'node:fs';
import { afterEach, describe, expect, test } from 'vitest';
import { leveret } from '../cli/fixture.ts';
import { collect, openChannel, range, send, uniqueName } from '../support/client.ts';
import {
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
afterEach(async () => {
  network.link('a', 'b').tap = undefined;
  await network.heal();
});

async function crash(...brokers) {
  await Promise.all(brokers.map((broker) => broker.kill()));
  await Promise.all(brokers.map((broker) => broker.restart()));
}

describe('durable demand', () => {
  test('outlives a cut link and a crash of the sender, and its messages wait on disk', async () => {
    const [queue, exchange] = [nameOf('now'), uniqueName()];
    const far = await workOn(c, queue);
    for (const broker of [a, c]) await (await openChannel(broker)).assertExchange(exchange, 'fanout');
    await far.channel.bindQueue(queue, exchange, '');
    await settle(a, b, c);
    await network.cut('a', 'b');
    for (const first of [0, 100]) {
      const channel = await openChannel(a);
      for (const number of range(50, first)) channel.publish(exchange, '', Buffer.from(`${number}`), PERSISTENT);
      await send(channel, queue, range(50, first + 50), PERSISTENT);
      if (first === 0) await crash(a);
    }
    await network.heal();
    await steady(() => numbersOf(far), range(200));
  });

  test('and its messages are in a backup, which opens with more workers', async () => {
    const queue = nameOf('now');
    const far = await workOn(c, queue);
    await settle(a, b, c);
    const channel = await openChannel(a);
    network.link('a', 'b').blackHole('toDialer');
    await send(channel, queue, range(10), PERSISTENT);
    await far.until(10);
    await network.cut('a', 'b');
    await send(channel, queue, range(10, 10), PERSISTENT);
    const backup = `${a.dataDir}.backup`;
    expect(await leveret(['store', 'backup', backup, '--data-dir', a.dataDir])).toMatchObject({ code: 0 });
    expect(await leveret(['store', 'check', '--data-dir', backup])).toMatchObject({ code: 0 });
    await a.kill();
    rmSync(a.dataDir, { recursive: true });
    renameSync(backup, a.dataDir);
    await a.restart({ workers: 3 });
    await network.heal();
    await steady(() => numbersOf(far), range(20));
  });

  test('is the only kind that does: a message for an exclusive queue beyond a cut is returned', async () => {
    const { queue } = await (await openChannel(c)).assertQueue('', { exclusive: true });
    await settle(a, b, c);
    await network.cut('b', 'c');
    const channel = await openChannel(a);
    const returned = [];
    channel.on('return', (message) => returned.push(message));
    await expect.poll(() => send(channel, queue, ['x'], { mandatory: true }).then(() => returned.length)).not.toBe(0);
  });

  test('that was declared during a cut is learnt when the link returns', async () => {
    await network.cut('a', 'b');
    const queue = nameOf('now');
    const far = await workOn(c, queue);
    await network.heal();
    await settle(a, b, c);
    await send(await openChannel(a), queue, range(3));
    await steady(() => numbersOf(far), range(3));
  });
});

describe('a resend is recognised', () => {
  test.each([
    ['a cut', () => []],
    ['a crash of the sender', () => [a]],
    ['a crash of the receiver', () => [b]],
    ['a crash of both', () => [a, b]],
  ])('when the receipt is lost in %s', async (_, victims) => {
    const queue = nameOf('never');
    await declareOn(b, queue);
    await settle(a, b);
    network.link('a', 'b').blackHole('toDialer');
    await send(await openChannel(a), queue, range(100), PERSISTENT);
    await expect.poll(() => readyOn(queue, b)).toEqual([100]);
    await network.cut('a', 'b');
    await crash(...victims());
    await network.heal();
    await send(await openChannel(a), queue, [100], PERSISTENT);
    const inbox = await collect(await openChannel(b), queue);
    await steady(() => numbersOf(inbox), range(101));
  });

  test('when the link is cut again and again in the middle of a stream', async () => {
    const queue = nameOf('now');
    const channel = await declareOn(a, queue);
    const bodies = range(3000).map((number) => `${number}`.padEnd(500));
    await send(channel, queue, bodies, PERSISTENT);
    const link = network.link('a', 'b');
    const { connectionCount } = link;
    let cutAt = link.bytes.toListener + 300_000;
    link.tap = () => {
      if (link.bytes.toListener < cutAt || link.connectionCount >= connectionCount + 3) return;
      cutAt += 300_000;
      link.cut();
      link.heal();
    };
    const far = await workOn(c, queue);
    await steady(() => numbersOf(far), range(3000));
    expect(link.connectionCount).toBeGreaterThan(connectionCount);
  });
});

test('a cut link does not end an auto-delete queue whose consumer is beyond it', async () => {
  const queue = nameOf('now');
  const [near, far] = await Promise.all([a, b].map((broker) => declareOn(broker, queue, { autoDelete: true })));
  const local = await collect(near, queue);
  await far.prefetch(1);
  const remote = await collect(far, queue, { noAck: false });
  await steady(async () => (await near.checkQueue(queue)).messageCount, 0);
  await near.cancel(local.consumerTag);
  await send(near, queue, range(10), PERSISTENT);
  await remote.until(1);
  await network.cut('a', 'b');
  await network.heal();
  await steady(() => readyOn(queue, a), [9]);
});

test('messages in doubt are reserved for their link, and no local consumer gets them', async () => {
  const queue = nameOf('now');
  const channel = await declareOn(a, queue);
  const far = await workOn(b, queue, { prefetch: 10 });
  await send(channel, queue, ['warm'], PERSISTENT);
  await far.until(1);
  await far.ackAll();
  await steady(() => far.messages.length, 0);
  network.link('a', 'b').blackHole('toListener');
  await send(channel, queue, range(30), PERSISTENT);
  await expect.poll(async () => (await readyOn(queue, a))[0]).toBeLessThan(30);
  await network.cut('a', 'b');
  const [leftCount] = await readyOn(queue, a);
  const local = await workOn(a, queue);
  await local.until(leftCount);
  await network.heal();
  await steady(() => [...numbersOf(far), ...numbersOf(local)], range(30));
  expect(local.messages).toHaveLength(leftCount);
});

test('what a broker had lent before it crashed is not delivered beside the originals', async () => {
  const args = { 'x-message-groups': true };
  const [onItsWay, waiting] = [nameOf('now'), nameOf('late')];
  const inGroup = { ...PERSISTENT, headers: { 'x-group-id': 'x' } };
  const far = await workOn(b, onItsWay, { prefetch: 10, args });
  const leaver = await workOn(b, waiting, { prefetch: 10, args });
  const channel = await declareOn(a, onItsWay, { arguments: args });
  await channel.assertQueue(waiting, { arguments: args });
  await send(channel, waiting, range(3), inGroup);
  await leaver.until(3);
  await leaver.leave();
  await steady(() => readyOn(waiting, b), [3]);
  network.link('a', 'b').blackHole('toListener');
  await send(channel, onItsWay, range(3), inGroup);
  await expect.poll(() => readyOn(onItsWay, a)).toEqual([0]);
  await network.cut('a', 'b');
  await crash(a);
  const locals = await Promise.all([onItsWay, waiting].map((queue) => workOn(a, queue, { args })));
  await expect.poll(() => locals.map(numbersOf)).toEqual([range(3), range(3)]);
  await network.heal();
  await steady(async () => [far.messages.length, ...(await readyOn(waiting, b))], [0, 0]);
});

describe('a queue that is deleted on one broker', () => {
  test('does not send its namesake a second copy of what it took but could not confirm', async () => {
    const queue = nameOf('now');
    const near = await workOn(b, queue);
    const far = await workOn(c, queue);
    await settle(a, b, c);
    const link = network.link('a', 'b');
    link.tap = (chunk) => chunk.includes('unconfirmed') && link.blackHole();
    await send(await openChannel(a), queue, ['unconfirmed'], PERSISTENT);
    await near.until(1);
    await network.cut('a', 'b');
    link.tap = undefined;
    await near.channel.deleteQueue(queue);
    await network.heal();
    await steady(() => [near, far].map(({ messages }) => messages.length), [1, 0]);
  });

  test('leaves to its namesake what was on its way to it', async () => {
    const queue = nameOf('never');
    const workers = [await workOn(c, queue)];
    await settle(a, b, c);
    const channel = await openChannel(a);
    let sentCount = 0;
    let isDone = false;
    const publishing = (async () => {
      while (!isDone) await send(channel, queue, [sentCount++]);
    })();
    for (const _ of range(15)) {
      const worker = await workOn(b, queue);
      workers.push(worker);
      await worker.until(1);
      await worker.channel.deleteQueue(queue, { ifEmpty: true });
    }
    isDone = true;
    await publishing;
    await steady(() => sorted(workers.flatMap(numbersOf)), range(sentCount));
  });
});
