import { expect, test } from 'vitest';
import { startExample } from '../../network/example.ts';
import { range } from '../../support/client.ts';
import { store, stored } from './clients.ts';
import { statusOf } from './fixture.ts';

test('one command starts the example and its etcd, and with the default settings it outlives its leader', async () => {
  const example = await startExample('cluster');
  const nodes = example.brokers;
  await expect.poll(async () => (await statusOf(nodes[0]))?.in_sync).toHaveLength(3);
  await store(nodes[0], range(10));
  const [leader] = nodes.splice(Number((await statusOf(nodes[0])).leader.at(-1)) - 1, 1);
  process.kill(leader.pid, 'SIGKILL');
  await expect.poll(async () => (await statusOf(nodes[0]))?.in_sync).toHaveLength(2);
  await store(nodes[1], [10]);
  expect(await stored(nodes[0])).toEqual(range(11));
  expect(await example.interrupt()).toBe(0);
});
