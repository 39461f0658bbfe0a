import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { MiB } from '../../src/config/units.ts';
import { digest, noise } from '../core/fixture.ts';
import { chain, ownNetwork, ring, startNetwork, type TestNetwork } from '../network/fixture.ts';
import { collect, openChannel, range, textsOf, uniqueName } from '../support/client.ts';
import { scrape } from '../support/metrics.ts';
import { encodeCommand } from '../support/redis.ts';
import {
  boundQueue,
  inTouch,
  numbers,
  payloadsOf,
  publishAll,
  publishes,
  rawClient,
  subscriber,
  WITH_REDIS,
} from './fixture.ts';

const bytesOf = (link) => link.bytes.toListener + link.bytes.toDialer;

/** Whether anything that passes the link from now on holds the text. */
function watchFor(link, text: string) {
  const sighting = { count: 0 };
  link.tap = (chunk) => {
    sighting.count += chunk.toString('latin1').split(text).length - 1;
  };
  return sighting;
}

describe('in a chain of three brokers', () => {
  let net: TestNetwork;
  beforeAll(async () => {
    const network = (name) => (name === 'a' ? 'exclude = ["kept.#"]' : name === 'c' ? 'exclude = ["barred.#"]' : '');
    net = await startNetwork(chain('a', 'b', 'c'), { config: WITH_REDIS, network });
    await inTouch(Object.values(net.brokers));
  });
  afterAll(() => net?.dispose());

  test("a connection's messages reach every broker's subscribers once and in order, and the count is the local one", async () => {
    const { a, b, c } = net.brokers;
    const [odd, even] = [uniqueName('odd'), uniqueName('even')];
    const both = [await subscriber(a, odd), await subscriber(c, odd), await subscriber(c, odd)];
    for (const client of both) await client.call('PSUBSCRIBE', `${even}*`);
    const onlyEven = await subscriber(b, even);
    const publisher = await rawClient(a);
    const sent = numbers(6000);
    publisher.write(sent.map((text, i) => encodeCommand('PUBLISH', i % 2 ? odd : even, text)).join(''));
    expect(new Set(await publisher.take(sent.length))).toEqual(new Set([1]));
    await publisher.call('PUBLISH', even, 'end');
    for (const client of both) expect(payloadsOf(await client.take(6001))).toEqual([...sent, 'end']);
    expect(payloadsOf(await onlyEven.take(3001))).toEqual([...sent.filter((_, i) => i % 2 === 0), 'end']);
  });

  test('a publish that follows the reply to a subscribe on another broker reaches it', async () => {
    const [far, publisher] = [await rawClient(net.brokers.c, 3), await rawClient(net.brokers.a)];
    for (const i of range(30)) {
      const channel = uniqueName();
      if (i % 3 === 0) {
        far.write(['MULTI', `SUBSCRIBE ${channel}`, 'EXEC', ''].join('\r\n'));
        await far.take(3);
      } else await far.call(i % 3 === 1 ? 'SUBSCRIBE' : 'PSUBSCRIBE', channel);
      await publisher.call('PUBLISH', channel, i);
      expect((await far.next()).at(-1)).toBe(`${i}`);
    }
  });

  test('a message goes no further than its subscribers, crosses a link once, and stays home when they have gone', async () => {
    const { a, b, c } = net.brokers;
    const [near, wide, word] = [uniqueName(), uniqueName(), uniqueName()];
    const onB = await subscriber(b, near);
    await onB.call('SUBSCRIBE', wide);
    const onC = await subscriber(c, wide);
    await onC.call('PSUBSCRIBE', 'other.*');
    const [first, second] = [watchFor(net.link('a', 'b'), word), watchFor(net.link('b', 'c'), word)];
    const publisher = await rawClient(a);
    for (const channel of ['unheard', near, wide]) await publisher.call('PUBLISH', channel, word);
    await Promise.all([onB.take(2), onC.next()]);
    expect([first.count, second.count]).toEqual([2, 1]);

    await Promise.all([onB.close(), onC.close()]);
    const isSentAway = async () => {
      const before = (await scrape(a)).leveret_pubsub_sent_to_brokers_total;
      await publisher.call('PUBLISH', wide, word);
      return (await scrape(a)).leveret_pubsub_sent_to_brokers_total !== before;
    };
    await expect.poll(isSentAway).toBe(false);
  });

  test('a channel that the sender or the receiver excludes does not cross', async () => {
    const { a, b, c } = net.brokers;
    const listeners = [];
    for (const broker of [a, b, c]) listeners.push(await subscriber(broker, '*.x', 'PSUBSCRIBE'));
    const publisher = await rawClient(a);
    for (const name of ['kept', 'barred', 'free']) await publisher.call('PUBLISH', `${name}.x`, name);
    expect(payloadsOf(await listeners[0].take(3))).toEqual(['kept', 'barred', 'free']);
    expect(payloadsOf(await listeners[1].take(2))).toEqual(['barred', 'free']);
    expect(payloadsOf(await listeners[2].take(1))).toEqual(['free']);
  });

  test('the bridge joins both protocols across brokers, and gives each message once', async () => {
    const { a, c } = net.brokers;
    const key = uniqueName();
    const [here, there] = [await openChannel(a), await openChannel(c)];
    const inbox = await collect(there, await boundQueue(there, 'amq.pubsub', key));
    // Facts travel in order, so once this is known the binding is too.
    const far = await subscriber(c, key);
    here.publish('amq.pubsub', key, Buffer.from('from AMQP'));
    await expect.poll(() => textsOf(inbox.messages)).toEqual(['from AMQP']);
    const publisher = await rawClient(a);
    await publisher.call('PUBLISH', key, 'from Redis');
    await expect.poll(() => textsOf(inbox.messages)).toEqual(['from AMQP', 'from Redis']);
    await publisher.call('PUBLISH', key, 'end');
    expect(payloadsOf(await far.take(3))).toEqual(['from AMQP', 'from Redis', 'end']);
  });

  test('empty and large messages arrive whole', async () => {
    const far = await subscriber(net.brokers.c, '');
    const bodies = [0, 1, MiB - 8, 10 * MiB, 3].map((sizeBytes, seed) => noise(seed, sizeBytes));
    await publishAll(await rawClient(net.brokers.a), '', bodies);
    const got = payloadsOf(await far.take(bodies.length)).map((text) => digest(Buffer.from(text, 'latin1')));
    expect(got).toEqual(bodies.map(digest));
  });

  test('subscriptions are told to other brokers in bulk, and those that stay outlive the others', async () => {
    const names = range(20_000).map((i) => `bulk.${i}`);
    const client = await rawClient(net.brokers.c);
    const before = bytesOf(net.link('b', 'c'));
    client.write(names.map((name) => encodeCommand('SUBSCRIBE', name)).join(''));
    expect((await client.take(names.length)).map(([, name]) => name)).toEqual(names);
    expect(bytesOf(net.link('b', 'c')) - before).toBeLessThan(10 * names.length);

    const kept = names.filter((_, i) => i % 100 === 0);
    client.send('UNSUBSCRIBE', ...names.filter((_, i) => i % 100 !== 0));
    await client.take(names.length - kept.length);
    const publisher = await rawClient(net.brokers.a);
    const sentCount = async () => (await scrape(net.brokers.a)).leveret_pubsub_sent_to_brokers_total;
    const crossingCount = async () => {
      const earlier = await sentCount();
      publisher.write(names.map((name) => encodeCommand('PUBLISH', name, name)).join(''));
      await publisher.take(names.length);
      expect(payloadsOf(await client.take(kept.length))).toEqual(kept);
      return (await sentCount()) - earlier;
    };
    await expect.poll(crossingCount, { interval: 300 }).toBe(kept.length);
  });

  test('a link that stalls holds its publishers back, loses nothing, and lets them go when it breaks', async () => {
    const { a, b } = net.brokers;
    const link = net.link('a', 'b');
    const far = await subscriber(b, 'flood');
    const [publisher, bystander] = [await rawClient(a), await rawClient(a)];
    const bodies = range(24).map((i) => `${i}`.padEnd(MiB));
    const sentCount = async () => (await scrape(a)).leveret_pubsub_sent_to_brokers_total;
    const earlier = await sentCount();
    link.slow({ bytesPerSecond: MiB });
    const published = publishAll(publisher, 'flood', bodies);
    const first = await far.next();
    expect(await bystander.call('PUBLISH', 'elsewhere', 'x')).toBe(0);
    expect((await sentCount()) - earlier).toBeLessThan(16);
    link.slow({});
    const got = payloadsOf([first, ...(await far.take(bodies.length - 1))]);
    expect(got.map(Number)).toEqual(range(bodies.length));
    await published;

    link.slow({ bytesPerSecond: MiB });
    publisher.write(publishes('flood', bodies));
    await far.next();
    await net.cut('a', 'b');
    expect(await publisher.take(bodies.length)).toEqual(bodies.map(() => 0));
    link.slow({});
    await net.heal();
    await inTouch(Object.values(net.brokers));
  });
});

test('in a ring, messages come once, go round a cut link, and find subscribers again after a restart', async () => {
  const config = (name) => (name === 'c' ? '' : `${WITH_REDIS}[redis]\ncluster = false`);
  const net = await ownNetwork(ring('a', 'b', 'c'), { config, workers: 1 });
  const { a, b, c } = net.brokers;
  const far = await subscriber(b, 'news');
  await far.call('SSUBSCRIBE', 'shard');
  async function expectDelivery(publish) {
    const mark = uniqueName();
    const timer = setInterval(() => publish(mark), 20);
    while ((await far.next()).at(-1) !== mark);
    clearInterval(timer);
    for (const text of [...numbers(100), 'end']) publish(text);
    const got = [];
    while (got.at(-1) !== 'end') got.push((await far.next()).at(-1));
    expect(got.filter((text) => text !== mark)).toEqual([...numbers(100), 'end']);
  }
  const fromRedis = async (command, channel) => {
    const publisher = await rawClient(a);
    await expectDelivery((text) => publisher.send(command, channel, text));
  };

  await fromRedis('PUBLISH', 'news');
  await fromRedis('SPUBLISH', 'shard');
  const withoutRedis = await openChannel(c);
  await expectDelivery((text) => withoutRedis.publish('amq.pubsub', 'news', Buffer.from(text)));
  await net.cut('a', 'b');
  await fromRedis('PUBLISH', 'news');
  const publishedCount = (await scrape(a)).leveret_pubsub_published_total;
  // A publisher that waits for a silent link does not keep its broker from stopping.
  net.link('c', 'a').blackHole();
  (await rawClient(a)).write(
    publishes(
      'news',
      range(20).map(() => ''.padEnd(MiB)),
    ),
  );
  await expect.poll(async () => (await scrape(a)).leveret_pubsub_published_total).toBeGreaterThan(publishedCount + 16);
  expect(await a.stop()).toBe(0);
  net.link('c', 'a').heal();
  await a.restart();
  await fromRedis('PUBLISH', 'news');
});
