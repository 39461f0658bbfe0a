import { Redis } from 'ioredis';
import { createClient } from 'redis';
import { describe, expect, onTestFinished, vi } from 'vitest';
import { sharedBroker, WORKER_COUNTS } from '../core/fixture.ts';
import { range } from '../support/client.ts';
import { connectRedis, encodeCommand, type Word } from '../support/redis.ts';

export const WITH_REDIS = 'redis_port = 0\n';

export function withEachRedisBroker(define: (broker, workers: number) => void, config = (_workers: number) => '') {
  describe.each(WORKER_COUNTS)('with %i workers', (workers) =>
    define(sharedBroker({ workers, config: WITH_REDIS + config(workers) }), workers),
  );
}

/** Like the clients below, it is closed when the test ends. Successive connections go to different workers. */
export async function rawClient(broker, protocol: 2 | 3 = 2) {
  const client = await connectRedis(broker.redisPort, { protocol });
  onTestFinished(() => client.close());
  return client;
}

export async function subscriber(broker, name: Word, command = 'SUBSCRIBE', protocol: 2 | 3 = 2) {
  const client = await rawClient(broker, protocol);
  await client.call(command, name);
  return client;
}

export async function ioredis(broker, options = {}) {
  const client = new Redis(broker.redisPort, '127.0.0.1', { lazyConnect: true, retryStrategy: null, ...options });
  onTestFinished(() => client.disconnect());
  await client.connect();
  return client;
}

export async function nodeRedis(broker, options = {}) {
  const socket = { host: '127.0.0.1', port: broker.redisPort, reconnectStrategy: false };
  const client = await createClient({ socket, ...options }).connect();
  onTestFinished(() => void (client.isOpen && client.destroy()));
  return client;
}

/** Waits until the brokers count each other, and no other, in their cluster. */
export async function inTouch(brokers) {
  for (const { redisPort } of brokers) {
    const client = await connectRedis(redisPort);
    const check = async () =>
      expect(await client.call('CLUSTER', 'INFO')).toContain(`cluster_known_nodes:${brokers.length}\r`);
    await vi.waitFor(check, { timeout: 20_000, interval: 20 });
    await client.close();
  }
}

export const numbers = (count: number) => range(count).map(String);

export const publishes = (channel: string, payloads: Word[]) =>
  payloads.map((payload) => encodeCommand('PUBLISH', channel, payload)).join('');

/** Pipelines the publishes, and gives their replies. */
export function publishAll(client, channel: string, payloads: Word[]) {
  client.write(publishes(channel, payloads));
  return client.take(payloads.length);
}

export const payloadsOf = (messages) => messages.map((message) => message.at(-1));

/** The payloads that a subscriber has been sent and has not yet taken. */
export async function received(client) {
  const messages = [];
  for (let next = await client.call('PING'); next !== 'PONG' && next[0] !== 'pong'; next = await client.next()) {
    messages.push(next);
  }
  return payloadsOf(messages);
}

async function configure(broker, name: string, value: Word) {
  const client = await connectRedis(broker.redisPort);
  const reply = await client.call('CONFIG', 'SET', name, value);
  await client.close();
  if (reply !== 'OK') throw new Error(JSON.stringify(reply));
}

/** Changes a setting of a shared broker until the test ends. */
export async function configureForTest(broker, name: string, value: Word) {
  const [, before] = await (await rawClient(broker)).call('CONFIG', 'GET', name);
  await configure(broker, name, value);
  onTestFinished(() => configure(broker, name, before));
}

/** A queue that gets what the exchange routes for the key, and goes with the channel's connection. */
export async function boundQueue(channel, exchange: string, key: string, options = {}) {
  const { queue } = await channel.assertQueue('', { exclusive: true, ...options });
  await channel.bindQueue(queue, exchange, key);
  return queue;
}
