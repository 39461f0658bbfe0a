import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  collect,
  declareExchange,
  declareQueue,
  drain,
  openChannel,
  range,
  readyCount,
  send,
  textsOf,
} from '../support/client.ts';
import {
  crampedConfig,
  declareQueues,
  digest,
  digestsOf,
  KIB,
  MIB,
  noise,
  ownBroker,
  seededRandom,
} from './fixture.ts';

function folderBytes(folder: string) {
  const sizeOf = (name: string) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0;
  return readdirSync(folder, { recursive: true, encoding: 'utf8' }).reduce((sum, name) => sum + sizeOf(name), 0);
}

test.each([
  ['transient', 1, () => false],
  ['persistent', 2, () => true],
  ['mixed', 4, (n: number) => n % 3 > 0],
])(
  'a %s backlog larger than the arena comes back whole and in order, with %i workers',
  async (_, workers, isPersistent) => {
    const broker = await ownBroker({ workers, config: crampedConfig(workers) });
    const [publisher, consumer] = [await openChannel(broker), await openChannel(broker)];
    const exchange = await declareExchange(publisher, 'fanout');
    const [first, second] = await declareQueues(publisher, 2, exchange);
    const random = seededRandom(workers);
    const expected: string[] = [];
    for (let sentBytes = 0; sentBytes < 48 * MIB;) {
      const n = expected.length;
      const body = noise(n, random(n % 2000 === 0 ? 3 * MIB : n % 50 === 0 ? 300 * KIB : 2 * KIB));
      publisher.publish(exchange, '', body, { persistent: isPersistent(n) });
      expected.push(digest(body));
      sentBytes += body.length;
    }
    await publisher.waitForConfirms();
    expect(folderBytes(broker.dataDir)).toBeGreaterThan(32 * MIB);

    // Unacked messages leave memory too, and come back when they are requeued.
    const inbox = await collect(consumer, first, { noAck: false });
    expect(digestsOf(await inbox.until(expected.length))).toEqual(expected);
    await consumer.close();
    for (const queue of [second, first]) {
      expect(digestsOf(await (await collect(publisher, queue)).until(expected.length))).toEqual(expected);
    }
  },
);

test('segments are recycled, around one old message, without settled ones coming back', async () => {
  const broker = await ownBroker({ workers: 1, config: crampedConfig(1) });
  let channel = await openChannel(broker);
  const [busy, idle] = [await declareQueue(channel), await declareQueue(channel)];
  await send(channel, busy, ['settled much later'], { persistent: true });
  await send(channel, idle, ['old'], { persistent: true });
  for (const round of range(3)) {
    const inbox = await collect(channel, busy, { noAck: false });
    const bodies = Array(50).fill(noise(round, 20_000));
    for (const _ of range(40)) {
      await send(channel, busy, bodies, { persistent: true });
      await expect.poll(() => inbox.messages.length, { interval: 2 }).toBeGreaterThanOrEqual(50);
      inbox.messages.length = 0;
      channel.ackAll();
    }
    await channel.cancel(inbox.consumerTag);
    channel.ackAll();
    await channel.close();
    await broker.kill();
    await broker.restart();
    channel = await openChannel(broker);
    expect(await readyCount(channel, busy)).toBe(0);
  }
  expect(textsOf(await drain(channel, idle))).toEqual(['old']);
  // 120 MB have passed through, and up to 64 MiB of files are kept to be written over.
  expect(folderBytes(broker.dataDir)).toBeLessThan(80 * MIB);
});
