import { execFileSync } from 'node:child_process';
import { mkdtempSync, renameSync, rmdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { KiB, MiB } from '../../../src/config/units.ts';
import { commandFor } from '../../cli/fixture.ts';
import { apiOf } from '../../http/fixture.ts';
import { declareOn, PERSISTENT, workOn } from '../../network/clients.ts';
import { health } from '../../store/commands.ts';
import { startBroker } from '../../support/broker.ts';
import { makeAuthority } from '../../support/certificates.ts';
import { connect, openChannel, range, send } from '../../support/client.ts';
import { startEtcd } from '../../support/etcd.ts';
import { offer, QUEUE, store, stored } from './clients.ts';
import { NAMES, ownCluster, statusOf } from './fixture.ts';

const etcd = await startEtcd();
afterAll(() => etcd.dispose());

test('any node serves clients under their own addresses, and all report the same cluster', async () => {
  const { nodes, leader, followers } = await ownCluster(etcd);
  for (const [number, node] of nodes.entries()) await store(node, [number]);
  expect(await stored(followers[0])).toEqual(range(3));

  await connect(followers[1], {}, { localAddress: '127.0.0.7' });
  expect((await apiOf(followers[0]).get('connections')).map(({ peer_host }) => peer_host)).toContain('127.0.0.7');

  const lags = followers.map(({ name }) =>
    expect.objectContaining({ name, state: 'in_sync', lag_bytes: expect.any(Number) }),
  );
  for (const node of nodes) {
    expect(await statusOf(node)).toMatchObject({
      leader: leader.name,
      in_sync: expect.arrayContaining(NAMES),
      followers: expect.arrayContaining(lags),
    });
    expect(await (await fetch(`http://127.0.0.1:${node.metricsPort}/metrics`)).text()).toMatch(/^leveret_cluster_/m);
  }
  expect(await commandFor(followers[0]).ok('cluster status')).toContain(leader.name);
});

test('a confirm or a durable declare waits for a stalled follower until etcd has it out of the set', async () => {
  const cluster = await ownCluster(etcd, { keys: { lease: '30s', max_lag: 500 } });
  const { leader, followers } = cluster;
  const [publisher, declarer] = [await declareOn(leader, QUEUE), await openChannel(leader)];
  leader.toEtcd.cut();
  cluster.pause(followers[0]);
  const confirmed = offer(publisher, [0]);
  const declared = [];
  declarer.assertQueue('another').then((answer) => declared.push(answer.queue));
  await sleep(1500);
  expect([confirmed, declared]).toEqual([[], []]);

  cluster.heal();
  await expect.poll(() => [confirmed, declared]).toEqual([[0], ['another']]);
  expect((await statusOf(leader)).in_sync).not.toContain(followers[0].name);
  cluster.resume(followers[0]);
  await cluster.inSync();
});

test('below min_in_sync publishers are blocked and the health check fails, but consumers go on', async () => {
  const cluster = await ownCluster(etcd);
  const { leader, followers } = cluster;
  const connection = await connect(leader);
  const notices = [];
  for (const event of ['blocked', 'unblocked']) connection.on(event, () => notices.push(event));
  const channel = await declareOn(connection, QUEUE);
  await followers[0].kill();
  await send(channel, QUEUE, [0], PERSISTENT);
  await followers[1].kill();
  await expect.poll(async () => (await statusOf(leader))?.blocked).toBe(true);
  const confirmed = offer(channel, [1]);
  await expect.poll(() => notices).toEqual(['blocked']);
  expect(await apiOf(leader).status('GET', 'health/checks/alarms')).toBe(503);
  const worker = await workOn(leader, QUEUE);
  worker.channel.ack((await worker.until(1))[0]);
  await worker.channel.close();
  expect(confirmed).toEqual([]);

  await followers[0].restart();
  await expect.poll(() => [confirmed, notices]).toEqual([[1], ['blocked', 'unblocked']]);
  expect(await stored(followers[0])).toEqual([1]);

  await followers[0].kill();
  expect(await leader.stop()).toBe(0);
});

test('a follower whose disk is full says so, and rejoins once its own old files are all that is in the way', async () => {
  const volume = mkdtempSync(join(tmpdir(), 'leveret-volume-'));
  onTestFinished(() => rmdirSync(volume));
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=8m', 'tmpfs', volume]);
  onTestFinished(() => void execFileSync('umount', ['--lazy', volume]));
  const cluster = await ownCluster(etcd, { names: NAMES.slice(0, 1), keys: { min_in_sync: 1 } });
  const small = await cluster.add(NAMES[1], { dataDir: join(volume, 'data') });
  await cluster.inSync();
  const filler = join(volume, 'filler');
  expect(() => writeFileSync(filler, Buffer.alloc(8 * MiB))).toThrow(/ENOSPC/);
  await store(cluster.leader, [Buffer.alloc(100 * KiB)]);
  await cluster.inSync([cluster.leader]);
  expect(await health(small.dataDir)).toEqual({ code: 1, output: expect.stringContaining('the disk is full') });
  expect(cluster.leader.logs).toContainEqual(expect.objectContaining({ reason: 'the peer said: its disk is full' }));
  renameSync(filler, join(small.dataDir, 'partition-0', 'stale'));
  await cluster.inSync();
});

test('a node that is replaced under its name at another address is found there', async () => {
  const cluster = await ownCluster(etcd, { names: NAMES.slice(0, 2) });
  const [old] = cluster.followers;
  old.inbound.close();
  await expect.poll(() => JSON.stringify(cluster.leader.logs)).toContain('nothing listens on that port');
  await old.stop();
  await cluster.inSync([cluster.leader, await cluster.add(old.name)]);
});

test('a new follower copies the data under traffic and compaction, and can then lead with all of it', async () => {
  const options = {
    names: NAMES.slice(0, 1),
    keys: { min_in_sync: 1 },
    config: 'storage.segment = "1MiB"',
    workers: 2,
  };
  const cluster = await ownCluster(etcd, options);
  const channel = await declareOn(cluster.leader, QUEUE);
  await channel.assertQueue('churn');
  await channel.consume('churn', (message) => channel.ack(message));
  // One message that stays among many that go leaves every segment sparse.
  let count = 0;
  const round = async () => {
    channel.sendToQueue(QUEUE, Buffer.from(`${count++}`), PERSISTENT);
    await send(channel, 'churn', Array(16).fill(Buffer.alloc(8 * KiB)), PERSISTENT);
  };
  while (count < 200) await round();
  let isCopied = false;
  const traffic = (async () => {
    while (!isCopied) await Promise.all([round(), sleep(10)]);
    for (const _ of range(50)) await round();
  })();
  const fresh = await cluster.add(NAMES[1], { workers: 1 });
  await cluster.inSync().finally(() => (isCopied = true));
  await traffic;
  await cluster.leader.kill();
  await cluster.inSync([fresh]);
  expect(await stored(fresh)).toEqual(range(count));
});

test("a single broker's folder becomes the first node, over TLS, and a node with another secret stays out", async () => {
  const single = await startBroker();
  const authority = makeAuthority();
  onTestFinished(() => Promise.all([single.dispose(), authority.dispose()]));
  await store(single, [...range(100), '123456789']);
  await single.stop();

  const { certFile, keyFile } = authority.issue('localhost');
  const config = `tls.cert = "${certFile}"\ntls.key = "${keyFile}"`;
  const cluster = await ownCluster(etcd, { names: [], config, keys: { tls: true, min_in_sync: 1 } });
  const first = await cluster.add(NAMES[0], { dataDir: single.dataDir });
  await cluster.inSync();
  const stranger = await cluster.add(NAMES[2], { keys: { secret: 'another secret altogether' } });
  const second = await cluster.add(NAMES[1]);
  const seen = [];
  second.inbound.tap = (chunk) => seen.push(chunk);
  await cluster.inSync([first, second]);
  await store(first, ['987654321']);
  expect(seen.length > 0 && !/123456789|987654321/.test(Buffer.concat(seen).toString('latin1'))).toBe(true);
  await expect.poll(() => JSON.stringify([first.logs, stranger.logs])).toContain('secrets differ');

  await first.stop();
  await cluster.inSync([second]);
  expect(await stored(second)).toEqual([...range(100), 123456789, 987654321]);
});

test("a single broker's folder is not overwritten by a cluster that has begun without it", async () => {
  const single = await startBroker();
  onTestFinished(() => single.dispose());
  await store(single, range(10));
  await single.stop();
  const cluster = await ownCluster(etcd, { names: NAMES.slice(0, 1), keys: { min_in_sync: 1 } });
  const late = await cluster.add(NAMES[1], { dataDir: single.dataDir });
  await expect.poll(() => JSON.stringify(late.logs)).toContain('empty the folder to join');
  expect(await late.stop()).toBe(1);
  await single.restart();
  expect(await stored(single)).toEqual(range(10));
});
