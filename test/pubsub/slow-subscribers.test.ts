import { expect, test } from 'vitest';
import { KIB, MIB, ownBroker } from '../core/fixture.ts';
import { collect, openChannel, range, uniqueName } from '../support/client.ts';
import { scrape } from '../support/metrics.ts';
import {
  boundQueue,
  configureForTest,
  publishAll,
  rawClient,
  received,
  subscriber,
  WITH_REDIS,
  withEachRedisBroker,
} from './fixture.ts';

const padded = (index) => `${index}`.padEnd(64 * KIB);

withEachRedisBroker((broker) => {
  const limit = (value) => configureForTest(broker, 'client-output-buffer-limit', `pubsub ${value}`);
  const pause = (ms) => configureForTest(broker, 'slow-subscriber-pause', ms);
  const cutOffsOf = (name) => broker.logs.filter((line) => line.name === name && /cut off/.test(line.msg));

  /** It has the channel's name, and reads nothing. */
  async function stalledSubscriber(name) {
    const client = await rawClient(broker);
    await client.call('CLIENT', 'SETNAME', name);
    await client.call('SUBSCRIBE', name);
    client.socket.pause();
    return client;
  }

  async function queuedBytes(observer, name) {
    const line = (await observer.call('CLIENT', 'LIST')).split('\n').find((text) => text.includes(`name=${name} `));
    return Number(/omem=(\d+)/.exec(line)[1]);
  }

  test('one over the hard limit is cut off, which is logged, counted and published, and the others get everything', async () => {
    await limit('2mb 0 0');
    const name = uniqueName();
    const channel = await openChannel(broker);
    const events = await collect(channel, await boundQueue(channel, 'amq.rabbitmq.event', 'subscriber.cut_off'));
    const before = (await scrape(broker)).leveret_subscribers_cut_off_total;
    const [slow, healthy] = [await stalledSubscriber(name), await subscriber(broker, name)];
    const publisher = await rawClient(broker);
    let sentCount = 0;
    for (let count = 2; count === 2; sentCount++) {
      count = await publisher.call('PUBLISH', name, padded(sentCount));
      expect(Number((await healthy.next())[2])).toBe(sentCount);
    }

    const who = { name, peer: `127.0.0.1:${slow.socket.localPort}`, reason: expect.stringContaining('hard') };
    await expect.poll(() => cutOffsOf(name)).toMatchObject([{ ...who, level: 'warn', channels: [name] }]);
    expect(cutOffsOf(name)[0].queuedBytes).toBeGreaterThanOrEqual(2 * MIB);
    expect(await events.until(1)).toMatchObject([{ properties: { headers: { ...who, channels: name } } }]);
    expect((await scrape(broker)).leveret_subscribers_cut_off_total).toBe(before + 1);
    expect(await publisher.call('INFO', 'stats')).toContain(`output_buffer_limit_disconnections:${before + 1}\r\n`);
    slow.socket.resume();
    const got = (await slow.rest()).map((message) => Number(message[2]));
    expect(got).toEqual(range(got.length));
  });

  test('the soft limit spares one that catches up in time, and cuts off one that stays behind', async () => {
    await limit('0 256kb 600');
    const name = uniqueName();
    const [slow, publisher] = [await stalledSubscriber(name), await rawClient(broker)];
    async function fallBehind() {
      let count = 0;
      for (; (await queuedBytes(publisher, name)) < MIB; count += 8)
        await publishAll(publisher, name, range(8).map(padded));
      return count;
    }
    const count = await fallBehind();
    slow.socket.resume();
    expect(await received(slow)).toHaveLength(count);
    slow.socket.pause();
    await fallBehind();
    expect(cutOffsOf(name)).toEqual([]);
    await publisher.call('CONFIG', 'SET', 'client-output-buffer-limit', 'pubsub 0 256kb 1');
    // The kernel's buffers may still grow and take what was queued, so more keeps coming.
    const publishMore = () => publishAll(publisher, name, range(2).map(padded)).then(() => cutOffsOf(name));
    await expect.poll(publishMore).toMatchObject([{ reason: expect.stringContaining('soft') }]);
  });

  test('a pause keeps a slow reader whole against many publishers, and holds up no other channel', async () => {
    await limit('2mb 0 0');
    await pause(600_000);
    const name = uniqueName();
    const [slow, observer] = [await stalledSubscriber(name), await rawClient(broker)];
    const publishers = await Promise.all(range(4).map(() => rawClient(broker)));
    let doneCount = 0;
    const replies = publishers.map((publisher, id) =>
      publishAll(publisher, name, range(80, id * 80).map(padded)).finally(() => doneCount++),
    );
    await expect.poll(() => queuedBytes(observer, name)).toBeGreaterThan(2 * MIB);

    const bystander = await subscriber(broker, `${name}.other`);
    expect(await observer.call('PUBLISH', `${name}.other`, 'meanwhile')).toBe(1);
    expect(await received(bystander)).toEqual(['meanwhile']);
    expect(doneCount).toBeLessThan(4);

    slow.socket.resume();
    const got = (await slow.take(320)).map((message) => Number(message[2]));
    expect(got.toSorted((a, b) => Math.floor(a / 80) - Math.floor(b / 80))).toEqual(range(320));
    expect((await Promise.all(replies)).flat()).toEqual(Array(320).fill(1));
    expect(cutOffsOf(name)).toEqual([]);
  });

  test('a pause withholds the confirms of AMQP publishers until the subscriber leaves, and no other reply', async () => {
    await pause(600_000);
    const name = uniqueName();
    const slow = await stalledSubscriber(name);
    const channel = await openChannel(broker);
    await boundQueue(channel, 'amq.pubsub', `${name}.other`);
    const others = await Promise.all(range(4).map(() => rawClient(broker)));
    let confirmedCount = 0;
    for (const index of range(320))
      channel.publish('amq.pubsub', name, Buffer.from(padded(index)), {}, () => confirmedCount++);
    await expect.poll(() => queuedBytes(others[0], name)).toBeGreaterThan(3 * MIB);
    for (const other of others) expect(await other.call('PUBLISH', `${name}.other`, 'meanwhile')).toBe(0);
    expect(confirmedCount).toBeLessThan(320);
    await slow.close();
    await expect.poll(() => confirmedCount).toBe(320);
  });

  test('a pause does not make a client wait for the message that it sends itself', async () => {
    await pause(600_000);
    const name = uniqueName();
    const client = await subscriber(broker, name, 'SUBSCRIBE', 3);
    expect(await client.call('PUBLISH', name, Buffer.alloc(3 * MIB))).toBe(1);
    expect((await client.next())[2]).toHaveLength(3 * MIB);
  });

  test('what a subscriber has taken of its backlog no longer counts against it', async () => {
    await limit('32mb 0 0');
    const name = uniqueName();
    const [slow, publisher] = [await stalledSubscriber(name), await rawClient(broker)];
    await publishAll(publisher, name, range(480).map(padded));
    slow.socket.resume();
    await slow.take(240);
    slow.socket.pause();
    expect(await publishAll(publisher, name, range(240).map(padded))).toEqual(Array(240).fill(1));
    slow.socket.resume();
    expect(await received(slow)).toHaveLength(480);
  });

  test('a pause gives up on a dead subscriber, which is then cut off', async () => {
    await limit('2mb 0 0');
    await pause(200);
    const name = uniqueName();
    await stalledSubscriber(name);
    const publisher = await rawClient(broker);
    let counts = [];
    while (counts.at(-1) !== 0) counts = await publishAll(publisher, name, range(16).map(padded));
    await expect.poll(() => cutOffsOf(name)).toHaveLength(1);
  });
});

test('a subscriber that quits while it is behind outlasts the close timeout, and gets all it was counted for', async () => {
  const broker = await ownBroker({ workers: 1, config: WITH_REDIS });
  const [slow, publisher] = [await subscriber(broker, 'news'), await rawClient(broker)];
  slow.socket.pause();
  await publishAll(publisher, 'news', range(240).map(padded));
  slow.send('QUIT');
  await expect.poll(() => publisher.call('PUBSUB', 'NUMSUB', 'news')).toEqual(['news', 0]);
  // This one quits later and never hangs up, so its end shows that the timeout has passed.
  const lingering = await rawClient(broker);
  lingering.socket.allowHalfOpen = true;
  await lingering.call('QUIT');
  await expect.poll(async () => (await scrape(broker)).leveret_connections).toBeLessThan(3);
  slow.socket.resume();
  expect(await slow.rest()).toHaveLength(241);
});
