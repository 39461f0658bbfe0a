import { expect, test } from 'vitest';
import { digest, digestsOf, MIB, noise, ownBroker, WORKER_COUNTS } from '../core/fixture.ts';
import {
  collect,
  connect,
  declareExchange,
  declareQueue,
  drain,
  openChannel,
  range,
  readyCount,
  send,
  textsOf,
  uniqueName,
} from '../support/client.ts';
import {
  boundQueue,
  ioredis,
  numbers,
  payloadsOf,
  publishAll,
  publishes,
  rawClient,
  received,
  subscriber,
  WITH_REDIS,
  withEachRedisBroker,
} from './fixture.ts';

const BRIDGE = 'amq.pubsub';
/** Long enough that the log would trail replies which did not wait for it. */
const padded = (index) => `${index}`.padEnd(32 * 1024);

withEachRedisBroker((broker) => {
  async function setUp() {
    const name = uniqueName();
    const channel = await openChannel(broker);
    return { name, channel, listener: await subscriber(broker, name), publisher: await rawClient(broker) };
  }

  test('a message from either side reaches each subscriber and each bound queue once', async () => {
    const { name, channel, listener, publisher } = await setUp();
    const byPattern = await subscriber(broker, `${name}*`, 'PSUBSCRIBE');
    const queue = await boundQueue(channel, BRIDGE, name);
    const unmatched = await boundQueue(channel, BRIDGE, `${name}.*`);
    for (const index of range(20)) {
      if (index % 2) expect(await publisher.call('PUBLISH', name, index)).toBe(2);
      else channel.publish(BRIDGE, name, Buffer.from(`${index}`));
      await channel.waitForConfirms();
    }
    expect(await received(listener)).toEqual(numbers(20));
    expect(await received(byPattern)).toEqual(numbers(20));
    const messages = await drain(channel, queue);
    expect(textsOf(messages)).toEqual(numbers(20));
    expect(messages[1]).toMatchObject({
      fields: { exchange: BRIDGE, routingKey: name },
      properties: { deliveryMode: 2 },
    });
    expect(await readyCount(channel, unmatched)).toBe(0);
  });

  test('empty and large bodies cross both ways unchanged', async () => {
    const { name, channel } = await setUp();
    const inbox = await collect(channel, await boundQueue(channel, BRIDGE, `${name}.in`));
    const [listener, publisher] = [await ioredis(broker), await ioredis(broker)];
    const heard = [];
    await listener.on('messageBuffer', (_, payload) => heard.push(digest(payload))).subscribe(`${name}.out`);
    const bodies = [0, 1, 3 * MIB, 0, 500].map((size, seed) => noise(seed, size));
    for (const body of bodies) channel.publish(BRIDGE, `${name}.out`, body);
    await Promise.all(bodies.map((body) => publisher.publish(`${name}.in`, body)));
    expect(digestsOf(await inbox.until(5))).toEqual(bodies.map(digest));
    await expect.poll(() => heard).toEqual(bodies.map(digest));
  });

  test('exchange bindings lead in and out, and a cycle of them gives no echo', async () => {
    const { name, channel, listener, publisher } = await setUp();
    const exchange = await declareExchange(channel, 'fanout', { durable: false });
    await channel.bindExchange(BRIDGE, exchange, '');
    await channel.bindExchange(exchange, BRIDGE, name);
    const queue = await boundQueue(channel, exchange, '');
    expect(await publisher.call('PUBLISH', name, 'redis')).toBe(1);
    channel.publish(exchange, name, Buffer.from('amqp'));
    await channel.waitForConfirms();
    expect(await received(listener)).toEqual(['redis', 'amqp']);
    expect(textsOf(await drain(channel, queue))).toEqual(['redis', 'amqp']);
    await channel.deleteExchange(exchange);
  });

  test('dead letters reach subscribers, also those of messages that came from Redis', async () => {
    const { name, channel, listener, publisher } = await setUp();
    const options = { messageTtl: 0, deadLetterExchange: BRIDGE, deadLetterRoutingKey: name };
    const queue = await boundQueue(channel, BRIDGE, `${name}.first`, options);
    await send(channel, queue, ['amqp']);
    await publishAll(publisher, `${name}.first`, numbers(500));
    expect(payloadsOf(await listener.take(501))).toEqual(['amqp', ...numbers(500)]);
    expect(await received(listener)).toEqual([]);
  });

  test('a transaction reaches subscribers when it commits, and never if it is rolled back', async () => {
    const { name, listener } = await setUp();
    const channel = await (await connect(broker)).createChannel();
    const tx = (methodId) => channel.rpc((90 << 16) + methodId, {}, (90 << 16) + methodId + 1);
    const [select, commit, rollback] = [10, 20, 30];
    await tx(select);
    channel.publish(BRIDGE, name, Buffer.from('dropped'));
    await tx(rollback);
    channel.publish(BRIDGE, name, Buffer.from('kept'));
    await channel.checkExchange(BRIDGE);
    expect(await received(listener)).toEqual([]);
    await tx(commit);
    expect(await received(listener)).toEqual(['kept']);
  });

  test('a full queue makes PUBLISH an error for just the messages that it refused', async () => {
    const { name, channel, listener, publisher } = await setUp();
    const queue = await boundQueue(channel, BRIDGE, name, { maxLength: 2, overflow: 'reject-publish' });
    const refusal = { error: expect.stringMatching(/^ERR a full queue/) };
    publisher.write(publishes(name, ['a', 'b', 'c']) + publishes(`${name}.other`, ['d']) + publishes(name, ['e']));
    expect(await publisher.take(5)).toEqual([1, 1, refusal, 0, refusal]);
    expect(await received(listener)).toEqual(['a', 'b', 'c', 'e']);
    expect(textsOf(await drain(channel, queue))).toEqual(['a', 'b']);
    expect(await publisher.call('PUBLISH', name, 'f')).toBe(1);
  });

  test('a channel too long for a routing key is cut, and given whole in a header', async () => {
    const { name, channel, publisher } = await setUp();
    const queue = await boundQueue(channel, BRIDGE, `${name}.#`);
    const channels = [256, 255, 5000].map((length) => `${name}.`.padEnd(length, 'x'));
    const listener = await subscriber(broker, channels[0]);
    for (const long of channels) await publisher.call('PUBLISH', long, long.length);
    expect(await received(listener)).toEqual(['256']);
    const messages = await drain(channel, queue);
    expect(messages.map(({ fields }) => fields.routingKey)).toEqual(Array(3).fill(channels[1]));
    const headers = messages.map(({ properties }) => properties.headers?.['x-channel']);
    expect(headers).toEqual([channels[0], undefined, channels[2]]);
  });

  test('shard channels do not cross', async () => {
    const { name, channel, publisher } = await setUp();
    const shard = await subscriber(broker, name, 'SSUBSCRIBE');
    const queue = await boundQueue(channel, BRIDGE, name);
    expect(await publisher.call('SPUBLISH', name, 'shard')).toBe(1);
    channel.publish(BRIDGE, name, Buffer.from('amqp'));
    await channel.waitForConfirms();
    expect(await received(shard)).toEqual(['shard']);
    expect(textsOf(await drain(channel, queue))).toEqual(['amqp']);
  });
});

test.each(WORKER_COUNTS)(
  'every PUBLISH that was answered outlives kill -9 and SIGTERM, with %i workers',
  async (workers) => {
    const broker = await ownBroker({ workers, config: WITH_REDIS });
    for (const end of ['kill', 'stop']) {
      const setup = await openChannel(broker);
      const queue = await declareQueue(setup);
      await setup.bindQueue(queue, BRIDGE, 'kept');
      const publisher = await rawClient(broker);
      let sentCount = 0;
      let answeredCount = 0;
      let exitCode: Promise<number | null> | undefined;
      const refill = (count) =>
        publisher.write(
          publishes(
            'kept',
            range(count).map(() => padded(sentCount++)),
          ),
        );
      for (refill(200); await publisher.nextFrame();) {
        if (++answeredCount % 50 === 0) refill(50);
        if (answeredCount === 300) exitCode = broker[end]();
      }
      expect(await exitCode).toBe(end === 'stop' ? 0 : null);

      await broker.restart();
      const channel = await openChannel(broker);
      const keptCount = await readyCount(channel, queue);
      expect(keptCount).toBeGreaterThanOrEqual(answeredCount);
      expect(textsOf(await (await collect(channel, queue)).until(keptCount)).map(Number)).toEqual(range(keptCount));
      await channel.deleteQueue(queue);
    }
  },
);
