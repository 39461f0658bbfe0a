import { afterAll, expect, onTestFinished, test } from 'vitest';
import { startBroker } from '../support/broker.ts';
import { collect, connect, drain, openChannel, range, send, textsOf } from '../support/client.ts';
import { accountOf, adminOf, basic, createUser, createVhost, EVERYTHING, permit } from './fixture.ts';

const broker = await startBroker();
afterAll(() => broker.dispose());
const admin = adminOf(broker);

test('the same name in two vhosts is two queues, and only / has the exchanges of the whole broker', async () => {
  const [one, other] = [await createVhost(admin), await createVhost(admin)];
  const channels = [await openChannel(one), await openChannel(other)];
  for (const channel of channels) await channel.assertQueue('same');
  await send(channels[0], 'same', ['mine']);
  expect(await drain(channels[1], 'same')).toEqual([]);
  await expect(channels[1].checkExchange('amq.rabbitmq.event')).rejects.toThrow('NOT_FOUND');
});

test("a queue that names no type gets its vhost's if it can, and can be declared again", async () => {
  const quorum = await createVhost(admin, undefined, { default_queue_type: 'quorum' });
  const channel = await openChannel(quorum);
  for (const _ of range(2)) await channel.assertQueue('durable');
  await channel.assertQueue('exclusive', { exclusive: true });
  await channel.assertQueue('named', { arguments: { 'x-queue-type': 'classic' } });
  const types = (await admin.get(['queues', quorum.vhost])).map(({ name, type }) => [name, type]);
  expect(Object.fromEntries(types)).toEqual({ durable: 'quorum', exclusive: 'classic', named: 'classic' });
});

/** Declares, delays, dead-letters and consumes until the connection is closed. */
async function churn(account, name) {
  const connection = await connect(account);
  const closed = new Promise((resolve) => connection.once('close', resolve));
  const channel = await openChannel(connection);
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.assertQueue(name, { messageTtl: 1, deadLetterExchange: 'amq.fanout' });
  await channel.bindQueue(name, 'later', '');
  const work = async () => {
    for (;;) {
      for (const n of range(20)) channel.publish('later', '', Buffer.from('x'), { headers: { 'x-delay': n } });
      const { queue } = await channel.assertQueue('', { exclusive: true });
      await channel.bindQueue(queue, 'amq.fanout', '');
      await collect(channel, queue);
    }
  };
  work().catch(() => {});
  return { closed };
}

test('deleting a busy vhost closes its connections, and its successor starts empty', async () => {
  for (const _ of range(4)) {
    const doomed = await createVhost(admin, 'doomed');
    expect([await admin.get(['queues', 'doomed']), await admin.get(['policies', 'doomed'])]).toEqual([[], []]);
    await admin.put(['policies', 'doomed', 'p'], { pattern: '', definition: { 'max-length': 50 } });
    const clients = await Promise.all(range(4).map((n) => churn(doomed, `q${n}`)));
    await expect.poll(async () => (await admin.get(['queues', 'doomed'])).length).toBeGreaterThan(10);
    await admin.delete(['vhosts', 'doomed']);
    await admin.put(['vhosts', 'doomed']);
    for (const { closed } of clients) expect((await closed).message).toContain("vhost 'doomed' is deleted");
  }
});

test('all that was set outlives a crash and a restart, and the first user and / stay deleted', async () => {
  const own = await startBroker({ env: { LEVERET_AUTH_DEFAULT_USER: 'root', LEVERET_AUTH_DEFAULT_PASSWORD: 'guest' } });
  onTestFinished(() => own.dispose());
  const root = adminOf(own, basic('root', 'guest'));
  expect((await root.get(['users'])).map(({ name }) => name)).toEqual(['root']);
  await root.put(['vhosts', 'shop'], { description: 'The shop', tags: 'a,b', default_queue_type: 'quorum' });
  const user = await createUser(root, { name: 'ops', vhost: 'shop', tags: 'administrator' });
  const ops = adminOf(own, basic('ops', 'correct-horse'));
  await ops.put(['topic-permissions', 'shop', 'ops'], { exchange: 'amq.topic', write: '^a', read: '^b' });
  await ops.put(['user-limits', 'ops', 'max-channels'], { value: 9 });
  await ops.put(['vhost-limits', 'shop', 'max-queues'], { value: 8 });
  await ops.put(['policies', 'shop', 'p'], { pattern: '^q', definition: { 'max-length': 3 } });
  await ops.put(['operator-policies', 'shop', 'p'], { pattern: '^q', definition: { 'max-length': 2 } });
  await ops.put(['cluster-name'], { name: 'named' });
  await ops.put(['queues', 'shop', 'q'], { durable: true });
  await permit(ops, { name: 'root', vhost: '/' }, EVERYTHING);
  const doomed = await openChannel(accountOf(ops, 'root', '/', 'guest'));
  await doomed.assertQueue('doomed');
  await send(doomed, 'doomed', range(5), { persistent: true });
  await ops.delete(['vhosts', '/']);
  await ops.delete(['users', 'root']);
  const before = await ops.get(['definitions']);
  expect([before.users.length, before.vhosts.length]).toEqual([1, 1]);

  // First from the journal's changes, then from its snapshot.
  for (const end of [own.kill, own.stop]) {
    await end();
    await own.restart();
    expect(await ops.get(['definitions'])).toEqual(before);
    const connection = await connect(user);
    expect(connection.connection.serverProperties.cluster_name).toBe('named');
    const channel = await openChannel(connection);
    await send(channel, 'q', range(5));
    expect(textsOf(await drain(channel, 'q'))).toEqual(['3', '4']);
  }
});
