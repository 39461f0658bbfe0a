import { expect, onTestFinished, test } from 'vitest';
import { adminOf, createUser, createVhost, PASSWORD, permit } from '../access/fixture.ts';
import { ownBroker, sharedBroker } from '../core/fixture.ts';
import {
  configureForTest,
  ioredis,
  payloadsOf,
  rawClient,
  received,
  subscriber,
  WITH_REDIS,
} from '../pubsub/fixture.ts';
import { makeAuthority } from '../support/certificates.ts';
import { openChannel, uniqueName } from '../support/client.ts';
import { scrape } from '../support/metrics.ts';
import { errorLike, pipeline } from './fixture.ts';

const broker = sharedBroker({ config: WITH_REDIS });
const admin = adminOf(broker);
const NOPERM = errorLike(/^NOPERM/);

async function logIn({ name }, protocol: 2 | 3 = 2) {
  const client = await rawClient(broker, protocol);
  expect(await client.call('AUTH', name, PASSWORD)).toBe('OK');
  return client;
}

const limitTopics = ({ name }, write: string, read: string) =>
  admin.put(['topic-permissions', '/', name], { exchange: 'amq.pubsub', write, read });

test('commands behind a slow login wait for it, and a failed one changes nothing', async () => {
  const name = uniqueName('user');
  await admin.put(['users', name], { password: PASSWORD, tags: '' });
  await permit(admin, { name, vhost: '/' }, { read: '.*' });
  const client = await rawClient(broker);
  const publish = ['PUBLISH', 'a', 'b'];
  client.write(pipeline(['AUTH', name, 'wrong'], publish, ['AUTH', name, PASSWORD], publish, ['CLIENT', 'INFO']));
  const info = expect.stringContaining(`user=${name} `);
  expect(await client.take(5)).toEqual([errorLike(/^WRONGPASS/), 0, 'OK', NOPERM, info]);
  expect(await (await ioredis(broker, { username: name, password: PASSWORD })).subscribe('a')).toBe(1);
  expect(await client.call('RESET')).toBe('RESET');
  expect(await client.call('CLIENT', 'INFO')).toContain('user=guest ');
});

test('a user needs access to /, and the rights to write and read amq.pubsub', async () => {
  const outsider = await createUser(admin, { rights: null });
  expect(await (await rawClient(broker)).call('AUTH', outsider.name, PASSWORD)).toEqual(NOPERM);
  const writer = await logIn(await createUser(admin, { rights: { write: '^amq\\.pubsub$', read: '^other$' } }));
  for (const command of ['SUBSCRIBE', 'PSUBSCRIBE', 'SSUBSCRIBE'])
    expect(await writer.call(command, 'rights')).toEqual(NOPERM);
  const reader = await logIn(await createUser(admin, { rights: { read: '^amq\\.pubsub$' } }));
  for (const command of ['PUBLISH', 'SPUBLISH']) expect(await reader.call(command, 'rights', 'x')).toEqual(NOPERM);
  await reader.call('SUBSCRIBE', 'rights');
  expect(await writer.call('PUBLISH', 'rights', 'x')).toBe(1);
});

test('topic permissions decide channel by channel, and a pattern brings nothing that they forbid', async () => {
  const user = await createUser(admin);
  await limitTopics(user, '^{username}\\.', '^news\\.[^.]+$');
  const [client, guest] = [await logIn(user, 3), await rawClient(broker)];
  const own = `${user.name}.a`;
  client.write(pipeline(...[own, 'news.a', own, own.padEnd(256, 'a')].map((name) => ['PUBLISH', name, 'x'])));
  expect(await client.take(4)).toEqual([0, NOPERM, 0, NOPERM]);
  expect(await client.call('SUBSCRIBE', 'news.a', 'secret')).toEqual(NOPERM);
  expect(await client.call('PSUBSCRIBE', '*')).toEqual(NOPERM);
  expect(await client.call('PSUBSCRIBE', 'news.*')).toEqual(['psubscribe', 'news.*', 1]);
  guest.write(pipeline(['PUBLISH', 'news.a.secret', 'hidden'], ['PUBLISH', 'news.a', 'shown']));
  expect(await guest.take(2)).toEqual([0, 1]);
  expect(await received(client)).toEqual(['shown']);

  await (await subscriber(broker, 'secret')).call('SUBSCRIBE', 'news.b');
  expect(await client.call('PUBSUB', 'CHANNELS')).toEqual(['news.b']);
  expect(await client.call('PUBSUB', 'NUMSUB', 'secret')).toEqual(NOPERM);
});

test('a change applies to the next command and message, and to a transaction that is already queued', async () => {
  const user = await createUser(admin);
  const [publisher, queued, named, patterned] = await Promise.all([1, 2, 3, 4].map(() => logIn(user)));
  await named.call('SUBSCRIBE', 'live.b');
  await patterned.call('PSUBSCRIBE', 'live.*');
  queued.write(pipeline(['MULTI'], ['PUBLISH', 'live.a', 'kept'], ['PUBLISH', 'live.b', 'refused']));
  await queued.take(3);
  expect(await publisher.call('PUBLISH', 'live.b', 'before')).toBe(2);

  await limitTopics(user, '^live\\.a$', '^live\\.[a*]$');
  expect(await (await rawClient(broker)).call('PUBLISH', 'live.b', 'after')).toBe(0);
  expect(await publisher.call('PUBLISH', 'live.b', 'refused')).toEqual(NOPERM);
  expect(await queued.call('EXEC')).toEqual([1, NOPERM]);
  expect(payloadsOf(await named.rest())).toEqual(['before']);
  expect(await received(patterned)).toEqual(['before', 'kept']);
});

test('clients are closed when their user is deleted or loses the vhost', async () => {
  const [deleted, barred] = [await createUser(admin), await createUser(admin)];
  const [first, second, guest] = [await logIn(deleted), await logIn(barred), await rawClient(broker)];
  await admin.delete(['users', deleted.name]);
  await admin.delete(['permissions', '/', barred.name]);
  await Promise.all([first.closed, second.closed]);
  expect(await guest.call('PING')).toBe('PONG');
});

test('keyspace notifications name only queues of / that the user may read', async () => {
  await configureForTest(broker, 'notify-keyspace-events', 'KEn');
  const client = await logIn(await createUser(admin, { rights: { read: '^(amq\\.pubsub|open.*)$' } }));
  await client.call('PSUBSCRIBE', '__key*');
  const guest = await subscriber(broker, '__keyevent@0__:new');
  await (await openChannel(await createVhost(admin))).assertQueue('open elsewhere');
  const channel = await openChannel(broker);
  for (const name of ['closed', 'open']) await channel.assertQueue(name, { exclusive: true });
  expect(payloadsOf(await guest.take(2))).toEqual(['closed', 'open']);
  expect((await client.take(2)).map((message) => message.slice(2))).toEqual([
    ['__keyspace@0__:open', 'new'],
    ['__keyevent@0__:new', 'open'],
  ]);
});

test.for([
  ['', false, false],
  ['monitoring', true, false],
  ['administrator', true, true],
])('the tag "%s" decides whose clients are listed, and who may kill and configure', async ([tags, sees, rules]) => {
  const victim = await rawClient(broker);
  const id = await victim.call('CLIENT', 'ID');
  const user = await createUser(admin, { tags });
  const client = await logIn(user);
  const list = await client.call('CLIENT', 'LIST');
  expect([list.includes(`user=${user.name} `), list.includes(`id=${id} `)]).toEqual([true, sees]);
  expect(await client.call('CLIENT', 'KILL', 'ID', id)).toEqual(rules ? 1 : NOPERM);
  expect(await client.call('CONFIG', 'SET', 'slow-subscriber-pause', 0)).toEqual(rules ? 'OK' : NOPERM);
  expect(await client.call('CONFIG', 'GET', 'databases')).toEqual(['databases', '16']);
});

test("Redis clients count against their user's limit of connections", async () => {
  const user = await createUser(admin);
  await admin.put(['user-limits', user.name, 'max-connections'], { value: 1 });
  const first = await logIn(user);
  const attempt = async () => (await rawClient(broker)).call('AUTH', user.name, PASSWORD);
  expect(await attempt()).toEqual(errorLike(/connection limit \(1\) is reached/));
  await first.close();
  await expect.poll(attempt).toBe('OK');
});

test('all clients share one limit on subscriptions, and management sees them and their traffic', async () => {
  const own = await ownBroker({ config: `${WITH_REDIS}[redis]\nmax_subscriptions = 3` });
  const ownAdmin = adminOf(own);
  const [first, second] = [await subscriber(own, 'a'), await subscriber(own, 'a', 'SUBSCRIBE', 3)];
  expect(await second.call('PSUBSCRIBE', 'a*', 'b*')).toEqual(errorLike(/^OOM .* at most 3 subscriptions/));
  expect(await second.call('PSUBSCRIBE', 'a*')).toEqual(['psubscribe', 'a*', 2]);
  await (await ioredis(own, { connectionName: 'sender' })).publish('a', 'x');
  await second.take(2);

  expect(await ownAdmin.get(['pubsub', 'channels'])).toEqual([
    { name: 'a', kind: 'channel', subscribers: 2 },
    { name: 'a*', kind: 'pattern', subscribers: 1 },
  ]);
  expect(await scrape(own)).toMatchObject({
    leveret_redis_connections: 3,
    leveret_pubsub_subscriptions: 3,
    leveret_pubsub_published_total: 1,
    leveret_pubsub_delivered_total: 3,
  });
  const connections = await ownAdmin.get(['connections']);
  expect(connections.map(({ client_properties }) => client_properties.connection_name)).toContain('sender');
  const listed = connections.find(({ peer_port }) => peer_port === first.socket.localPort);
  expect(listed).toMatchObject({ protocol: 'RESP2', user: 'guest', vhost: '/' });
  await ownAdmin.delete(['connections', listed.name]);
  await first.rest();
  expect(await second.call('SUBSCRIBE', 'b')).toEqual(['subscribe', 'b', 3]);

  await ownAdmin.delete(['vhosts', '/']);
  await second.closed;
  expect(await (await rawClient(own)).call('PUBLISH', 'a', 'x')).toEqual(errorLike(/^NOAUTH/));
});

test("over TLS, a client is its certificate's user, and is told the TLS port", async () => {
  const authority = makeAuthority();
  onTestFinished(() => authority.dispose());
  const config = `${WITH_REDIS}redis_tls_port = 0\n${authority.issue('localhost').toml}\nclient_certificates = "optional"`;
  const own = await ownBroker({ config });
  const { name } = await createUser(adminOf(own));
  const { cert, key, ca } = authority.issue(name);
  const client = await ioredis({ redisPort: own.redisTlsPort }, { tls: { cert, key, ca, servername: 'localhost' } });
  expect(await client.call('CLIENT', 'INFO')).toContain(`user=${name} `);
  expect((await client.cluster('SLOTS'))[0][2][1]).toBe(own.redisTlsPort);
});
