import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { exhaustMemory } from '../overload/alarms.ts';
import { startBroker } from '../support/broker.ts';
import { collect, connect, declareQueue, drain, openChannel, readyCount, send, textsOf } from '../support/client.ts';
import { commandFor, leveret } from './fixture.ts';

const broker = await startBroker();
const folder = mkdtempSync(join(tmpdir(), 'leveret-cli-'));
afterAll(async () => {
  await broker.dispose();
  rmSync(folder, { recursive: true });
});
const { run, ok, json } = commandFor(broker);

test('what is declared and bound routes a published body byte for byte, until it is unbound', async () => {
  await Promise.all([ok('queues declare a/b --arg x-max-length=5'), ok('exchanges declare events --type topic')]);
  await ok('bindings add events a/b order.#');
  const input = Buffer.from([0, 255, 10, 200]);
  await ok('publish -e events order.paid -H tries=3 -H who=ada --property content_type=x/y', { input });

  const channel = await openChannel(broker);
  await channel.assertQueue('a/b', { maxLength: 5 });
  expect(await drain(channel, 'a/b')).toMatchObject([
    { content: input, properties: { deliveryMode: 2, contentType: 'x/y', headers: { tries: 3, who: 'ada' } } },
  ]);
  expect(await ok('queues show a/b')).toMatch(/x-max-length=5[\s\S]*events +order\.#/);

  await ok('bindings delete events a/b order.#');
  expect(await run('publish -e events order.paid lost')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no queue took it'),
  });
});

test('a property that looks like a number is text, a long id keeps its digits, and a misspelt property is refused', async () => {
  await ok('queues declare exact');
  await ok(
    'publish exact x --property expiration=600000 --property message_id=1.10 --property priority=3 -H id=9007199254740993',
  );
  const shown = await ok('peek exact --json');
  expect(JSON.parse(shown).messages[0].properties).toMatchObject({
    expiration: '600000',
    message_id: '1.10',
    priority: 3,
  });
  expect(shown).toContain('"id": 9007199254740993');
  await ok('queues delete exact');
  expect(await run('publish exact x --property contentType=a')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('content_type'),
  });
});

test('a file in another encoding is refused rather than mangled, and a byte order mark is no part of a password', async () => {
  const input = Buffer.from(JSON.stringify({ queues: [{ vhost: '/', name: 'café' }] }), 'latin1');
  expect(await run('definitions import -', { input })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('not UTF-8'),
  });
  await ok('users add notepad management', { input: '\ufeffsecret\r\n' });
  await ok('status -u notepad', { env: { LEVERET_PASSWORD: 'secret' } });
});

test('what is missing is named in words, with the vhost in which it was looked for', async () => {
  const answers = await Promise.all(
    ['peek a%b', 'queues -p nope', 'permissions set nobody --all'].map((words) => run(words)),
  );
  expect(answers.map(({ code, stderr }) => `${code} ${stderr}`)).toEqual([
    "5 error: there is no queue 'a%b' in vhost '/'\n",
    "5 error: there is no vhost 'nope'\n",
    "5 error: there is no such user, or no permissions of 'nobody' in vhost '/'\n",
  ]);
});

test('listings sort by depth, peek takes nothing, and purge empties', async () => {
  const channel = await openChannel(broker);
  await Promise.all(['deep-a', 'deep-b'].map((name) => channel.assertQueue(name)));
  await send(channel, 'deep-b', ['one', 'two', 'three']);
  const [top, peeked, status] = await Promise.all([
    ok('queues --name deep- --sort ready --limit 1'),
    json('peek deep-b --offset 1 -n 1'),
    ok('status'),
  ]);
  expect(top).toMatch(/^VHOST +NAME +READY.*\n\/ +deep-b +3 .*\n$/);
  expect(peeked).toMatchObject({ total: 3, messages: [{ payload: 'two' }] });
  expect(status).toMatch(/messages +3 ready[\s\S]*workers +\d+%, \d+%/);

  expect((await run('queues delete deep-b --if-empty')).code).toBe(1);
  expect(await readyCount(channel, 'deep-b')).toBe(3);
  await ok('purge deep-b');
  expect(await readyCount(channel, 'deep-b')).toBe(0);
});

test("a policy dead-letters a stuck consumer's messages when it is closed, and redrive sends them back", async () => {
  const channel = await openChannel(broker);
  const [work, failed] = [await declareQueue(channel), await declareQueue(channel)];
  await ok(`policies set dl ^${work}$ delivery-limit=0 dead-letter-exchange= dead-letter-routing-key=${failed}`);
  await send(channel, work, ['a', 'b']);
  await (await collect(await openChannel(broker), work, { noAck: false, consumerTag: 'stuck' })).until(2);

  const [holder] = await json(`queues unacked ${work}`);
  expect(holder).toMatchObject({ consumer_tag: 'stuck', count: 2 });
  await ok(['connections', 'close', holder.channel_details.connection_name, '--reason', 'blockiert – ü']);
  await expect.poll(() => readyCount(channel, failed)).toBe(2);

  expect(await ok(`redrive ${failed} -n 1`)).toBe('1 message sent back\n');
  expect(textsOf(await drain(channel, work))).toEqual(['a']);
});

test('a user gets a password from standard input, keeps it when the tags change, and is not replaced', async () => {
  const password = 'pä ss:1';
  await Promise.all([ok('vhosts add shop'), ok('users add ada', { input: `${password}\n` })]);
  const [again] = await Promise.all([
    run('users add ada', { input: 'other' }),
    ok('permissions set ada -p shop --all --configure ^mine$'),
    ok('users tags ada management'),
    ok('vhosts limit shop max-queues 7'),
  ]);
  expect(again).toMatchObject({ code: 1, stderr: 'error: the user ada exists already\n' });

  // amqplib reads a URL's escapes as Latin-1.
  const channel = await openChannel({ url: `amqp://ada:p%E4%20ss%3A1@127.0.0.1:${broker.port}/shop` });
  await channel.assertQueue('mine');
  await expect(channel.assertQueue('theirs')).rejects.toThrow(/ACCESS.REFUSED/);

  const file = join(folder, 'password');
  writeFileSync(file, `${password}\n`);
  const [status, forbidden, users, vhosts] = await Promise.all([
    ok(`status -u ada --password-file ${file}`),
    run('users', { env: { LEVERET_USER: 'ada', LEVERET_PASSWORD: password } }),
    json('users'),
    ok('vhosts'),
  ]);
  expect(status).not.toContain('memory');
  expect(forbidden.code).toBe(4);
  expect(users).toContainEqual({ name: 'ada', tags: ['management'], limits: {}, has_password: true });
  expect(vhosts).toMatch(/shop .*max-queues=7/);
});

test('definitions move to another broker through a private file, and what cannot is named', async () => {
  const other = await startBroker({ workers: 1 });
  onTestFinished(() => other.dispose());
  const there = commandFor(other);
  await ok('users add mover', { input: 'secret' });
  await ok('permissions set mover --all');
  const file = join(folder, 'definitions.json');
  expect(await ok(`definitions export ${file}`)).toMatch(/not portable to RabbitMQ: .*user 'mover'.*scrypt/);
  expect(statSync(file).mode & 0o777).toBe(0o600);

  const stream = { name: 'log', vhost: '/', durable: true, arguments: { 'x-queue-type': 'stream' } };
  const input = JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), queues: [stream], bindings: [] });
  const refused = await there.run('definitions import -', { input });
  expect(refused.code).toBe(1);
  expect(refused.stdout).toMatch(/cannot be honoured: .*log[\s\S]*nothing was imported/);

  expect(await there.ok('definitions import - --partial', { input })).toMatch(/left out: .*log[\s\S]*users: \d/);
  await connect({ url: `amqp://mover:secret@127.0.0.1:${other.port}` });
});

test('names and bodies cannot drive the terminal, and JSON keeps them whole', async () => {
  const nasty = 'bell\x07\x1b[2J\x9b\u202ex';
  const channel = await openChannel(broker);
  await channel.assertQueue(nasty);
  await send(channel, nasty, [`${nasty}\r\r\n#2, forged`], { headers: { [nasty]: nasty } });
  const outputs = await Promise.all([ok('queues'), ok(['peek', nasty]), ok(['peek', nasty, '--json'])]);
  for (const output of outputs) {
    expect(output).toContain('bell\\u0007');
    expect(output.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
  expect(outputs[1]).not.toMatch(/^#2/m);
  expect(JSON.parse(outputs[2]).messages[0].routing_key).toBe(nasty);
});

test('each kind of failure has its exit code and one line that holds no password', async () => {
  const cases = [
    ['queues lst', 2, /unknown command 'lst'/],
    ['peek q -n many', 2, /whole number/],
    ['queues -u ada', 2, /LEVERET_PASSWORD/],
    ['queues --url amqp://ada:hunter2@127.0.0.1', 2, /must look like/],
    [`queues --url http://ada:hunter2@127.0.0.1:${broker.port}`, 3, /no answer from/],
    [`queues --url http://nobody:hunter2@127.0.0.1:${broker.httpPort}`, 4, /password is wrong/],
    ['purge missing', 5, /missing/],
    ['network', 5, /not part of a network/],
    ['queues delete ..', 1, /cannot be used in a URL/],
  ];
  const results = await Promise.all(cases.map(([words]) => run(words)));
  for (const [at, [words, code, reason]] of cases.entries()) {
    expect(results[at], words).toEqual({ code, stdout: '', stderr: expect.stringMatching(/^error: .*\n$/) });
    expect(results[at].stderr).toMatch(reason);
    expect(results[at].stderr).not.toContain('hunter2');
  }
});

test('health answers alike through the folder and through HTTP', async () => {
  const full = await startBroker({ config: '[memory]\nbudget = "128MiB"\narena = "16MiB"' });
  onTestFinished(() => full.dispose());
  await exhaustMemory(full);
  const ask = ({ dataDir, httpUrl }) =>
    Promise.all([leveret(`health --json --data-dir ${dataDir}`), leveret(`health --json --url ${httpUrl}`)]);
  for (const { code, stdout } of await ask(broker)) {
    expect([code, JSON.parse(stdout)]).toEqual([0, { healthy: true, problems: [] }]);
  }
  for (const { code, stdout } of await ask(full)) {
    expect([code, JSON.parse(stdout)]).toEqual([
      1,
      { healthy: false, problems: ['low on memory: publishers are blocked'] },
    ]);
  }
});

test("serve loads none of the other commands' code", async () => {
  const hook = 'export const load = (url, context, next) => (writeSync(1, url + "\\n"), next(url, context));';
  writeFileSync(join(folder, 'hook.mjs'), `import { writeSync } from 'node:fs';${hook}`);
  writeFileSync(join(folder, 'trace.mjs'), "(await import('node:module')).register('./hook.mjs', import.meta.url);");
  const env = { NODE_OPTIONS: `--import ${join(folder, 'trace.mjs')}` };
  // By content, as the build may merge and rename files.
  async function loadsClient(words) {
    const urls = (await leveret(words, { env })).stdout.match(/^file:.*/gm);
    return urls.some((url) => readFileSync(new URL(url), 'utf8').includes('ApiError'));
  }
  expect(await Promise.all([loadsClient('serve --workers 0'), loadsClient('--version')])).toEqual([false, true]);
});

test('a broker without replicas is its own leader', async () => {
  const { leader, ...rest } = await json('cluster');
  expect(rest).toMatchObject({ epoch: 0, in_sync: [leader], blocked: false, followers: [] });
});
