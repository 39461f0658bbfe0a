import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { commandFor } from '../cli/fixture.ts';
import { openChannel, range, send } from '../support/client.ts';
import {
  declareOn,
  expectSteady,
  nameOf,
  numbersOf,
  PERSISTENT,
  QUEUE_SETTINGS,
  settle,
  sorted,
  workOn,
} from './clients.ts';
import { chain, ownNetwork, ring } from './fixture.ts';

test('releasing a broker that is gone frees the messages in doubt, and ends its demand', async () => {
  const network = await ownNetwork(chain('a', 'b'), { config: QUEUE_SETTINGS });
  const { a, b } = network.brokers;
  const [shared, remote] = [nameOf('now'), nameOf('now')];
  const channel = await declareOn(a, shared);
  await declareOn(b, remote);
  await workOn(b, shared, { prefetch: 10 });
  await settle(a, b);
  await settle(a, b);
  expect((await commandFor(a).run('network release b')).stderr).toContain('is up');

  network.link('a', 'b').blackHole();
  await send(channel, shared, range(30), PERSISTENT);
  await network.cut('a', 'b');
  await b.kill();
  await send(channel, remote, range(5), PERSISTENT);
  await a.restart();
  const local = await workOn(a, shared);
  await local.until(20);
  const { links, brokers } = await commandFor(a).json('network status');
  expect(links).toMatchObject([{ name: 'b', up: false, parcels_waiting: expect.toSatisfy((count) => count > 0) }]);
  expect(brokers.find(({ name }) => name === 'b').hops).toBeNull();
  expect(numbersOf(local)).toEqual(range(20, 10));

  expect(await commandFor(a).json('network release b')).toMatchObject({ rerouted: 10, dropped: 5 });
  await expect.poll(() => sorted(numbersOf(local))).toEqual(range(30));
  const returned = new Promise((resolve) => local.channel.once('return', resolve));
  await send(local.channel, remote, ['x'], { mandatory: true });
  await returned;
  expect(await commandFor(a).json('network status')).toMatchObject({ links: [], brokers: [{ name: 'a' }] });
});

test('releasing a link that stays down sends its messages round the ring', async () => {
  const network = await ownNetwork(ring('a', 'b', 'c'), { workers: 1 });
  const { a, b, c } = network.brokers;
  const queue = nameOf('plain');
  const far = await workOn(b, queue);
  await settle(a, b, c);
  network.link('a', 'b').blackHole();
  await send(await openChannel(a), queue, range(10), PERSISTENT);
  await network.cut('a', 'b');
  await network.steady(() => numbersOf(far), []);
  expect(await commandFor(a).json('network release b')).toMatchObject({ rerouted: 10, dropped: 0 });
  await network.heal();
  await network.steady(() => numbersOf(far), range(10));
});

test('a broker that returns with an empty folder is not taken for a resend, and vhosts stay apart', async () => {
  const network = await ownNetwork(chain('a', 'b'), { workers: 1 });
  const { a, b } = network.brokers;
  const queue = nameOf('plain');
  await commandFor(b).json('vhosts add other');
  await commandFor(b).json('permissions set guest --vhost other --all');
  const elsewhere = await workOn({ url: `${b.url}/other` }, queue);
  const far = await workOn(b, queue);
  for (const first of [0, 10]) {
    await settle(a, b);
    const channel = await openChannel(a);
    for (const number of range(10, first)) await send(channel, queue, [number], PERSISTENT);
    await far.until(first + 10);
    if (first > 0) break;
    await a.stop();
    rmSync(a.dataDir, { recursive: true });
    await a.restart();
  }
  await expectSteady([a, b], () => [far, elsewhere].map(numbersOf), [range(20), []]);
});

test('a broker that was released while out of reach is learnt again, however far away it is', async () => {
  const network = await ownNetwork(chain('a', 'b', 'c', 'd'), { workers: 1 });
  const { a, d } = network.brokers;
  const queue = nameOf('plain');
  const far = await workOn(d, queue);
  await settle(a, d);
  await network.cut('b', 'c');
  const hopsToD = async () =>
    (await commandFor(a).json('network status')).brokers.find(({ name }) => name === 'd')?.hops;
  await expect.poll(hopsToD).toBeNull();
  await commandFor(a).json('network release d');
  await network.heal();
  await expect.poll(hopsToD).toBe(3);
  await send(await openChannel(a), queue, [1]);
  await far.until(1);
});

test('a borrower that has released its lender does not leave the groups that it held stuck', async () => {
  const network = await ownNetwork(chain('a', 'b'), { workers: 1, config: QUEUE_SETTINGS });
  const { a, b } = network.brokers;
  const [queue, args] = [nameOf('now'), { 'x-message-groups': true }];
  const channel = await declareOn(a, queue, { arguments: args });
  const far = await workOn(b, queue, { prefetch: 5, args });
  await send(channel, queue, [0], { headers: { 'x-group-id': 'x' } });
  await far.until(1);
  await network.cut('a', 'b');
  await far.ackAll();
  await far.leave();
  await commandFor(b).json('network release a');
  const local = await workOn(a, queue, { prefetch: 5, args });
  await send(channel, queue, [1], { headers: { 'x-group-id': 'x' } });
  await network.heal();
  await expect.poll(() => numbersOf(local)).toEqual([0, 1]);
  expect(local.messages[0].fields.redelivered).toBe(true);
});
