import * as fc from 'fast-check';
import { Cluster } from 'ioredis';
import { createCluster } from 'redis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { SLOT_COUNT, SlotMap, slotOfName } from '../../src/pubsub/network/slots.ts';
import { ownBroker } from '../core/fixture.ts';
import { hub, startNetwork, type TestNetwork } from '../network/fixture.ts';
import { errorLike } from '../resp/fixture.ts';
import { range, uniqueName } from '../support/client.ts';
import { connectRedis } from '../support/redis.ts';
import { inTouch, rawClient, WITH_REDIS } from './fixture.ts';

const ignore = () => {};

/** Each gives a cluster client that passes what it hears to `heard`. */
const CLIENTS = {
  async ioredis(port, heard) {
    const open = () => new Cluster([{ host: '127.0.0.1', port }], { shardedSubscribers: true, lazyConnect: true });
    const [listener, publisher] = [open(), open()];
    for (const client of [listener, publisher]) {
      onTestFinished(() => client.disconnect());
      await client.on('error', ignore).connect();
    }
    listener.on('smessage', (_, text) => heard(text));
    return { subscribe: (name) => listener.ssubscribe(name), publish: (name, text) => publisher.spublish(name, text) };
  },
  async 'node-redis'(port, heard) {
    const options = { rootNodes: [{ socket: { host: '127.0.0.1', port } }] };
    const open = () => createCluster({ ...options, topologyRefreshOnReconnectionAttemptStrategy: 100 });
    const [listener, publisher] = [open(), open()];
    for (const client of [listener, publisher]) {
      onTestFinished(() => client.destroy());
      await client.on('error', ignore).connect();
    }
    return {
      subscribe: (name) => listener.sSubscribe(name, heard),
      publish: (name, text) => publisher.sPublish(name, text),
    };
  },
};

async function ask(broker, ...words) {
  const client = await connectRedis(broker.redisPort);
  return client.call(...words).finally(() => client.close());
}

const portOf = (ranges, slot) => ranges.find(([first, last]) => first <= slot && slot <= last)[2][1];

async function subscribeMany(name, port) {
  const channels = range(24).map((i) => `${name}.${i}`);
  const heard = [];
  const client = await CLIENTS[name](port, (text) => heard.push(text));
  for (const channel of channels) await client.subscribe(channel);
  return {
    /** Waits until each channel is on the one broker that has its slot, then expects a message on each, once. */
    async expectSpreadOver(brokers) {
      await inTouch(brokers);
      const ranges = await ask(brokers[0], 'CLUSTER', 'SLOTS');
      for (const broker of brokers) {
        const own = channels.filter((channel) => portOf(ranges, slotOfName(channel)) === broker.redisPort);
        expect(own).not.toEqual([]);
        const held = async () => (await ask(broker, 'PUBSUB', 'SHARDCHANNELS', `${name}.*`)).sort();
        await expect.poll(held).toEqual(own.sort());
      }
      const texts = channels.map(() => uniqueName());
      // A client may fail a command that it had already given to a broker that has gone.
      for (const [i, text] of texts.entries()) await expect.poll(() => client.publish(channels[i], text)).toBe(1);
      await expect.poll(() => heard.toSorted()).toEqual(texts.sort());
      heard.length = 0;
    },
  };
}

test('slots are those of Redis', () => {
  const slots = {
    '': 0,
    '123456789': 12739,
    foo: 12182,
    '{user1000}.following': slotOfName('user1000'),
    'foo{{bar}}zap': slotOfName('{bar'),
    'foo{bar}{zap}': 5061,
    'foo{}{bar}': 8363,
  };
  for (const [name, slot] of Object.entries(slots)) expect(slotOfName(name), name).toBe(slot);
});

test('brokers agree on the slots, and one that joins takes slots without moving any between the others', async () => {
  const mapOf = (self, others) =>
    new SlotMap(
      { name: self },
      others.map((name) => ({ name })),
    );
  const owners = (map) => range(SLOT_COUNT / 64).map((block) => map.ownerOf(block * 64).name);
  const names = fc.uniqueArray(fc.string({ minLength: 1 }), { minLength: 2, maxLength: 8 });
  const property = fc.property(names, ([joiner, first, ...rest]) => {
    const [before, after] = [owners(mapOf(first, rest)), owners(mapOf(first, [...rest, joiner]))];
    expect(owners(mapOf(joiner, [first, ...rest.toReversed()]))).toEqual(after);
    expect(after.map((name, i) => (name === joiner ? before[i] : name))).toEqual(before);
    expect(after).toContain(joiner);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test('a broker on its own is a cluster of one', async () => {
  const broker = await ownBroker({ config: WITH_REDIS });
  for (const name of Object.keys(CLIENTS))
    await (await subscribeMany(name, broker.redisPort)).expectSpreadOver([broker]);
  expect(await ask(broker, 'INFO')).toMatch(/redis_mode:standalone.*cluster_enabled:0/s);
});

describe('in a network of three', () => {
  let net: TestNetwork;
  beforeAll(async () => {
    net = await startNetwork(hub('a', 'b', 'c'), { config: WITH_REDIS });
    await inTouch(Object.values(net.brokers));
  });
  afterAll(() => net?.dispose());

  test('SLOTS, SHARDS and NODES tell the same story on every broker', async () => {
    const brokers = Object.values(net.brokers);
    const ranges = await ask(brokers[0], 'CLUSTER', 'SLOTS');
    expect(ranges.map(([first]) => first).concat(SLOT_COUNT)).toEqual([0, ...ranges.map(([, last]) => last + 1)]);
    for (const broker of brokers) {
      const id = await ask(broker, 'CLUSTER', 'MYID');
      const own = ranges.filter(([, , node]) => node[2] === id).map(([first, last]) => [first, last]);
      expect(await ask(broker, 'CLUSTER', 'SLOTS')).toEqual(ranges);
      const node = expect.arrayContaining([id, broker.redisPort, 'master', 'online']);
      expect(await ask(brokers[0], 'CLUSTER', 'SHARDS')).toContainEqual(['slots', own.flat(), 'nodes', [node]]);
      const line = (await ask(broker, 'CLUSTER', 'NODES')).split('\n').find((text) => text.includes('myself'));
      expect(line.split(' ').slice(0, 2)).toEqual([id, `127.0.0.1:${broker.redisPort}@0`]);
      expect(line.split(' ').slice(8)).toEqual(own.map((pair) => pair.join('-')));
      expect(await ask(broker, 'INFO')).toMatch(/redis_mode:cluster.*cluster_enabled:1/s);
      expect(await ask(broker, 'READONLY')).toBe('OK');
    }
  });

  test("a broker sends a plain client on for another's shard channel, and serves its own", async () => {
    const { a } = net.brokers;
    const client = await rawClient(a);
    const ranges = await client.call('CLUSTER', 'SLOTS');
    const isOwn = (name) => portOf(ranges, slotOfName(name)) === a.redisPort;
    const names = range(50).map(String);
    const [own, foreign] = [names.find(isOwn), names.find((name) => !isOwn(name))];
    const slot = await client.call('CLUSTER', 'KEYSLOT', foreign);
    const moved = { error: `MOVED ${slot} 127.0.0.1:${portOf(ranges, slot)}` };
    client.write(
      [own, foreign, own].map((name) => `SPUBLISH ${name} x\r\n`).join('') +
        `SSUBSCRIBE ${foreign}\r\nSSUBSCRIBE ${own} ${foreign}\r\nPUBLISH ${foreign} x\r\n` +
        `MULTI\r\nSPUBLISH ${foreign} x\r\nEXEC\r\nSSUBSCRIBE ${own}\r\n`,
    );
    expect(await client.take(10)).toEqual([
      ...[0, moved, 0, moved, errorLike(/^CROSSSLOT/), 0],
      ...['OK', moved, errorLike(/^EXECABORT/), ['ssubscribe', own, 1]],
    ]);
  });

  test('cluster clients keep each shard channel on one broker, and follow as one dies and joins again', async () => {
    const { a, b, c } = net.brokers;
    const clients = [];
    for (const name of Object.keys(CLIENTS)) clients.push(await subscribeMany(name, a.redisPort));
    for (const client of clients) await client.expectSpreadOver([a, b, c]);
    await c.kill();
    for (const client of clients) await client.expectSpreadOver([a, b]);
    await c.restart();
    for (const client of clients) await client.expectSpreadOver([a, b, c]);
  });
});
