// A test's broker listens on loopback only, so a client from elsewhere comes through a trusted proxy.
import { expect, onTestFinished, test } from 'vitest';
import { sharedBroker } from '../core/fixture.ts';
import { connectRedis } from '../support/redis.ts';
import { errorLike } from './fixture.ts';

const PROXY = '127.0.0.2';
const broker = sharedBroker({
  config: `redis_port = 0\ntrusted_proxies = ["${PROXY}"]\n[amqp]\nhandshake_timeout = "3s"`,
});

async function clientAt(address: string) {
  const client = await connectRedis(broker.redisPort, { localAddress: PROXY });
  onTestFinished(() => client.close());
  const [family, own] = address.includes(':') ? ['TCP6', '::1'] : ['TCP4', '127.0.0.1'];
  client.write(`PROXY ${family} ${address} ${own} 50000 6379\r\n`);
  return client;
}

test('a client from elsewhere can do nothing, cannot become guest, and is dropped in the end', async () => {
  const local = await connectRedis(broker.redisPort);
  onTestFinished(() => local.close());
  const [idle, guesser] = [await clientAt('2001:db8::1'), await clientAt('192.0.2.1')];
  expect(await idle.call('RESET')).toBe('RESET');
  const lines = 'PING,HELLO 3,PUBLISH a b,SUBSCRIBE a,MULTI,CONFIG GET *,CLIENT LIST,CLIENT REPLY SKIP,CLUSTER SLOTS';
  for (const line of lines.split(',')) expect(await idle.call(...line.split(' '))).toEqual(errorLike(/^NOAUTH/));
  expect(await guesser.call('HELLO', 3, 'AUTH', 'default', 'guest')).toEqual(errorLike(/^WRONGPASS/));
  expect(await Promise.all([idle.rest(), guesser.rest()])).toEqual([[], []]);
  await expect.poll(() => broker.logs.filter(({ reason }) => reason === 'it did not log in in time')).toHaveLength(2);
  expect(await local.call('PING')).toBe('PONG');
});

test('a client that has not logged in may send only short commands', async () => {
  const client = await clientAt('192.0.2.2');
  client.write('*3\r\n$7\r\nPUBLISH\r\n$1\r\na\r\n$1000000\r\n');
  expect(await client.rest()).toEqual([errorLike(/^ERR Protocol error: unauthenticated/)]);
});
