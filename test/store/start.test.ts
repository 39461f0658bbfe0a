import { existsSync, mkdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder } from '../node/scratch.ts';
import { collect, expectClose, openChannel } from '../support/client.ts';
import { check, health, labelOf, labels, repair, serve, store, takeAll, takeLabels } from './commands.ts';
import { contentsOf, filesOf, flip, labelsIn } from './files.ts';
import { useSample } from './sample.ts';

const sample = useSample();

test('a torn tail is cut and logged, and check calls it harmless', async () => {
  const { dataDir, stored } = sample('killed');
  const { path, start, bodyAt } = stored.findLast(({ queue }) => queue === 'a');
  truncateSync(path, bodyAt + 10);
  const { code, output } = await check(dataDir);
  expect(output).toContain(`harmless: ${path} ends at offset ${start}`);
  expect(code).toBe(0);

  const broker = await serve({ dataDir });
  expect(broker.logs).toContainEqual(expect.objectContaining({ level: 'warn', path, offset: start }));
  await store(await openChannel(broker), 'a', ['next']);
  await broker.kill();
  await broker.restart();
  expect(await takeLabels(broker, 'a')).toEqual([...labelsIn(stored, 'a').slice(0, -1), 'next']);
});

test('damage found at start stops the start, naming file and offset', async () => {
  const { dataDir, stored } = sample('killed');
  const { path, start } = stored.find(({ label }) => label === 'a10.0');
  flip(path, start + 45);
  await expect(serve({ dataDir })).rejects.toThrow(`error: ${path} is damaged at offset ${start}`);
});

test('damage found later stops only the queues concerned, and fails the health check', async () => {
  const { dataDir, stored } = sample('stopped');
  const { path, start, bodyAt } = stored.find(({ label }) => label === 'a10.0');
  flip(path, bodyAt);
  // It starts. Work in the background may then read the damage before any consumer does.
  const broker = await serve({ dataDir });

  const channel = await openChannel(broker);
  const inbox = await collect(channel, 'a', { noAck: false });
  await expect.poll(() => inbox.isCancelled).toBe(true);
  const received = inbox.messages.map(({ content }) => labelOf(content));
  expect(received).toEqual(labelsIn(stored, 'a').slice(0, received.length));
  expect(received).not.toContain('a10.0');
  const where = `${path} is damaged at offset ${start}`;
  expect(await health(dataDir)).toEqual({ code: 1, output: expect.stringContaining(where) });
  expect(broker.logs).toContainEqual(expect.objectContaining({ queue: 'a', damage: expect.stringContaining(where) }));
  expect(await expectClose(channel, 406, () => channel.get('a'))).toContain('is stopped');
  for (const queue of ['b', 'late']) expect(await takeLabels(broker, queue)).toEqual(labelsIn(stored, queue));
});

test('a newer format is refused by the broker, by check and by repair, and is left as it is', async () => {
  const { dataDir } = sample('stopped');
  writeFileSync(join(dataDir, 'format'), '2\n');
  const before = contentsOf(dataDir);
  await expect(serve({ dataDir })).rejects.toThrow('has storage format 2, from a newer Leveret');
  for (const command of [check, repair]) {
    expect(await command(dataDir)).toEqual({ code: 2, output: expect.stringContaining('from a newer Leveret') });
  }
  expect(contentsOf(dataDir)).toEqual(before);
});

test.for(['format', 'catalog', 'partition-1'])(
  'a folder that lacks its %s is refused, and left as it is',
  async (name) => {
    const { dataDir } = sample('stopped');
    rmSync(join(dataDir, name), { recursive: true });
    const before = contentsOf(dataDir);
    await expect(serve({ dataDir })).rejects.toThrow(`error: ${join(dataDir, name)} is missing`);
    expect(contentsOf(dataDir)).toEqual(before);
    expect(existsSync(join(dataDir, name))).toBe(false);
  },
);

test('a partition whose files have all gone is refused', async () => {
  const { dataDir } = sample('stopped');
  for (const path of filesOf(join(dataDir, 'partition-0'))) rmSync(path);
  await expect(serve({ dataDir })).rejects.toThrow(`the files of ${join(dataDir, 'partition-0')} are missing`);
});

test('a catalog that has lost its last queue is refused, also at the second try', async () => {
  const { dataDir } = sample('killed');
  const path = join(dataDir, 'catalog');
  truncateSync(path, readFileSync(path).lastIndexOf('late'));
  await expect(serve({ dataDir })).rejects.toThrow('its catalog ends before queue');
  await expect(serve({ dataDir })).rejects.toThrow('its catalog ends before queue');
});

test.for(['cut', 'deleted'])('after a clean stop, a last segment that is %s is refused', async (how) => {
  const { dataDir } = sample('stopped');
  const path = filesOf(join(dataDir, 'partition-0'), /segment$/).at(-1);
  if (how === 'cut') truncateSync(path, 10);
  else rmSync(path);
  await expect(serve({ dataDir })).rejects.toThrow(`error: ${dirname(path)}`);
  expect((await check(dataDir)).code).toBe(1);
});

test('what a crash leaves of the very first start still starts', async () => {
  const dataDir = scratchFolder();
  writeFileSync(join(dataDir, 'format'), '1\n');
  writeFileSync(join(dataDir, 'catalog.draft'), 'half');
  mkdirSync(join(dataDir, 'partition-0'));
  const broker = await serve({ dataDir });
  await broker.kill();
  // The next step on: the catalog counts the partitions, and they have no segment yet.
  for (const path of filesOf(dataDir, /segment$/)) rmSync(path);
  expect((await check(dataDir)).code).toBe(0);
  await broker.restart();
});

test('what a crash leaves while the partitions grow in number still starts', async () => {
  const { dataDir, stored } = sample('stopped');
  mkdirSync(join(dataDir, 'partition-2'));
  const broker = await serve({ dataDir, workers: 4 });
  await broker.kill();
  for (const path of filesOf(join(dataDir, 'partition-3'))) rmSync(path);
  await broker.restart({ workers: 1 });
  expect(await takeLabels(broker, 'b')).toEqual(labelsIn(stored, 'b'));
});

test('a clean stop marks just the delivered messages as redelivered, and a crash all that may have been', async () => {
  const broker = await serve();
  const flags = async () => (await takeAll(await openChannel(broker), 'q', false)).map((m) => m.fields.redelivered);
  const channel = await openChannel(broker);
  await channel.assertQueue('q');
  await store(channel, 'q', labels('m', 4));
  await channel.get('q');
  await channel.get('q');
  await broker.restart();
  expect(await flags()).toEqual([true, true, false, false]);

  await broker.kill();
  await broker.restart();
  await store(await openChannel(broker), 'q', ['new']);
  await broker.restart();
  expect(await flags()).toEqual([true, true, true, true, false]);
});

test('health says "not running" of a killed broker and of no folder, and creates nothing', async () => {
  const broker = await serve();
  await broker.kill();
  const absent = join(scratchFolder(), 'absent');
  for (const folder of [broker.dataDir, absent]) {
    expect(await health(folder)).toEqual({ code: 1, output: expect.stringMatching(/^not running/) });
  }
  expect(existsSync(absent)).toBe(false);
});
