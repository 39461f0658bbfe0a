import { expect, onTestFinished, test } from 'vitest';
import { makeAuthority } from '../support/certificates.ts';
import { collect, openChannel, range, send } from '../support/client.ts';
import {
  countsOf,
  declareOn,
  expectSteady,
  nameOf,
  numbersOf,
  PERSISTENT,
  readyOn,
  settle,
  sorted,
  workOn,
} from './clients.ts';
import { chain, hub, mesh, ownNetwork, ring } from './fixture.ts';

/** Subscribes on each broker to all that is published to `amq.fanout`. */
function listenOn(brokers) {
  return Promise.all(
    brokers.map(async (broker) => {
      const worker = await workOn(broker, nameOf('plain'));
      await worker.channel.bindQueue('', 'amq.fanout', '');
      return worker;
    }),
  );
}

async function broadcast({ channel }, numbers) {
  for (const number of numbers) channel.publish('amq.fanout', '', Buffer.from(`${number}`), PERSISTENT);
  await channel.waitForConfirms();
}

test.each([
  ['a hub', hub('a', 'b', 'c', 'd')],
  ['a mesh in which a pair name each other', [...mesh('a', 'b', 'c', 'd'), ['a', 'b']]],
])('%s delivers each message once, with no settings', async (_, shape) => {
  const network = await ownNetwork(shape, { workers: (name) => (name === 'a' ? 3 : 1) });
  const brokers = Object.values(network.brokers);
  const listeners = await listenOn(brokers);
  const queue = nameOf('plain');
  const workers = await Promise.all(brokers.map((broker) => workOn(broker, queue, { prefetch: 10 })));
  await settle(...brokers);
  await Promise.all(listeners.map((listener, side) => broadcast(listener, range(50, side * 50))));
  await send(workers[1].channel, queue, range(100));
  await expectSteady(brokers, () => listeners.map((each) => sorted(numbersOf(each))), Array(4).fill(range(200)));
  await expectSteady(brokers, () => countsOf(workers), [10, 10, 10, 10]);
});

test('a ring goes round a link that falls silent, and takes it back', async () => {
  const network = await ownNetwork(ring('a', 'b', 'c'), { network: 'heartbeat = "500ms"' });
  const { a, b, c } = network.brokers;
  const [near, far] = await listenOn([a, b]);
  await settle(a, b, c);
  network.link('a', 'b').blackHole();
  const reasons = (broker) => broker.logs.filter(({ msg }) => msg === 'unlinked').map(({ reason }) => reason);
  await expect
    .poll(() => [a, b].map((broker) => `${reasons(broker)}`))
    .toEqual(Array(2).fill(expect.stringMatching(/heartbeat/)));
  await settle(a, b);
  await broadcast(near, range(50));
  await far.until(50);
  network.link('a', 'b').cut();
  await network.heal();
  await broadcast(near, range(50, 50));
  // The path changes under these, so the shorter one's may come first.
  await expectSteady([a, b, c], () => sorted(numbersOf(far)), range(100));
});

test('nothing goes further than max_hops', async () => {
  const network = await ownNetwork(chain('a', 'b', 'c'), { network: 'max_hops = 1', workers: 1 });
  const { a, b, c } = network.brokers;
  const listeners = await listenOn([a, b, c]);
  const queue = nameOf('plain');
  const workers = await Promise.all([a, b, c].map((broker) => workOn(broker, queue, { prefetch: 5 })));
  await settle(b, c);
  await settle(a, b);
  await broadcast(listeners[0], [1]);
  await send(workers[0].channel, queue, range(20));
  const state = () => [countsOf(listeners), countsOf(workers)].flat();
  await expectSteady([a, b], state, [1, 1, 0, 5, 5, 0]);
  await expectSteady([b, c], state, [1, 1, 0, 5, 5, 0]);
});

test.each(['a', 'b'])('include and exclude on %s alone limit what crosses, both ways', async (strict) => {
  const patterns = 'include = ["shared.#", "marker.#"]\nexclude = ["*.private.#"]';
  const network = await ownNetwork(chain('a', 'b'), {
    network: (name) => (name === strict ? patterns : ''),
    workers: 1,
  });
  const { a, b } = network.brokers;
  const queues = ['shared', 'shared.private', 'other'].flatMap((kind) => [nameOf(kind), nameOf(kind)]);
  const workers = await Promise.all(queues.map((queue) => workOn(b, queue)));
  const channel = await openChannel(a);
  // Of each kind, one is reached by its name and one by spill-over.
  for (const queue of queues.filter((_, index) => index % 2 === 1)) await channel.assertQueue(queue);
  await settle(a, b);
  for (const queue of queues) await send(channel, queue, ['x']);
  await expectSteady([a, b], () => countsOf(workers), [1, 1, 0, 0, 0, 0]);
});

test('over TLS the link shows nothing of the messages, and a broker with another secret stays out', async () => {
  const authority = makeAuthority();
  onTestFinished(() => authority.dispose());
  const { certFile, keyFile } = authority.issue('localhost');
  const config = `tls.cert = "${certFile}"\ntls.key = "${keyFile}"`;
  const network = await ownNetwork(chain('a', 'b'), { config, network: 'tls = true', workers: 1 });
  const { a, b } = network.brokers;
  const seen = [];
  network.link('a', 'b').tap = (chunk) => seen.push(chunk);
  const queue = nameOf('plain');
  await send(await declareOn(a, queue), queue, ['confidential'], PERSISTENT);
  await (await collect(await declareOn(b, queue), queue)).until(1);
  expect(['confidential', queue].map((text) => Buffer.concat(seen).includes(text))).toEqual([false, false]);
  expect(await readyOn(queue, a)).toEqual([0]);

  await a.restart({ config: network.configOf('a').replace('secret = "', 'secret = "wrong-') });
  await expect.poll(() => b.logs.findLast(({ msg }) => msg === 'link refused')?.reason).toContain('secrets differ');
  expect(JSON.stringify([a.logs, b.logs])).not.toContain(/secret = "(.*)"/.exec(network.configOf('a'))[1]);
});
