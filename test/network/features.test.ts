import { describe, expect, test } from 'vitest';
import { collect, connect, declareExchange, drain, openChannel, range, send, textsOf } from '../support/client.ts';
import { RawClient } from '../support/raw-client.ts';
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

const network = await sharedNetwork(chain('a', 'b'), { config: QUEUE_SETTINGS });
const { a, b } = network.brokers;
const { steady } = network;

const deadLettersTo = (queue) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });

async function exists(broker, queue) {
  const connection = await connect(broker);
  const isFound = await (await openChannel(connection)).checkQueue(queue).then(Boolean, () => false);
  await connection.close();
  return isFound;
}

describe('a message that spills over', () => {
  test('goes by priority', async () => {
    const [queue, args] = [nameOf('now'), { 'x-max-priority': 5 }];
    const channel = await declareOn(a, queue, { arguments: args });
    for (const priority of [1, 5, 3, 0, 4]) await send(channel, queue, [priority], { priority });
    const far = await workOn(b, queue, { prefetch: 3, args });
    await steady(() => numbersOf(far), [5, 4, 3]);
  });

  test('keeps the time that it has left to live', async () => {
    const [queue, dead] = [nameOf('now'), nameOf('now')];
    const args = { 'x-message-ttl': 1500, ...deadLettersTo(dead) };
    const deaths = await workOn(a, dead);
    const channel = await declareOn(a, queue, { arguments: args });
    await send(channel, queue, ['moves']);
    await new Promise((resolve) => setTimeout(resolve, 700));
    await send(channel, queue, ['stays']);
    const far = await workOn(b, queue, { prefetch: 1, args });
    await deaths.until(1);
    // `moves` is the older, so by now it has expired wherever it is.
    await far.leave();
    expect(await drain(await openChannel(b), queue)).toEqual([]);
    await steady(() => textsOf(deaths.messages).sort(), ['moves', 'stays']);
  });

  test('keeps its count towards the delivery limit', async () => {
    const [queue, dead] = [nameOf('now'), nameOf('now')];
    const args = { 'x-delivery-limit': 3, ...deadLettersTo(dead) };
    const deaths = await workOn(a, dead);
    await send(await declareOn(a, queue, { arguments: args }), queue, ['poison'], PERSISTENT);
    const counts = [];
    for (const broker of [a, b, a, b]) {
      const worker = await workOn(broker, queue, { prefetch: 1, args });
      counts.push((await worker.until(1))[0].properties.headers['x-delivery-count'] ?? 0);
      await worker.leave();
    }
    expect(counts).toEqual([0, 1, 2, 3]);
    await steady(() => textsOf(deaths.messages), ['poison']);
  });

  test('is not lost to the length limit of the queue that it was offered to', async () => {
    const queue = nameOf('now');
    await send(await declareOn(a, queue), queue, range(200));
    const far = await workOn(b, queue, { args: { 'x-max-length': 2, 'x-overflow': 'reject-publish' } });
    await steady(() => numbersOf(far), range(200));
  });

  test('is not taken from an exclusive consumer', async () => {
    const queue = nameOf('now');
    const channel = await declareOn(a, queue);
    await channel.prefetch(1);
    await collect(channel, queue, { noAck: false, exclusive: true });
    const far = await workOn(b, queue);
    await send(channel, queue, range(5));
    await steady(async () => [far.messages.length, await readyOn(queue, a)].flat(), [0, 4]);
  });

  test('stays within the prefetch that a channel shares among its consumers', async () => {
    const queue = nameOf('now');
    await send(await declareOn(a, queue), queue, range(50));
    const channel = await declareOn(b, queue);
    await channel.prefetch(4, true);
    const inboxes = [await collect(channel, queue, { noAck: false }), await collect(channel, queue, { noAck: false })];
    await steady(async () => [inboxes.flatMap(numbersOf).length, await readyOn(queue, a, b)].flat(), [4, 46, 0]);
  });
});

describe('a queue that only another broker has', () => {
  test('takes dead letters', async () => {
    const [queue, dead] = [nameOf('now'), nameOf('now')];
    const deaths = await workOn(b, dead);
    const worker = await workOn(a, queue, { prefetch: 1, args: deadLettersTo(dead) });
    await settle(a, b);
    await send(worker.channel, queue, ['x'], PERSISTENT);
    worker.channel.reject((await worker.until(1))[0], false);
    expect((await deaths.until(1))[0].properties.headers['x-death']).toMatchObject([{ queue, reason: 'rejected' }]);
  });

  test('takes what a transaction commits, and not what it rolls back', async () => {
    const queue = nameOf('now');
    const far = await workOn(b, queue);
    await settle(a, b);
    const client = await RawClient.open(a);
    await client.call(1, 'tx.select');
    for (const ending of ['tx.rollback', 'tx.commit']) {
      client.publish(1, { routingKey: queue }, Buffer.from(ending));
      await client.call(1, ending);
    }
    await steady(() => textsOf(far.messages), ['tx.commit']);
  });

  test('takes a copy by CC or BCC, and does not see BCC', async () => {
    const queues = [nameOf('now'), nameOf('now'), nameOf('now')];
    const workers = await Promise.all(queues.map((queue) => workOn(b, queue)));
    await settle(a, b);
    await send(await openChannel(a), queues[0], ['x'], { CC: [queues[1], queues[0]], BCC: queues[2] });
    const hidden = () => workers.map(({ messages }) => messages.map(({ properties }) => properties.headers.BCC));
    await steady(hidden, Array(3).fill([undefined]));
  });

  test('takes a delayed message once, when it is due', async () => {
    const options = { arguments: { 'x-delayed-type': 'fanout' } };
    const channel = await openChannel(a);
    const exchange = await declareExchange(channel, 'x-delayed-message', options);
    const far = await workOn(b, nameOf('now'));
    await far.channel.assertExchange(exchange, 'x-delayed-message', options);
    await far.channel.bindQueue('', exchange, '');
    await settle(a, b);
    for (const delayMs of [600_000, 50])
      channel.publish(exchange, '', Buffer.from(`${delayMs}`), { headers: { 'x-delay': delayMs } });
    await steady(() => numbersOf(far), [50]);
  });

  test('takes its share from a consistent-hash exchange, with each key in one queue wherever it is published', async () => {
    const workers = [await workOn(a, nameOf('now')), await workOn(b, nameOf('now'))];
    const exchange = nameOf('hash');
    for (const { channel } of workers) {
      await channel.assertExchange(exchange, 'x-consistent-hash');
      await channel.bindQueue('', exchange, '10');
    }
    await settle(a, b);
    for (const { channel } of workers)
      for (const key of range(100)) channel.publish(exchange, `${key}`, Buffer.from(`${key}`));
    await steady(() => workers.flatMap(numbersOf).length, 200);
    const keys = workers.map((worker) => [...new Set(numbersOf(worker))]);
    expect(sorted(keys.flat())).toEqual(range(100));
    expect(Math.min(...keys.map(({ length }) => length))).toBeGreaterThan(10);
  });
});

test('an auto-delete queue lasts while any broker has a consumer of it', async () => {
  const queue = nameOf('now');
  const channels = await Promise.all([a, b].map((broker) => declareOn(broker, queue, { autoDelete: true })));
  const inboxes = await Promise.all(channels.map((channel) => collect(channel, queue)));
  await settle(a, b);
  await settle(a, b);
  await channels[0].cancel(inboxes[0].consumerTag);
  await send(channels[0], queue, ['x']);
  await inboxes[1].until(1);
  await channels[1].cancel(inboxes[1].consumerTag);
  await steady(() => Promise.all([a, b].map((broker) => exists(broker, queue))), [false, false]);
});
