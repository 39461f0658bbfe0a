// What the network tests do through amqplib.
import amqp, { type Options } from 'amqplib';
import { expect, vi } from 'vitest';
import type { TestBroker } from '../support/broker.ts';
import { collect, connect, openChannel, range, readyCount, textsOf, uniqueName } from '../support/client.ts';

export const PERSISTENT = { persistent: true };

/** The first word of a queue's name picks its settings. Any other has the defaults. */
export const QUEUE_SETTINGS = `queue_settings = [
  { match = "now.#", redistribution_delay = 0 },
  { match = "soon.#", redistribution_delay = "700ms" },
  { match = "late.#", redistribution_delay = "10m" },
  { match = "never.#", redistribution_delay = -1 },
  { match = "equal.#", decrease_network_consumer_priority = false },
  { match = "equal.each.#", conduit_subscriptions = false },
]`;
export const SOON_MS = 700;

export const nameOf = (kind: string) => uniqueName(`${kind}.test`);

export const numbersOf = ({ messages }: { messages }) => textsOf(messages).map(Number);

export const sorted = (numbers: number[]) => numbers.toSorted((a, b) => a - b);

/**
 * Waits until each of these brokers knows what the others have declared so far, and a message from it has reached each
 * of them. Both follow from a new queue on each that all the others can publish to.
 */
export async function settle(...brokers: { url: string }[]) {
  const sides = await Promise.all(
    brokers.map(async ({ url }, index) => {
      const connection = await amqp.connect(url, { noDelay: true });
      const channel = await connection.on('error', () => {}).createChannel();
      const { queue } = await channel.assertQueue(nameOf('marker'), { exclusive: true, durable: false });
      const heard = new Set([index]);
      await channel.consume(queue, (message) => heard.add(Number(message?.content)), { noAck: true });
      return { connection, channel, queue, heard };
    }),
  );
  const haveAllHeard = () => {
    for (const [index, { channel }] of sides.entries()) {
      for (const { queue, heard } of sides) if (!heard.has(index)) channel.sendToQueue(queue, Buffer.from(`${index}`));
    }
    return sides.every(({ heard }) => heard.size === sides.length);
  };
  try {
    await vi.waitUntil(haveAllHeard, { timeout: 20_000, interval: 10 });
  } finally {
    await Promise.allSettled(sides.map(({ connection }) => connection.close()));
  }
}

/** A channel on the broker, which has declared the queue. */
export async function declareOn(broker: TestBroker, queue: string, options: Options.AssertQueue = {}) {
  const channel = await openChannel(broker);
  await channel.assertQueue(queue, options);
  return channel;
}

export type Worker = Awaited<ReturnType<typeof workOn>>;

/** Declares the queue, and consumes it on a connection of its own: with acks if there is a `prefetch`. */
export async function workOn(broker: TestBroker, queue: string, { prefetch = 0, priority = 0, args = {} } = {}) {
  const connection = await connect(broker);
  const channel = await openChannel(connection);
  await channel.assertQueue(queue, { arguments: args });
  await channel.prefetch(prefetch);
  const inbox = await collect(channel, queue, { noAck: prefetch === 0, priority });
  return Object.assign(inbox, {
    channel,
    /** Acks all that it has, and forgets it. */
    async ackAll() {
      if (inbox.messages.length > 0) channel.ack(inbox.messages.at(-1), true);
      inbox.messages.length = 0;
      await channel.checkQueue(queue);
    },
    leave: () => connection.close(),
  });
}

export const countsOf = (workers: Worker[]) => workers.map(({ messages }) => messages.length);

/** The ready messages in each broker's queue of that name. */
export function readyOn(queue: string, ...brokers: TestBroker[]) {
  return Promise.all(
    brokers.map(async (broker) => {
      const connection = await connect(broker);
      const count = await readyCount(await connection.createChannel(), queue);
      await connection.close();
      return count;
    }),
  );
}

/** Waits for `expected`, and checks that it still holds when all that was on its way between the brokers has arrived. */
export async function expectSteady<T>(brokers: TestBroker[], read: () => T | Promise<T>, expected: T) {
  await expect.poll(read).toEqual(expected);
  for (const _ of range(2)) await settle(...brokers);
  expect(await read()).toEqual(expected);
}
