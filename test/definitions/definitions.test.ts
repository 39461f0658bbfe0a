import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { DECOY } from '../../src/auth/passwords.ts';
import { BatchReader, ONLY_BATCH } from '../../src/storage/batch.ts';
import { localDisk, reading } from '../../src/storage/disk.ts';
import { apiOf, basic } from '../http/fixture.ts';
import { startBroker, type TestBroker } from '../support/broker.ts';
import { collect, connect, openChannel, range, textsOf, uniqueName } from '../support/client.ts';
import { exported, load, SAMPLE_FILE, sample } from './fixture.ts';

let broker: TestBroker;
beforeAll(async () => {
  broker = await startBroker();
});
afterAll(() => broker.dispose());

/** The path of a new, empty vhost. */
async function newVhost() {
  const vhost = uniqueName('vhost');
  const permissions = [{ vhost, user: 'guest', configure: '.*', write: '.*', read: '.*' }];
  await load(broker, { vhosts: [{ name: vhost }], permissions });
  return `/${vhost}`;
}

const namesOf = (entries) => entries.map(({ name }) => name);
const linesOf = (findings) => findings.map(({ what, why }) => `${what}: ${why}`);
const like = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

const SAMPLE_PROBLEMS = like(
  /^shovel parameter 'drain' in vhost 'shop': Leveret runs no shovels/,
  /^federation-upstream parameter 'east' in vhost 'shop': Leveret has no federation/,
  /^policy 'mirror' in vhost 'shop': 'ha-mode' is not a policy key/,
  /^queue 'audit' in vhost 'shop': .*no streams/,
  /^binding of exchange 'orders' to queue 'audit' in vhost 'shop': no queue 'audit'/,
);

test('a file with anything that cannot be honoured changes nothing, and all of that is named', async () => {
  const before = await exported(broker);
  const { status, body } = await load(broker, sample());
  expect(status).toBe(400);
  expect(linesOf(body.problems)).toEqual(expect.arrayContaining(SAMPLE_PROBLEMS));
  expect(body.problems).toHaveLength(SAMPLE_PROBLEMS.length);
  expect(body.reason).toMatch(/'drain'.*partial/);
  expect(JSON.stringify(body)).not.toContain('hunter2');
  const dryRun = await load(broker, sample(), '?partial=true&dry_run=true');
  expect(dryRun.body).toMatchObject({ imported: false, changed: { vhosts: 1, queues: 3 }, problems: body.problems });
  expect(await exported(broker)).toEqual(before);
});

test("a partial import loads the rest: RabbitMQ's user logs in, and its messages are routed", async () => {
  const { body } = await load(broker, sample(), '?partial=true');
  expect(body.imported).toBe(true);
  expect(linesOf(body.notes)).toEqual(expect.arrayContaining(like(/^queue 'payments' .*no replicas/)));
  const channel = await openChannel({ url: `amqp://app:secret@127.0.0.1:${broker.port}/shop` });
  const inbox = await collect(channel, 'billing');
  channel.publish('orders', 'order.paid', Buffer.from('by key'));
  channel.publish('amq.headers', '', Buffer.from('by headers'), { headers: { region: 'eu', tier: 2 } });
  expect(textsOf(await inbox.until(2))).toEqual(['by key', 'by headers']);
  expect((await load(broker, sample(), '?partial=true')).body.changed).toEqual({});
});

test('an export loads into a new broker at its start, which then exports the same', async () => {
  await load(broker, sample(), '?partial=true');
  await load(broker, { users: [{ name: 'typed', password: 'in the clear', tags: 'management, monitoring' }] });
  const file = await exported(broker);
  expect(JSON.stringify(file)).not.toContain('in the clear');
  const path = join(broker.configFile, '../exported.json');
  writeFileSync(path, JSON.stringify(file));
  const second = await startBroker({ config: `definitions = "${path}"`, workers: 1 });
  onTestFinished(second.dispose);
  expect(await exported(second)).toEqual(file);
  expect((await apiOf(second, 'typed:in the clear').get('whoami')).tags).toEqual(['management', 'monitoring']);
});

test('a start logs what it leaves out, and is refused by a file that is malformed', async () => {
  const second = await startBroker({ config: `definitions = "${SAMPLE_FILE}"`, workers: 1 });
  onTestFinished(second.dispose);
  const leftOut = second.logs.filter(({ msg }) => msg === 'definitions: left out');
  expect(linesOf(leftOut)).toEqual(expect.arrayContaining(SAMPLE_PROBLEMS));
  const path = join(second.configFile, '../wide.json');
  writeFileSync(path, '\ufeff{}', 'utf16le');
  await expect(second.restart({ config: `definitions = "${path}"` })).rejects.toThrow(/wide.json: .*not UTF-8/);
});

test('what exists with other properties is a conflict, and stays as it is', async () => {
  const vhost = await newVhost();
  const file = { queues: [{ name: 'q', arguments: { 'x-max-length': 1 } }], exchanges: [{ name: 'e', type: 'topic' }] };
  expect((await load(broker, file, vhost)).status).toBe(204);
  const before = await exported(broker, vhost);
  const channel = await openChannel(await connect({ url: broker.url + vhost }));
  await channel.assertQueue('private', { exclusive: true });
  await channel.bindQueue('private', 'e', '#');
  const others = { queues: [{ name: 'q' }, { name: 'private' }], exchanges: [{ name: 'e', type: 'direct' }] };
  expect(linesOf((await load(broker, others, `${vhost}?partial=true`)).body.problems)).toEqual(
    like(/^exchange 'e' .*inequivalent arg 'type'/, /^queue 'q' .*inequivalent arg 'x-max-length'/, /exclusive/),
  );
  expect(await exported(broker, vhost)).toEqual(before);
});

test('a policy that loses all its keys still keeps its queues from a policy of lower priority', async () => {
  const vhost = await newVhost();
  const policies = [
    { name: 'mirror', pattern: '^kept', priority: 9, definition: { 'ha-mode': 'all' } },
    { name: 'expire', pattern: '', definition: { 'message-ttl': 1 } },
  ];
  await load(broker, { policies, queues: [{ name: 'kept' }] }, `${vhost}?partial=true`);
  expect((await apiOf(broker).call('GET', `queues${vhost}/kept`)).body.policy).toBe('mirror');
});

test("one vhost's export moves to another, and a queue keeps its type whatever the default there", async () => {
  const [from, to] = [await newVhost(), await newVhost()];
  await load(broker, { queues: [{ name: 'older' }] }, from);
  await load(broker, { metadata: { default_queue_type: 'quorum' }, limits: { 'max-queues': 5 } }, from);
  await load(broker, { queues: [{ name: 'newer' }] }, from);
  const { body: file, headers } = await apiOf(broker).call('GET', `definitions${from}?download=a%0d%0ab.json`);
  expect(headers['content-disposition']).toBe('attachment; filename=a__b.json');
  const form = new FormData();
  form.set('file', new Blob(['\ufeff', JSON.stringify(file)]));
  await fetch(`${broker.httpUrl}/api/definitions${to}`, {
    method: 'POST',
    headers: { authorization: basic('guest:guest') },
    body: form,
  });
  expect(await exported(broker, to)).toEqual({ ...file, original_vhost_name: to.slice(1) });
  expect(file.queues.map((queue) => queue.arguments['x-queue-type'])).toEqual(['classic', 'quorum']);
  expect((await load(broker, file)).body.reason).toMatch(/must be imported into a vhost/);
  expect((await load(broker, file, '/no-such-vhost')).status).toBe(404);
});

const topicPermission = { user: 'guest', vhost: '/', exchange: 'amq.topic', write: '(?<!a)b', read: '' };

test.each([
  ['{"users": [\n{"password":\nhunter2}]}', /^the file: it is not valid JSON at line 3: Unexpected token 'h'$/],
  [[], /must be a JSON object/],
  [{ queues: {} }, /^"queues": it must be a list/],
  [{ queues: [{ vhost: '/', name: 'q', durable: 'yes' }] }, /^queues\[0\] \('q'\): durable: expected true or false/],
  [{ exchanges: [{ vhost: '/', name: 'e' }] }, /^exchanges\[0\] \('e'\): type: missing/],
  [{ topic_permissions: [topicPermission] }, /^topic permissions of user 'guest'.*not a supported regular/],
])('even a partial import refuses %j', async (file, reason) => {
  const { status, body } = await load(broker, file, '?partial=true');
  expect([status, body.reason]).toEqual([400, expect.stringMatching(reason)]);
});

test.each([
  [{ queue: [] }, /^"queue": a definitions file has no such list/],
  [{ queues: [{ vhost: '/', name: 'q', autoDelete: true }] }, /'autoDelete' is not a field/],
  [{ queues: [{ vhost: '', name: 'q' }] }, /vhost '' not found/],
  [{ exchanges: [{ vhost: '/', name: 'amq.rabbitmq.trace', type: 'topic' }] }, /reserved/],
  [{ exchanges: [{ vhost: '/', name: 'e', type: 'x-random' }] }, /unknown exchange type 'x-random'/],
  [{ users: [{ name: 'u', password_hash: 'abcd' }] }, /^user 'u'.*password hash/],
  [{ global_parameters: [{ name: 'mqtt_default_vhosts', value: {} }] }, /^global parameter 'mqtt_default_vhosts'/],
])('%j is named', async (file, reason) => {
  expect((await load(broker, file)).body.reason).toMatch(reason);
});

test('20,000 queues and bindings are one write to the catalog, and survive a kill', async () => {
  const big = await startBroker();
  onTestFinished(big.dispose);
  const queues = range(10_000).map((n) => ({ name: `q${n}` }));
  const ends = { source: 'amq.topic', destination_type: 'queue' };
  const bindings = queues.map(({ name }) => ({ ...ends, destination: name, routing_key: `${name}.#` }));
  const path = join(big.dataDir, 'catalog');
  const start = statSync(path).size;
  expect((await load(big, { queues, bindings }, '/%2F?report=true')).body.changed).toEqual({
    queues: 10_000,
    bindings: 10_000,
  });
  await big.kill();
  const batch = reading(localDisk, path, (file) => new BatchReader(file, ONLY_BATCH.salt).read(start, false));
  expect(batch.end).toBe(statSync(path).size);
  await big.restart();
  const file = await exported(big, '/%2F');
  expect([namesOf(file.queues), file.bindings.length]).toEqual([namesOf(queues), 10_000]);
});

test('an export names every user whose password RabbitMQ could not check, and no other', async () => {
  const names = ['a', 'b', 'c', 'd', 'e'].map((letter) => `slow-${letter}`);
  const slow = { password_hash: DECOY.hash, hashing_algorithm: DECOY.algorithm };
  await load(broker, { users: names.map((name) => ({ name, ...slow })) });
  for (const query of ['', '?for=rabbitmq']) {
    const named = (await exported(broker, query)).not_portable.map(({ what }) => what);
    expect(named).toEqual(expect.arrayContaining(names.map((name) => `user '${name}'`)));
    expect(named).not.toContain("user 'guest'");
  }
});
