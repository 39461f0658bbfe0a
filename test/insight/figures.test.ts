import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { fetchOne, queueWith, queueWithDeadLetters, transact, useBroker } from '../features/setup.ts';
import { collect, connect, declareQueue, openChannel, range, readyCount, send, uniqueName } from '../support/client.ts';
import { managementOf } from './fixture.ts';

const broker = useBroker();
const api = managementOf(broker);

/** A connection, and its name in listings. */
async function named(options = {}) {
  const connection = await connect(broker, {}, options);
  const name = `127.0.0.1:${connection.connection.stream.localPort} -> 127.0.0.1:${broker.port}`;
  return { connection, name, path: `/connections/${encodeURIComponent(name)}` };
}

describe("a queue's figures", () => {
  it('include a message as soon as it is confirmed', async () => {
    const channel = await openChannel(broker);
    for (const queue of [await declareQueue(channel), await declareQueue(channel)]) {
      for (const count of range(25, 1)) {
        await send(channel, queue, ['x']);
        expect((await api.queue(queue)).messages_ready).toBe(count);
      }
    }
  });

  it('count every way in which a message leaves or comes back', async () => {
    const channel = await openChannel(broker);
    const { queue } = await queueWithDeadLetters(channel);
    await channel.get(queue);
    await send(channel, queue, range(10));
    await fetchOne(channel, queue, true);
    channel.reject(await fetchOne(channel, queue));
    const worker = await openChannel(broker);
    await worker.prefetch(3);
    const inbox = await collect(worker, queue, { noAck: false });
    const [first, second] = await inbox.until(3);
    worker.ack(first);
    worker.reject(second, false);
    await inbox.until(5);
    expect(await api.queue(queue)).toMatchObject({
      consumers: 1,
      messages_ready: 4,
      messages_unacknowledged: 3,
      message_stats: { publish: 10, get_empty: 1, get_no_ack: 1, get: 1, deliver: 5, ack: 1, redeliver: 1 },
    });
    await worker.close();
    expect(await api.queue(queue)).toMatchObject({ consumers: 0, messages_ready: 7, messages_unacknowledged: 0 });
    await (await collect(channel, queue)).until(7);
    expect(await api.queue(queue)).toMatchObject({ messages: 0, message_stats: { deliver_no_ack: 7, redeliver: 4 } });
  });

  it('owe nothing to a deleted queue whose messages are still out', async () => {
    const channel = await openChannel(broker);
    const { queue } = await channel.assertQueue(uniqueName(), { exclusive: true });
    await send(channel, queue, range(5));
    const out = await fetchOne(channel, queue);
    await api.queue(queue);
    await channel.deleteQueue(queue);
    await channel.assertQueue(queue, { exclusive: true });
    channel.ack(out);
    await send(channel, queue, ['x']);
    expect(await api.queue(queue)).toMatchObject({ messages: 1, message_stats: { publish: 1, get: 0, ack: 0 } });
  });

  it('give a rate that falls back to nothing, and a history', async () => {
    const channel = await openChannel(broker);
    const queue = await declareQueue(channel);
    await api.queue(queue);
    await send(channel, queue, range(1000));
    const details = async () => (await api.queue(`${queue}?msg_rates_age=60`)).message_stats.publish_details;
    const { rate } = await details();
    expect(rate).toBeGreaterThan(50);
    expect(rate).toBeLessThanOrEqual(1000);
    await expect.poll(details, { interval: 100 }).toMatchObject({ rate: 0 });
    const samples = (await details()).samples.map(({ sample }) => sample);
    expect([samples[0], samples.at(-1)]).toEqual([1000, 0]);
  });
});

describe('listings', () => {
  it('describe a connection and its channels', async () => {
    const { connection, name, path } = await named({ clientProperties: { connection_name: 'billing' } });
    const [confirming, plain] = [await openChannel(connection), await connection.createChannel()];
    const queue = await declareQueue(confirming);
    await send(
      confirming,
      queue,
      range(4).map(() => Buffer.alloc(1000)),
    );
    await send(confirming, 'nowhere', ['x']);
    await plain.prefetch(3);
    await plain.prefetch(7, true);
    const [first] = await (await collect(plain, queue, { noAck: false })).until(3);
    await transact(plain, 'select');
    plain.ack(first);
    plain.sendToQueue(queue, Buffer.from('x'));
    await readyCount(plain, queue);
    const report = await api.call('GET', path);
    expect(report).toMatchObject({ name, user: 'guest', state: 'running', channels: 2, user_provided_name: 'billing' });
    const { bytesRead, bytesWritten } = connection.connection.stream;
    expect([report.recv_oct, report.send_oct]).toEqual([bytesWritten, bytesRead]);
    expect(await api.call('GET', `${path}/channels`)).toMatchObject([
      {
        number: 1,
        confirm: true,
        messages_unconfirmed: 0,
        message_stats: { publish: 5, confirm: 5, drop_unroutable: 1 },
      },
      {
        transactional: true,
        consumer_count: 1,
        prefetch_count: 3,
        global_prefetch_count: 7,
        messages_unacknowledged: 3,
        messages_uncommitted: 1,
        acks_uncommitted: 1,
      },
    ]);
  });

  it('have every consumer, however many slices that takes, and say which is the single active one', async () => {
    const channel = await openChannel(broker);
    const queue = await queueWith(channel, { 'x-single-active-consumer': true });
    const tags = range(700).map((number) => `tag-${number}`);
    await Promise.all(tags.map((consumerTag) => collect(channel, queue, { consumerTag, priority: 2 })));
    await channel.cancel(tags[0]);
    const consumers = (await api.call('GET', '/consumers')).filter((consumer) => consumer.queue.name === queue);
    expect(consumers.map(({ consumer_tag }) => consumer_tag)).toEqual(tags.slice(1).sort());
    expect(consumers.filter(({ active }) => active)).toMatchObject([
      { consumer_tag: tags[1], activity_status: 'single_active', arguments: { 'x-priority': 2 } },
    ]);
  });

  it('say who holds unacked messages, the longest first', async () => {
    const { connection, name } = await named();
    const channel = await openChannel(connection);
    const queue = await declareQueue(channel);
    const startMs = Date.now();
    await send(channel, queue, range(100));
    const old = await fetchOne(channel, queue);
    const holders = () => api.call('GET', `/queues/%2F/${queue}/unacked`);
    await expect.poll(async () => (await holders())[0].oldest_ms).toBeGreaterThan(300);
    const inbox = await collect(channel, queue, { noAck: false });
    channel.ack((await inbox.until(99))[40]);
    await channel.cancel(inbox.consumerTag);
    const [byGet, byConsumer] = await holders();
    expect(byGet).toMatchObject({ consumer_tag: null, count: 1, channel_details: { connection_name: name } });
    expect(byConsumer).toMatchObject({ consumer_tag: inbox.consumerTag, count: 98 });
    expect(byGet.oldest_ms - byConsumer.oldest_ms).toBeGreaterThan(300);
    expect(byGet.oldest_ms).toBeLessThanOrEqual(Date.now() - startMs);
    channel.ack(old);
    await expect.poll(holders).toHaveLength(1);
  });
});

it('closing a connection gives its client the reason, returns its messages and spares the others', async () => {
  const [{ connection, path }, bystander] = [await named(), await openChannel(broker)];
  const queue = await declareQueue(bystander);
  await send(bystander, queue, ['x']);
  await fetchOne(await openChannel(connection), queue);
  const closed = once(connection, 'close');
  await api.call('DELETE', path, undefined, { 'x-reason': `deploy ${'9'.repeat(300)}` });
  expect((await closed)[0]).toMatchObject({ code: 320, message: expect.stringContaining('deploy 999') });
  expect(await readyCount(bystander, queue)).toBe(1);
});
