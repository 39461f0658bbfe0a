// Which folders may lead.
import { cpSync, renameSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { KiB } from '../../../src/config/units.ts';
import { leveret } from '../../cli/fixture.ts';
import { range } from '../../support/client.ts';
import { startEtcd } from '../../support/etcd.ts';
import { store, stored } from './clients.ts';
import { LEASE_MS, NAMES, ownCluster, statusOf } from './fixture.ts';

const etcd = await startEtcd();
afterAll(() => etcd.dispose());

/** At this pace it takes a follower ten seconds to copy the numbers. */
const SLOW = { bytesPerSecond: 100 * KiB };
const longNumbers = range(100).map((number) => `${number}`.padEnd(10 * KiB));

const copyingCount = async (leader) =>
  (await statusOf(leader))?.followers.filter(({ state, lag_bytes }) => state === 'copying' && lag_bytes > 500 * KiB)
    .length;

test('a follower that is still copying when the leader stops in good order does not lead', async () => {
  const cluster = await ownCluster(etcd, { names: NAMES.slice(0, 2), keys: { min_in_sync: 1 } });
  const { leader, followers } = cluster;
  await store(leader, longNumbers);
  followers[0].inbound.cut();
  await cluster.inSync([leader]);
  followers[0].inbound.heal();
  followers[0].inbound.slow(SLOW);
  await expect.poll(() => copyingCount(leader)).toBe(1);
  followers[0].inbound.slow({ bytesPerSecond: 20 * KiB });
  expect(await leader.stop()).toBe(0);
  await cluster.expectUnfit(followers[0]);
});

test('followers that come back together catch up in turn, so one can lead if the leader dies meanwhile', async () => {
  const cluster = await ownCluster(etcd, { keys: { max_lag: '30s' } });
  const { leader, followers } = cluster;
  await store(leader, longNumbers);
  for (const { inbound } of followers) inbound.cut();
  await cluster.inSync([leader]);
  for (const { inbound } of followers) {
    inbound.heal();
    inbound.slow(SLOW);
  }
  await expect.poll(async () => (await statusOf(leader))?.followers.map(({ state }) => state)).not.toContain('down');
  await expect.poll(() => copyingCount(leader)).toBeGreaterThan(0);
  await leader.kill();
  cluster.heal();
  await cluster.inSync(followers);
  expect(await stored(followers[0])).toEqual(range(100));
});

test('an emptied node does not lead a cluster that has never had min_in_sync, whose founder may have brought data', async () => {
  const cluster = await ownCluster(etcd, { names: NAMES.slice(0, 2), keys: { min_in_sync: 3 } });
  const [follower] = cluster.followers;
  await Promise.all([cluster.leader.kill(), cluster.wipe(follower)]);
  await follower.restart();
  await cluster.expectUnfit(follower);
});

test('without etcd the leader goes on while all its replicas answer, and force-lead follows the loss of its data', async () => {
  const own = await startEtcd();
  onTestFinished(() => own.dispose());
  const cluster = await ownCluster(own);
  const { leader, followers, nodes } = cluster;
  await own.stop();
  await sleep(LEASE_MS + 1000);
  await store(followers[0], range(10));
  expect(await statusOf(leader)).toMatchObject({ leader: leader.name, etcd_reachable: false });

  await Promise.all(nodes.map((node) => node.kill()));
  await own.restart();
  await own.control('del', '--prefix', '');
  await Promise.all(followers.map((node) => node.restart()));
  await expect.poll(() => JSON.stringify(followers[0].logs)).toContain('force-lead');
  const { code, stderr } = await leveret([
    'cluster',
    'force-lead',
    '--config',
    leader.configFile,
    '--data-dir',
    leader.dataDir,
  ]);
  expect(code, stderr).toBe(0);
  await leader.restart();
  await cluster.inSync();
  expect(await stored(followers[1])).toEqual(range(10));
});

describe('a node cannot lead on the strength of its name', () => {
  const copyOf = ({ dataDir }) => `${dataDir}.copy`;
  const cases = {
    'when it has fallen out of sync': async (cluster, node, write) => {
      await node.kill();
      await write();
      await cluster.inSync(cluster.nodes.filter((other) => other !== node));
    },
    'when its folder is empty': async (_, node, write) => {
      await write();
      return () => rmSync(node.dataDir, { recursive: true });
    },
    'when its folder is an older copy of itself': async (cluster, node, write) => {
      cluster.pause(node);
      cpSync(node.dataDir, copyOf(node), { recursive: true, filter: (path) => !/\.sock$|lock/.test(path) });
      cluster.resume(node);
      await write();
      // The leader records its progress once a second.
      await sleep(2000);
      await cluster.inSync();
      return () => {
        rmSync(node.dataDir, { recursive: true });
        renameSync(copyOf(node), node.dataDir);
      };
    },
  };

  test.each(Object.keys(cases))('%s', async (title) => {
    const cluster = await ownCluster(etcd);
    const [suspect, other] = cluster.followers;
    await store(cluster.leader, range(10));
    const spoil = await cases[title](cluster, suspect, () => store(cluster.leader, range(10, 10)));
    await Promise.all(cluster.nodes.map((node) => node.kill()));
    spoil?.();
    await suspect.restart();
    await cluster.expectUnfit(suspect);
    await other.restart();
    await cluster.inSync([suspect, other]);
    expect(await stored(suspect)).toEqual(range(20));
  });
});
