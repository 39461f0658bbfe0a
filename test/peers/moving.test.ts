// The move from RabbitMQ and back: definitions both ways, and messages by RabbitMQ's shovel.
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { exported, load, sample } from '../definitions/fixture.ts';
import { apiOf } from '../http/fixture.ts';
import { startBroker, type TestBroker } from '../support/broker.ts';
import { collect, declareQueue, openChannel, range, readyCount, send, textsOf } from '../support/client.ts';
import { startRabbitMq } from '../support/rabbitmq.ts';

let rabbit: Awaited<ReturnType<typeof startRabbitMq>>;
let leveret: TestBroker;

beforeAll(async () => {
  [rabbit, leveret] = await Promise.all([startRabbitMq({ plugins: ['management', 'shovel'] }), startBroker()]);
}, 180_000);
afterAll(() => Promise.all([rabbit?.dispose(), leveret?.dispose()]));

const LISTS = 'users vhosts permissions topic_permissions parameters policies queues exchanges bindings'.split(' ');

/** The sample without what only RabbitMQ 3 or a plugin can take. */
function commonSample() {
  const file = sample();
  const isCommon = (entry) => !/"(audit|mirror|drain|east)"/.test(JSON.stringify(entry));
  return Object.fromEntries(LISTS.map((list) => [list, file[list].filter(isCommon)]));
}

/** Brokers list entries in orders of their own. */
function expectSame(actual, expected) {
  for (const list of LISTS) {
    expect(actual[list] ?? [], list).toEqual(expect.arrayContaining(expected[list] ?? []));
    expect(actual[list] ?? [], list).toHaveLength(expected[list]?.length ?? 0);
  }
}

async function expectAppToWork({ port }: { port: number }, user = 'app:secret') {
  const channel = await openChannel({ url: `amqp://${user}@127.0.0.1:${port}/shop` });
  const inbox = await collect(channel, 'billing');
  channel.publish('orders', 'order.paid', Buffer.from('routed'));
  expect(textsOf(await inbox.until(1))).toEqual(['routed']);
  await channel.close();
}

test("RabbitMQ's export loads here, ours loads there, nothing changes on the way, and the user logs in to both", async () => {
  expect((await load(rabbit, commonSample())).status).toBe(204);
  const original = await exported(rabbit);
  expect(original.queues).toHaveLength(3);
  expect((await load(leveret, original)).body).toMatchObject({ imported: true, problems: [] });
  await expectAppToWork(leveret);
  const ours = await exported(leveret);
  expectSame(ours, original);
  expectSame(await exported(leveret, '/shop'), await exported(rabbit, '/shop'));
  expect((await load(leveret, await exported(rabbit, '/shop'), '/shop')).body).toMatchObject({
    changed: {},
    problems: [],
  });

  for (const path of ['vhosts/shop', 'users/app']) expect((await apiOf(rabbit).call('DELETE', path)).status).toBe(204);
  expect((await load(rabbit, ours)).status).toBe(204);
  expectSame(await exported(rabbit), original);
  await expectAppToWork(rabbit);
});

test("an export for RabbitMQ names and leaves out Leveret's own features, which RabbitMQ would refuse", async () => {
  await load(leveret, commonSample());
  const own = {
    policies: [{ name: 'retry', pattern: 'jobs', definition: { 'retry-delay': 100 } }],
    queues: [{ name: 'jobs', arguments: { 'x-delivery-limit': 3 } }],
    bindings: [{ source: 'amq.pubsub', destination: 'jobs', destination_type: 'queue', routing_key: '#' }],
  };
  expect((await load(leveret, own, '/%2F')).status).toBe(204);
  const portable = { password: 'secret', tags: '', hashing_algorithm: 'rabbit_password_hashing_sha512' };
  await apiOf(leveret).call('PUT', 'users/slow', { password: 'secret', tags: '' });
  await apiOf(leveret).call('PUT', 'users/portable', portable);
  await apiOf(leveret).call('PUT', 'permissions/shop/portable', { configure: '', write: '.*', read: '.*' });

  expect((await load(rabbit, await exported(leveret))).status).toBe(400);
  const file = await exported(leveret, '?for=rabbitmq');
  expect(file.not_portable.map(({ what }) => what).sort()).toEqual([
    "binding of exchange 'amq.pubsub' to queue 'jobs' in vhost '/'",
    "policy 'retry' in vhost '/'",
    "queue 'jobs' in vhost '/'",
    "user 'slow'",
  ]);
  expect((await load(rabbit, file)).status).toBe(204);
  await expectAppToWork(rabbit, 'portable:secret');
});

test.each(['into', 'out of'])(
  "RabbitMQ's shovel drains a queue %s Leveret, in order and with properties",
  async (way) => {
    const [from, to] = way === 'into' ? [rabbit, leveret] : [leveret, rabbit];
    const [source, target] = [await openChannel(from), await openChannel(to)];
    const queue = await declareQueue(source, { arguments: { 'x-max-length': 5000 } });
    await target.assertQueue(queue, { arguments: { 'x-max-length': 5000 } });
    const properties = { contentType: 'text/plain', correlationId: 'c', deliveryMode: 2, headers: { tier: 2 } };
    await send(source, queue, range(2000), properties);
    const value = { 'src-uri': from.url, 'src-queue': queue, 'dest-uri': to.url, 'dest-queue': queue };
    const shovel = { vhost: '/', component: 'shovel', name: queue, value: { ...value, 'ack-mode': 'on-confirm' } };
    onTestFinished(async () => void (await apiOf(rabbit).call('DELETE', `parameters/shovel/%2F/${queue}`)));
    expect((await load(rabbit, { parameters: [shovel] })).status).toBe(204);

    await expect.poll(() => readyCount(target, queue), { timeout: 60_000 }).toBe(2000);
    await expect.poll(async () => (await apiOf(from).call('GET', `queues/%2F/${queue}`)).body.messages).toBe(0);
    const messages = await (await collect(target, queue)).until(2000);
    expect(textsOf(messages)).toEqual(range(2000).map(String));
    expect(messages[0].properties).toMatchObject(properties);
  },
);
