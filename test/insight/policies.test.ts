import { describe, expect, it } from 'vitest';
import { crampedConfig } from '../core/fixture.ts';
import {
  boundQueue,
  deathsOf,
  fetchOne,
  NEVER_MS,
  numbersOf,
  PERSISTENT,
  publish,
  untilCount,
  untilTime,
  useBroker,
} from '../features/setup.ts';
import {
  collect,
  declareExchange,
  declareQueue,
  drain,
  expectClose,
  openChannel,
  range,
  readyCount,
  send,
} from '../support/client.ts';
import { managementOf } from './fixture.ts';

const broker = useBroker({ config: crampedConfig(2) });
const api = managementOf(broker);

/** A queue with messages 0 to `count - 1`, and a place for its dead letters. */
async function setUp(count = 0) {
  const channel = await openChannel(broker);
  const [queue, dead] = [await declareQueue(channel), await declareQueue(channel)];
  await send(channel, queue, range(count));
  const toDead = { 'dead-letter-exchange': '', 'dead-letter-routing-key': dead };
  return { channel, queue, dead, toDead, setPolicy: api.policyOf(queue) };
}

describe('a message TTL', () => {
  it('expires what was already waiting, and a shorter one replaces a longer', async () => {
    const { channel, queue, dead, toDead, setPolicy } = await setUp(3);
    await setPolicy({ 'message-ttl': NEVER_MS });
    expect(await readyCount(channel, queue)).toBe(3);
    await setPolicy({ 'message-ttl': 1, ...toDead });
    await untilCount(channel, dead, 3);
    expect(deathsOf(await fetchOne(channel, dead))[0].reason).toBe('expired');
  });

  it("ends with its policy, while a message's own expiration stays", async () => {
    const { channel, queue, setPolicy } = await setUp();
    await setPolicy({ 'message-ttl': NEVER_MS });
    await send(channel, queue, [0], { expiration: 300 });
    await setPolicy();
    await untilCount(channel, queue, 0);
    await setPolicy({ 'message-ttl': 0 });
    await setPolicy();
    await send(channel, queue, [1]);
    expect(numbersOf(await drain(channel, queue))).toEqual([1]);
  });
});

describe('a length limit', () => {
  it('drops the oldest at once, spares the unacked, and ends with its policy', async () => {
    const { channel, queue, dead, toDead, setPolicy } = await setUp(6);
    const out = await fetchOne(channel, queue);
    await setPolicy({ 'max-length': 2, ...toDead });
    await untilCount(channel, dead, 3);
    expect(numbersOf(await drain(channel, dead))).toEqual([1, 2, 3]);
    await setPolicy();
    channel.reject(out);
    await send(channel, queue, [6]);
    expect(numbersOf(await drain(channel, queue))).toEqual([0, 4, 5, 6]);
  });

  it('refuses publishes on routes that were in use before', async () => {
    const { channel, queue, setPolicy } = await setUp();
    const exchange = await declareExchange(channel, 'fanout');
    // Enough of them that one shares the queue's partition.
    for (const _ of range(4)) await boundQueue(channel, exchange);
    await channel.bindQueue(queue, exchange, '');
    const bothWays = () => Promise.all([publish(channel, exchange, '', 0), publish(channel, '', queue, 0)]);
    expect(await bothWays()).toEqual([true, true]);
    await setPolicy({ 'max-length': 1, overflow: 'reject-publish' });
    expect(await bothWays()).toEqual([false, false]);
    expect(await readyCount(channel, queue)).toBe(2);
    await setPolicy();
    expect(await bothWays()).toEqual([true, true]);
  });

  it('in bytes counts a backlog on disk exactly, while consumers take from it and give back', async () => {
    const { channel, queue, setPolicy } = await setUp();
    const sizeOf = (number) => 1000 + (number % 2000);
    const bytesFrom = (first) => range(20_000 - first, first).reduce((sum, number) => sum + sizeOf(number), 0);
    const bodies = range(20_000).map((number) => `${number}`.padEnd(sizeOf(number)));
    await send(channel, queue, bodies, PERSISTENT);
    const worker = await openChannel(broker);
    await worker.prefetch(500);
    let ackedCount = 0;
    await worker.consume(queue, (message) => ackedCount < 4000 && worker.ack(message, ++ackedCount < 0));
    await setPolicy({ 'max-length-bytes': 2 ** 40 });
    await expect.poll(() => ackedCount).toBe(4000);
    await worker.close();
    await expect.poll(async () => (await api.queue(queue)).message_bytes_ready).toBe(bytesFrom(4000));
    await setPolicy({ 'max-length-bytes': bytesFrom(19_990) });
    await untilCount(channel, queue, 10);
    await setPolicy({ 'max-length': 100 });
    await expect.poll(() => api.queue(queue)).not.toHaveProperty('message_bytes_ready');
  });
});

it('dead letters follow the exchange as it is added, changed and removed', async () => {
  const { channel, queue, dead, toDead, setPolicy } = await setUp(3);
  const other = await declareQueue(channel);
  const out = await drain(channel, queue, { noAck: false });
  await setPolicy(toDead);
  channel.reject(out[0], false);
  await untilCount(channel, dead, 1);
  await setPolicy({ ...toDead, 'dead-letter-routing-key': other });
  channel.reject(out[1], false);
  await untilCount(channel, other, 1);
  await setPolicy();
  channel.reject(out[2], false);
  await channel.deleteQueue(queue);
  expect([await readyCount(channel, dead), await readyCount(channel, other)]).toEqual([1, 1]);
});

it('dead letters that are on their way arrive although the policy has gone', async () => {
  const { channel, dead, toDead, setPolicy } = await setUp(4000);
  await setPolicy({ 'max-length': 0, ...toDead });
  await expect.poll(() => readyCount(channel, dead), { interval: 1 }).toBeGreaterThan(0);
  await setPolicy();
  await untilCount(channel, dead, 4000);
});

it('a queue expires under a policy, but not under one that has been removed', async () => {
  const [kept, lost] = [await setUp(), await setUp()];
  const inbox = await collect(kept.channel, kept.queue);
  await kept.setPolicy({ expires: NEVER_MS });
  await kept.setPolicy({ expires: 20 });
  await kept.setPolicy();
  await kept.channel.cancel(inbox.consumerTag);
  await lost.setPolicy({ expires: 100 });
  await expect.poll(async () => (await api.attempt('GET', `/queues/%2F/${lost.queue}`)).status).toBe(404);
  expect(await api.queue(kept.queue)).toMatchObject({ name: kept.queue });
});

it('a delivery limit counts the returns of a message that was already out, and keeps them when it changes', async () => {
  const { channel, queue, dead, toDead, setPolicy } = await setUp(1);
  const out = await fetchOne(channel, queue);
  await setPolicy({ 'delivery-limit': 5, ...toDead });
  channel.reject(out);
  const again = await fetchOne(channel, queue);
  expect(again.properties.headers['x-delivery-count']).toBe(1);
  await setPolicy({ 'delivery-limit': 1, ...toDead });
  channel.reject(again);
  expect(deathsOf(await fetchOne(channel, dead))[0].reason).toBe('delivery_limit');
});

it('a retry delay holds rejected messages, and lets them go when it is removed', async () => {
  const { channel, queue, setPolicy } = await setUp(2);
  await setPolicy({ 'retry-delay': NEVER_MS });
  channel.reject(await fetchOne(channel, queue));
  expect(await readyCount(channel, queue)).toBe(1);
  expect(await api.queue(queue)).toMatchObject({ messages: 2, messages_ready: 1, messages_delayed: 1 });
  await setPolicy();
  await untilCount(channel, queue, 2);
  channel.reject(await fetchOne(channel, queue));
  expect(numbersOf(await drain(channel, queue))).toEqual([0, 1]);
  expect(await api.queue(queue)).toMatchObject({ messages: 0, messages_delayed: 0 });
});

it('a consumer timeout counts from a delivery that was made before it', async () => {
  const { channel, queue, setPolicy } = await setUp(1);
  await fetchOne(channel, queue);
  await untilTime(Date.now() + 300);
  expect(await expectClose(channel, 406, () => setPolicy({ 'consumer-timeout': 200 }))).toContain('200 ms');
});

it('groups hold messages back once they are turned on, and none is lost when they are turned off', async () => {
  const { channel, queue, setPolicy } = await setUp();
  for (const [number, id] of ['a', 'a', 'b', 'b', 'c', 'c'].entries())
    await send(channel, queue, [number], { headers: { 'x-group-id': id } });
  await setPolicy({ 'message-groups': true });
  const out = [await fetchOne(channel, queue), await fetchOne(channel, queue)];
  expect(numbersOf(out)).toEqual([0, 2]);
  await setPolicy();
  expect(numbersOf(await drain(channel, queue, { noAck: false }))).toEqual([3, 4, 5]);
  channel.ackAll();
  expect(numbersOf(await drain(channel, queue))).toEqual([1]);
});

it('a policy that takes many slices to match has reached every queue when it is answered', async () => {
  const nameOf = (number) => (BigInt(2 * number + 3) ** 250n).toString(2).slice(0, 250);
  await api.call('PUT', '/vhosts/many');
  await api.call('POST', '/definitions/many', { queues: range(200).map((number) => ({ name: nameOf(number) })) });
  const governed = async () => (await api.call('GET', '/queues/many')).filter(({ policy }) => policy === 'p').length;
  await api.call('PUT', '/policies/many/p', { pattern: '1[01]{200}[23]|[01]$', definition: { 'max-length': 1 } });
  expect(await governed()).toBe(200);
  await api.call('DELETE', '/policies/many/p');
  expect(await governed()).toBe(0);
});
