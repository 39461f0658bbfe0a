import { expect, test } from 'vitest';
import { declareExchange, declareQueue, openChannel, range } from '../support/client.ts';
import { RawClient } from '../support/raw-client.ts';
import { crampedConfig, digest, KIB, noise, ownBroker, seededRandom, WORKER_COUNTS } from './fixture.ts';

async function subscribe(broker, exchange: string, { channel = 1, consumerTag = 'tag', frameMax = 131_072 }) {
  const owner = await openChannel(broker);
  const queue = await declareQueue(owner);
  await owner.bindQueue(queue, exchange, '');
  const client = await RawClient.open(broker, { frameMax });
  if (channel !== 1) await client.call(channel, 'channel.open');
  await client.call(channel, 'basic.consume', { queue, consumerTag, noAck: true });
  return { client, channel, consumerTag, queue };
}

test.each(WORKER_COUNTS)(
  'each consumer gets its own channel, tags and frame size, with %i workers',
  async (workers) => {
    const broker = await ownBroker({ workers });
    const publisher = await openChannel(broker);
    const exchange = await declareExchange(publisher, 'fanout');
    const shapes = [{}, {}, { channel: 2 }, { consumerTag: 'x'.repeat(255) }, { frameMax: 4096 }, { channel: 2047 }];
    const consumers = [];
    for (const n of range(24)) {
      const consumer = await subscribe(broker, exchange, {
        consumerTag: `tag-${n + 10}`,
        ...shapes[Math.floor(n / 4)],
      });
      // So that the same message has another delivery tag for each consumer.
      for (const _ of range(n)) publisher.sendToQueue(consumer.queue, Buffer.alloc(0));
      await consumer.client.take(n, consumer.channel, 'basic.deliver');
      consumers.push(consumer);
    }
    const random = seededRandom(workers);
    const bodies = range(600).map((n) => noise(n, random([20, 700, 700, 8 * KIB, 12 * KIB][random(5)])));
    for (const [n, body] of bodies.entries()) {
      publisher.publish(exchange, `key-${n}`, body);
      if (random(30) === 0) await publisher.waitForConfirms();
    }
    for (const [n, { client, channel, consumerTag }] of consumers.entries()) {
      const received = await client.take(bodies.length, channel, 'basic.deliver');
      expect(
        received.map((got) => `${got.consumerTag} ${got.deliveryTag} ${got.routingKey} ${digest(got.body)}`),
      ).toEqual(bodies.map((body, index) => `${consumerTag} ${n + index + 1} key-${index} ${digest(body)}`));
    }
  },
);

test.each(WORKER_COUNTS)(
  'bodies stay whole behind a stalled socket as slabs are reused, with %i workers',
  async (workers) => {
    const broker = await ownBroker({ workers, config: crampedConfig(workers) });
    const publisher = await openChannel(broker);
    const exchange = await declareExchange(publisher, 'fanout');
    const [prompt, stalled, halting] = [
      await subscribe(broker, exchange, {}),
      await subscribe(broker, exchange, {}),
      await subscribe(broker, exchange, { frameMax: 4096 }),
    ];
    stalled.client.stopReading();
    const random = seededRandom(workers);
    const expected: string[] = [];
    for (let sentBytes = 0; sentBytes < (24 + 16 * workers) * KIB * KIB;) {
      const bodies = range(20).map((n) =>
        noise(sentBytes + n, random([KIB, 16 * KIB, 64 * KIB, 400 * KIB][random(4)])),
      );
      if (random(3) === 0) halting.client.resumeReading();
      else halting.client.stopReading();
      for (const body of bodies) {
        publisher.publish(exchange, '', body, { persistent: random(2) === 0 });
        expected.push(digest(body));
        sentBytes += body.length;
      }
      const received = await prompt.client.take(20, 1, 'basic.deliver');
      expect(received.map(({ body }) => digest(body))).toEqual(expected.slice(-20));
    }
    for (const { client } of [stalled, halting]) {
      client.resumeReading();
      expect((await client.take(expected.length, 1, 'basic.deliver')).map(({ body }) => digest(body))).toEqual(
        expected,
      );
    }
  },
);
