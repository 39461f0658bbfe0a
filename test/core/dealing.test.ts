import { expect, test } from 'vitest';
import { ascending, NEVER_MS, numbersOf, queueWith, untilTime, useBroker } from '../features/setup.ts';
import { collect, openChannel, range, readyCount, send } from '../support/client.ts';

const broker = useBroker();

test('a deep backlog is shared evenly, and each consumer gets its part in order', async () => {
  const channel = await openChannel(broker);
  const queue = await queueWith(channel, {});
  await channel.prefetch(60_000);
  const consumers = [];
  for (const _ of range(4)) consumers.push(await collect(channel, queue, { noAck: false }));
  await send(channel, queue, range(20_000));
  await expect.poll(() => consumers.flatMap(({ messages }) => messages).length).toBe(20_000);

  const parts = consumers.map(({ messages }) => numbersOf(messages));
  expect(ascending(parts.flat())).toEqual(range(20_000));
  for (const part of parts) {
    expect(part).toEqual(ascending(part));
    expect(Math.abs(part.length - 5000)).toBeLessThan(500);
  }
});

test('a message that has expired is left out of the run around it', async () => {
  const channel = await openChannel(broker);
  const queue = await queueWith(channel, {});
  for (const n of range(6))
    channel.sendToQueue(queue, Buffer.from(`${n}`), { expiration: n % 3 === 2 ? 1000 : NEVER_MS });
  await channel.waitForConfirms();
  await untilTime(Date.now() + 1001);
  expect(numbersOf(await (await collect(channel, queue)).until(4))).toEqual([0, 1, 3, 4]);
  expect(await readyCount(channel, queue)).toBe(0);
});
