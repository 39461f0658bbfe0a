import { describe, expect, it } from 'vitest';
import { crampedConfig } from '../core/fixture.ts';
import {
  boundQueue,
  deadLettersTo,
  deathsOf,
  fetchOne,
  NEVER_MS,
  numbersOf,
  PERSISTENT,
  publish,
  queueWith,
  queueWithDeadLetters,
  restartAfter,
  untilCount,
  useBroker,
} from '../features/setup.ts';
import {
  collect,
  declareExchange,
  declareQueue,
  drain,
  openChannel,
  range,
  readyCount,
  send,
} from '../support/client.ts';
import { managementOf, payloadsOf } from './fixture.ts';

const broker = useBroker({ config: crampedConfig(2) });
const api = managementOf(broker);

/** Rejects all that is ready in the queue, and waits for the dead letters. */
async function kill(channel, queue, dead) {
  const before = await readyCount(channel, dead);
  const { length } = await drain(channel, queue, { noAck: false });
  channel.nackAll(false);
  await untilCount(channel, dead, before + length);
}

describe('browsing', () => {
  it('shows messages in the order of delivery, and changes nothing', async () => {
    const channel = await openChannel(broker);
    const queue = await queueWith(channel, { 'x-max-priority': 5 });
    for (const [number, priority] of [0, 3, 0, 5, 3, 0].entries()) await send(channel, queue, [number], { priority });
    const out = [await fetchOne(channel, queue), await fetchOne(channel, queue)];
    channel.reject(out[1]);
    await untilCount(channel, queue, 5);
    const page = await api.browse(queue);
    expect(payloadsOf(page)).toEqual([1, 4, 0, 2, 5]);
    expect(page.messages[1]).toMatchObject({ position: 1, routing_key: queue, properties: { priority: 3 } });
    expect(payloadsOf(await api.browse(queue, 'offset=1&count=3'))).toEqual([4, 0, 2]);
    expect(await api.browse(queue, 'offset=5')).toEqual({ total: 5, messages: [] });
    const flags = [true, false, false, false, false];
    expect(page.messages.map(({ redelivered }) => redelivered)).toEqual(flags);
    expect((await drain(channel, queue)).map(({ fields }) => fields.redelivered)).toEqual(flags);
  });

  it('includes messages that wait behind others of their group', async () => {
    const channel = await openChannel(broker);
    const queue = await queueWith(channel, { 'x-message-groups': true });
    for (const [number, id] of [...'aababc'].entries())
      await send(channel, queue, [number], { headers: { 'x-group-id': id } });
    expect(numbersOf(await drain(channel, queue, { noAck: false }))).toEqual([0, 2, 5]);
    await send(channel, queue, [6]);
    expect(payloadsOf(await api.browse(queue))).toEqual([1, 3, 4, 6]);
  });

  it('reaches any page of a scattered backlog on disk, also while it is consumed', async () => {
    const channel = await openChannel(broker);
    const queues = [await declareQueue(channel), await declareQueue(channel), await declareQueue(channel)];
    const [queue] = queues;
    for (const number of range(30_000))
      channel.sendToQueue(queues[number % 3], Buffer.from(`${number}`.padEnd(1500)), { persistent: number % 2 === 0 });
    await channel.waitForConfirms();
    for (const offset of [9997, 0, 5000]) {
      const page = await api.browse(queue, `offset=${offset}&count=3&truncate=8`);
      expect(payloadsOf(page)).toEqual(range(3, offset).map((position) => position * 3));
      expect(page).toMatchObject({ total: 10_000, messages: [{ payload_bytes: 1500 }, {}, {}] });
      expect(page.messages[0].payload).toHaveLength(8);
    }
    const [page, inbox] = await Promise.all([api.browse(queue, 'count=3000&truncate=8'), collect(channel, queue)]);
    const seen = payloadsOf(page);
    expect(seen.filter((number, at) => number % 3 !== 0 || number <= seen[at - 1])).toEqual([]);
    expect((await inbox.until(10_000)).filter(({ fields }) => fields.redelivered)).toEqual([]);
    for (const name of queues) await channel.deleteQueue(name);
  });

  it('refuses a page of more than 10,000', async () => {
    const queue = await declareQueue(await openChannel(broker));
    const { status, json } = await api.attempt('GET', `/queues/%2F/${queue}/messages?count=10001`);
    expect([status, json.reason]).toEqual([400, expect.stringContaining('10000')]);
  });
});

it.each([
  ['ack_requeue_true', [0, 1, 2], []],
  ['reject_requeue_true', [0, 1, 2], []],
  ['ack_requeue_false', [2], []],
  ['reject_requeue_false', [2], [0, 1]],
])('a get with %s leaves %j and dead-letters %j', async (ackmode, left, died) => {
  const channel = await openChannel(broker);
  const { queue, dead } = await queueWithDeadLetters(channel);
  await send(channel, queue, range(3));
  const messages = await api.call('POST', `/queues/%2F/${queue}/get`, { count: 2, ackmode, encoding: 'auto' });
  expect(messages).toMatchObject([
    { payload: '0', message_count: 2 },
    { payload: '1', message_count: 1 },
  ]);
  expect(await api.queue(queue)).toMatchObject({ messages: left.length, messages_unacknowledged: 0 });
  expect(numbersOf(await drain(channel, queue))).toEqual(left);
  await untilCount(channel, dead, died.length);
  expect(numbersOf(await drain(channel, dead))).toEqual(died);
});

describe('a redrive', () => {
  it('sends each message to its own queue alone, in order and under its old address', async () => {
    const channel = await openChannel(broker);
    const [dead, exchange] = [await declareQueue(channel), await declareExchange(channel, 'fanout')];
    const [a, b, bystander] = await Promise.all(
      range(3).map(() => boundQueue(channel, exchange, '', deadLettersTo(dead))),
    );
    for (const number of range(3)) await publish(channel, exchange, 'key', number);
    for (const queue of [a, b]) await kill(channel, queue, dead);
    expect(await api.redrive(dead)).toEqual({ moved: 6, skipped: 0, refused: 0 });
    expect(await api.queue(dead)).toMatchObject({ messages: 0 });
    for (const queue of [a, b]) {
      const messages = await drain(channel, queue);
      expect(numbersOf(messages)).toEqual([0, 1, 2]);
      expect(messages[0].fields).toMatchObject({ exchange, routingKey: 'key' });
      expect(deathsOf(messages[0])).toMatchObject([{ queue, count: 1 }]);
    }
    expect(await readyCount(channel, bystander)).toBe(3);
  });

  it('leaves in place what has no queue, what a full queue refuses, and what was not asked for', async () => {
    const channel = await openChannel(broker);
    const dead = await declareQueue(channel);
    const full = await queueWith(channel, {
      ...deadLettersTo(dead),
      'x-max-length': 2,
      'x-overflow': 'reject-publish',
    });
    const [gone, open] = [await queueWith(channel, deadLettersTo(dead)), await queueWith(channel, deadLettersTo(dead))];
    await send(channel, dead, [0]);
    await send(channel, dead, [1], { headers: { 'x-death': [{ queue: open, exchange: 'x'.repeat(300) }] } });
    for (const [queue, numbers] of [
      [gone, [2]],
      [full, [3, 4]],
      [open, [5, 6, 7]],
    ]) {
      await send(channel, queue, numbers);
      await kill(channel, queue, dead);
    }
    await channel.deleteQueue(gone);
    await send(channel, full, [8]);
    expect(await api.redrive(dead, { origin: open, count: 2 })).toEqual({ moved: 2, skipped: 5, refused: 0 });
    expect(payloadsOf(await api.browse(dead))).toEqual([0, 1, 2, 3, 4, 7]);
    expect(await api.redrive(dead)).toEqual({ moved: 2, skipped: 3, refused: 1 });
    expect(await api.queue(dead)).toMatchObject({ messages: 4, messages_ready: 4 });
    expect(numbersOf(await drain(channel, dead))).toEqual([0, 1, 2, 4]);
    expect(numbersOf(await drain(channel, full))).toEqual([8, 3]);
    expect(numbersOf(await drain(channel, open))).toEqual([5, 6, 7]);
  });

  it('ends although the messages die again at once', async () => {
    const channel = await openChannel(broker);
    const { queue, dead } = await queueWithDeadLetters(channel, { 'x-message-ttl': 0 });
    await send(channel, queue, range(1500));
    await untilCount(channel, dead, 1500);
    expect(await api.redrive(dead)).toMatchObject({ moved: 1500 });
    await untilCount(channel, dead, 1500);
    expect(deathsOf(await fetchOne(channel, dead))).toMatchObject([{ count: 2 }]);
  });
});

describe('delayed messages', () => {
  async function delayed(delays: number[]) {
    const channel = await openChannel(broker);
    const exchange = await declareExchange(channel, 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    const queue = await boundQueue(channel, exchange);
    await Promise.all(
      delays.map((delay, number) => publish(channel, exchange, '', number, { headers: { 'x-delay': delay } })),
    );
    return { channel, queue, exchange, path: `/exchanges/%2F/${exchange}/delayed` };
  }

  it('are listed by when they are due, without those that have been cancelled or sent', async () => {
    const { channel, queue, exchange, path } = await delayed([5, 3, 1, 4, 2].map((factor) => factor * NEVER_MS));
    const page = await api.call('GET', path);
    expect(payloadsOf(page)).toEqual([2, 4, 1, 3, 0]);
    expect(page.messages[0].due_at - page.messages[0].arrived_at).toBe(NEVER_MS);
    await api.call('DELETE', `${path}/${page.messages[2].id}`);
    expect((await api.attempt('DELETE', `${path}/${page.messages[2].id}`)).status).toBe(404);
    await publish(channel, exchange, '', 5, { headers: { 'x-delay': 10 } });
    expect(numbersOf([await fetchOne(channel, queue)])).toEqual([5]);
    const rest = await api.call('GET', `${path}?offset=1&count=2`);
    expect([rest.total, payloadsOf(rest)]).toEqual([4, [4, 3]]);
  });

  it('stay cancelled, as redriven ones stay moved, after a kill', async () => {
    const [all, some] = [await delayed(range(5000, NEVER_MS)), await delayed([NEVER_MS, NEVER_MS])];
    const { queue, dead } = await queueWithDeadLetters(all.channel);
    await send(all.channel, queue, range(3), PERSISTENT);
    await kill(all.channel, queue, dead);
    expect(await api.call('DELETE', all.path)).toEqual({ cancelled: 5000 });
    await api.call('DELETE', `${some.path}/${(await api.call('GET', some.path)).messages[0].id}`);
    await api.redrive(dead);
    await restartAfter(broker, 'kill');
    expect(await api.call('GET', all.path)).toEqual({ total: 0, messages: [] });
    expect(payloadsOf(await api.call('GET', some.path))).toEqual([1]);
    expect(await api.call('GET', `/exchanges/%2F/${some.exchange}`)).toMatchObject({ messages_delayed: 1 });
    expect([(await api.queue(queue)).messages, (await api.queue(dead)).messages]).toEqual([3, 0]);
  });
});
