import { afterAll, describe, expect, test } from 'vitest';
import { startBroker } from '../support/broker.ts';
import {
  collect,
  connect,
  declareQueue,
  drain,
  expectClose,
  openChannel,
  range,
  readyCount,
  send,
  textsOf,
} from '../support/client.ts';
import { adminOf, createUser, createVhost, EVERYTHING, permit } from './fixture.ts';
import { CASES, furnish, refusalOf } from './permission-cases.ts';

const broker = await startBroker();
afterAll(() => broker.dispose());
const admin = adminOf(broker);
const guest = await createVhost(admin);
const { vhost } = guest;
await furnish(admin, vhost);

test.for(CASES)('$name', async (item) => {
  expect((await refusalOf(admin, vhost, item))?.slice(0, item.refusal?.length)).toBe(item.refusal);
});

test('a user with no permission in a vhost cannot open it, even an administrator', async () => {
  const user = await createUser(admin, { vhost, rights: null, tags: 'administrator' });
  await expect(connect(user)).rejects.toThrow('ConnectionClose');
  await permit(admin, user, {});
  await connect(user);
});

test('an expression that cannot be run is refused by name, and the permission stays as it was', async () => {
  const user = await createUser(admin, { vhost });
  await expect(permit(admin, user, { read: 'a(?!b)' })).rejects.toThrow(/400.*read permission.*look-ahead/);
  expect(await admin.get(['permissions', vhost, user.name])).toMatchObject(EVERYTHING);
});

test('publishes that each take long to check all arrive, in order', async () => {
  const user = await createUser(admin, { vhost });
  await admin.put(['topic-permissions', vhost, user.name], {
    exchange: 'amq.topic',
    write: 'a[ab]{200}c|z$',
    read: '',
  });
  const [owner, channel] = [await openChannel(guest), await openChannel(user)];
  const queue = await declareQueue(owner, { exclusive: true });
  await owner.bindQueue(queue, 'amq.topic', '#');
  const keyOf = (n) =>
    `${(BigInt(n + 2) ** 200n).toString(2).replaceAll('0', 'a').replaceAll('1', 'b').slice(0, 250)}z`;
  for (const n of range(40)) channel.publish('amq.topic', keyOf(n), Buffer.from(`${n}`));
  await channel.waitForConfirms();
  expect(textsOf(await drain(owner, queue))).toEqual(range(40).map(String));
});

describe('a change takes effect on open connections:', () => {
  test.for([
    ['write', (user) => permit(admin, user, { write: '^other$' })],
    [
      'a topic',
      ({ name }) => admin.put(['topic-permissions', vhost, name], { exchange: 'topics', write: '^x', read: '' }),
    ],
  ])('a publisher that loses %s is refused at its next message', async ([, restrict]) => {
    for (const write of ['.*', '^topics$']) {
      const user = await createUser(admin, { vhost, rights: { write } });
      const channel = await openChannel(user);
      const publish = () => channel.publish('topics', 'key', Buffer.from('body'));
      publish();
      await channel.waitForConfirms();
      await restrict(user);
      await expectClose(channel, 403, publish);
    }
  });

  test('a consumer that loses read is cancelled and can still settle, and its neighbour goes on', async () => {
    const user = await createUser(admin, { vhost });
    const [owner, channel] = [await openChannel(guest), await openChannel(user)];
    const [lost, kept] = [await declareQueue(owner), await declareQueue(owner)];
    const [losing, keeping] = [await collect(channel, lost, { noAck: false }), await collect(channel, kept)];
    await send(owner, lost, ['before']);
    const [held] = await losing.until(1);
    await permit(admin, user, { read: `^${kept}$` });
    await expect.poll(() => losing.isCancelled).toBe(true);
    await send(owner, lost, ['after']);
    await send(owner, kept, ['after']);
    await keeping.until(1);
    channel.ack(held);
    await channel.close();
    expect(textsOf(await drain(owner, lost))).toEqual(['after']);
  });

  test.for([
    ['is deleted', ({ name }) => ['users', name]],
    ['refused for user', ({ name }) => ['permissions', vhost, name]],
  ])("connections close on every worker, saying '%s', and what they held is requeued", async ([reason, pathOf]) => {
    const user = await createUser(admin, { vhost });
    const owner = await openChannel(guest);
    const queue = await declareQueue(owner);
    await send(owner, queue, range(4));
    const closes = [];
    for (const _ of range(4)) {
      const connection = await connect(user);
      connection.on('close', (error) => closes.push(error));
      await (await openChannel(connection)).get(queue);
    }
    await admin.delete(pathOf(user));
    await expect.poll(() => closes).toMatchObject(range(4).map(() => ({ code: 320 })));
    expect(closes[0].message).toContain(reason);
    expect(await readyCount(owner, queue)).toBe(4);
  });

  test("a new user does not inherit a deleted namesake's permissions", async () => {
    const { name } = await createUser(admin, { vhost });
    await admin.delete(['users', name]);
    await expect(connect(await createUser(admin, { name, vhost, rights: null }))).rejects.toThrow('ConnectionClose');
  });
});

describe('over all workers,', () => {
  const admitted = async (count, open) =>
    (await Promise.allSettled(range(count).map(open))).flatMap((outcome) => outcome.value ?? []);

  test.for(['vhost', 'user'])("a %s's connection limit counts those already open, and frees seats", async (kind) => {
    const user = await createUser(admin, { vhost: (await createVhost(admin)).vhost });
    const limit = [`${kind}-limits`, kind === 'user' ? user.name : user.vhost, 'max-connections'];
    const first = await connect(user);
    await admin.put(limit, { value: 4 });
    expect(await admitted(10, () => connect(user))).toHaveLength(3);
    await first.close();
    expect(await admitted(3, () => connect(user))).toHaveLength(1);
    await admin.delete(limit);
    await connect(user);
  });

  test("a user's channel limit counts the channels of all its connections", async () => {
    const user = await createUser(admin, { vhost });
    await admin.put(['user-limits', user.name, 'max-channels'], { value: 3 });
    const [first, second, third] = [await connect(user), await connect(user), await connect(user)];
    await (await openChannel(first)).close();
    for (const connection of [first, second, second]) await openChannel(connection);
    expect(await expectClose(second, 530, () => openChannel(second))).toContain('user limit of (3)');
    for (const connection of [first, third]) await openChannel(connection);
    await expectClose(third, 530, () => openChannel(third));
  });

  test("a vhost's queue limit is exact, and spares redeclares and direct reply-to", async () => {
    const limited = await createVhost(admin);
    await admin.put(['vhost-limits', limited.vhost, 'max-queues'], { value: 3 });
    const channel = await openChannel(limited);
    await collect(channel, 'amq.rabbitmq.reply-to');
    const queues = await admitted(8, async () => declareQueue(await openChannel(limited)));
    expect(queues).toHaveLength(3);
    await channel.assertQueue(queues[0]);
    await collect(await openChannel(limited), 'amq.rabbitmq.reply-to');
    expect(await expectClose(channel, 406, () => declareQueue(channel))).toContain('queue limit in vhost');
  });
});
