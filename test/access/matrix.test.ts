// Each HTTP route and each protocol, as each kind of user.
import { once } from 'node:events';
import amqp from 'amqplib';
import { afterAll, describe, expect, test } from 'vitest';
import { routes } from '../../src/http/api/index.ts';
import { startBroker } from '../support/broker.ts';
import { makeAuthority } from '../support/certificates.ts';
import { connect, openChannel } from '../support/client.ts';
import { connectRedis } from '../support/redis.ts';
import { behindProxy, LISTENERS, overWebSocket, v1 } from '../transport/fixture.ts';
import { accountOf, adminOf, basic, createUser, EVERYTHING, PASSWORD } from './fixture.ts';
import { KINDS, ROWS, setScene, surprisesFor } from './route-table.ts';

const authority = makeAuthority();
const broker = await startBroker({
  config: `${LISTENERS}${authority.issue('broker').toml}client_certificates = "optional"`,
});
afterAll(async () => {
  await broker.dispose();
  authority.dispose();
});
const admin = adminOf(broker);

describe('over HTTP,', () => {
  test('the table has every route', () => {
    expect(ROWS.map(({ route }) => route).sort()).toEqual(routes.map(({ method, path }) => `${method} ${path}`).sort());
  });

  test.for(Object.keys(KINDS))('a(n) %s gets through to the routes that the table says', async (kind) => {
    expect(await surprisesFor(await setScene(admin), kind)).toEqual([]);
  });

  test('no route is open without a login, with a wrong password or with a made-up token', async () => {
    const { isLetThrough } = await setScene(admin);
    const { name } = await createUser(admin, { tags: 'administrator' });
    const headers = [undefined, basic(name, 'wrong'), `Bearer ${Buffer.from(name).toString('base64url')}.made-up`];
    const open = await Promise.all(
      headers.flatMap((header) => ROWS.map(async ({ route }) => ((await isLetThrough(route, header)) ? route : []))),
    );
    expect(open.flat()).toEqual([]);
  });

  test("listings show a management user nothing of another's vhost or connections", async () => {
    const { vhost, user, join } = await setScene(admin);
    const listings = ['vhosts', 'queues', 'exchanges', 'bindings', 'connections', 'channels', 'policies', 'overview'];
    await admin.put(['policies', vhost, 'p'], { pattern: '', definition: { 'max-length': 1 } });
    const mentions = async (kind, word) => {
      const caller = adminOf(broker, await join(kind));
      const texts = await Promise.all(listings.map(async (path) => JSON.stringify(await caller.get([path]))));
      return listings.filter((_, index) => texts[index].includes(word));
    };
    expect(await mentions('administrator outsider', vhost)).toEqual(listings.slice(0, -1));
    expect(await mentions('monitoring outsider', vhost)).toEqual(['vhosts', 'connections', 'channels']);
    expect(await mentions('management outsider', vhost)).toEqual([]);
    expect(await mentions('management member', user)).toEqual([]);
  });

  test("a vhost's consumers are shown only to its members and to administrators, also when it is named", async () => {
    const { vhost, user, join } = await setScene(admin);
    await (await openChannel(accountOf(admin, user, vhost))).consume('thing', () => {});
    const kinds = ['management outsider', 'monitoring outsider', 'management visitor', 'administrator outsider'];
    const seen = kinds.map(async (kind) => (await adminOf(broker, await join(kind)).get(['consumers', vhost])).length);
    expect(await Promise.all(seen)).toEqual([0, 0, 1, 1]);
  });
});

/** What it can do of publishing to and subscribing through `amq.pubsub`, or `refused` if it cannot get in. */
async function tryAmqp(url, socketOptions = {}) {
  const connection = await connect({ url }, {}, socketOptions).catch((error) => {
    if (!/ACCESS_REFUSED|ConnectionClose/.test(error.message)) throw error;
  });
  if (connection === undefined) return 'refused';
  const actions = {
    publish: (channel) => [channel.publish('amq.pubsub', 'news', Buffer.from('x')), channel.waitForConfirms()][1],
    subscribe: async (channel) =>
      channel.bindQueue((await channel.assertQueue('', { exclusive: true })).queue, 'amq.pubsub', 'news'),
  };
  const able = [];
  for (const [name, act] of Object.entries(actions)) {
    const channel = await openChannel(connection);
    const failure = once(channel, 'error');
    await act(channel).then(
      () => able.push(name),
      async () => expect((await failure)[0].code).toBe(403),
    );
  }
  return able.join(' ');
}

async function tryRedis(port, { name, password }) {
  const client = await connectRedis(port);
  const answer = await client.call('AUTH', name, password);
  const able = [];
  if (answer !== 'OK') expect(answer.error).toMatch(/^(WRONGPASS|NOPERM)/);
  else {
    for (const [verb, ...words] of [
      ['publish', 'news', 'x'],
      ['subscribe', 'news'],
    ]) {
      const { error } = await client.call(verb, ...words);
      if (error === undefined) able.push(verb);
      else expect(error).toMatch(/^NOPERM/);
    }
  }
  await client.close();
  return answer === 'OK' ? able.join(' ') : 'refused';
}

const urlAt = (port, { name, password }, scheme = 'amqp') =>
  accountOf({ broker: { port } }, name, '/', password).url.replace('amqp', scheme);
const REMOTE = v1('192.0.2.7');

const WAYS = {
  AMQP: (user) => tryAmqp(urlAt(broker.port, user)),
  AMQPS: (user) => tryAmqp(urlAt(broker.amqpTlsPort, user, 'amqps'), { ca: authority.ca }),
  WebSocket: async (user) => tryAmqp(urlAt(await overWebSocket(`ws://127.0.0.1:${broker.websocketPort}`), user)),
  Redis: (user) => tryRedis(broker.redisPort, user),
  'remote AMQP': async (user) => tryAmqp(urlAt(await behindProxy(broker.port, REMOTE), user)),
  'remote Redis': async (user) => tryRedis(await behindProxy(broker.redisPort, REMOTE), user),
};

const PRIVATE_QUEUES = '^amq\\.gen-';
const allowTopics = (topics) => (user) =>
  admin.put(['topic-permissions', '/', user.name], { exchange: 'amq.pubsub', ...topics });

// biome-ignore format: a table
const USERS = [
  { kind: 'a user with every permission', able: 'publish subscribe' },
  { kind: 'a writer', rights: { write: '^amq\\.pubsub$' }, able: 'publish' },
  { kind: 'a reader', rights: { configure: PRIVATE_QUEUES, write: PRIVATE_QUEUES, read: '^amq\\.' }, able: 'subscribe' },
  { kind: 'a user with empty permissions', rights: {}, able: '' },
  { kind: 'a user who may only write the topic', after: allowTopics({ write: '^news$', read: '^sport$' }), able: 'publish' },
  { kind: 'a user who may only read the topic', after: allowTopics({ write: '^sport$', read: '^news$' }), able: 'subscribe' },
  { kind: 'an administrator without permissions', tags: 'administrator', rights: null, able: 'refused' },
  { kind: 'a user with the wrong password', password: 'wrong', able: 'refused' },
  { kind: 'a deleted user', after: ({ name }) => admin.delete(['users', name]), able: 'refused' },
];

const tryAll = async (ways, user) =>
  Object.fromEntries(await Promise.all(Object.entries(ways).map(async ([way, use]) => [way, await use(user)])));
const allOf = (ways, outcomeOf) => Object.fromEntries(Object.keys(ways).map((way) => [way, outcomeOf(way)]));

describe('over every protocol,', () => {
  const byCertificate = ({ name }) =>
    tryAmqp(`amqps://127.0.0.1:${broker.amqpTlsPort}`, {
      ...authority.issue(name),
      credentials: amqp.credentials.external(),
    });

  test.for(USERS)('$kind can: $able', async ({ rights = EVERYTHING, tags, password = PASSWORD, after, able }) => {
    const user = await createUser(admin, { rights, tags });
    await after?.(user);
    const ways = password === PASSWORD ? { ...WAYS, EXTERNAL: byCertificate } : WAYS;
    expect(await tryAll(ways, { name: user.name, password })).toEqual(allOf(ways, () => able));
  });

  test('guest gets in from this machine only', async () => {
    const expected = allOf(WAYS, (way) => (way.startsWith('remote') ? 'refused' : 'publish subscribe'));
    expect(await tryAll(WAYS, { name: 'guest', password: 'guest' })).toEqual(expected);
  });

  test('AMQP and Redis connections count against one limit', async () => {
    const user = await createUser(admin);
    await admin.put(['user-limits', user.name, 'max-connections'], { value: 1 });
    const client = await connectRedis(broker.redisPort);
    expect(await client.call('AUTH', user.name, PASSWORD)).toBe('OK');
    expect(await tryAmqp(user.url)).toBe('refused');
    await client.close();
    await expect.poll(() => tryAmqp(user.url)).toBe('publish subscribe');
  });
});
