import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { expectSteady, numbersOf, settle, workOn } from '../../network/clients.ts';
import { startBroker } from '../../support/broker.ts';
import { range, uniqueName } from '../../support/client.ts';
import { startEtcd } from '../../support/etcd.ts';
import { freePorts } from '../../support/rabbitmq.ts';
import { QUEUE, store } from './clients.ts';
import { NAMES, ownCluster } from './fixture.ts';

const etcd = await startEtcd();
afterAll(() => etcd.dispose());

const COMMON = `queue_settings = [{ match = "#", redistribution_delay = 0 }]
network.secret = "${randomUUID()}"
network.heartbeat = "1s"`;
const finds = (network: string) =>
  `network.listen = "127.0.0.1:0"\nnetwork.name = "${network}"\nnetwork.etcd = ["${etcd.url}"]`;

async function ownBroker(name: string, ...lines: string[]) {
  const broker = await startBroker({ workers: 1, config: [`node_name = "${name}"`, COMMON, ...lines].join('\n') });
  onTestFinished(() => broker.dispose());
  return broker;
}

const linksOf = ({ logs }) =>
  logs.filter(({ msg }) => /^(un)?linked$/.test(msg)).map(({ msg, broker }) => `${msg} ${broker}`);

test('brokers of one network find each other through etcd, and stay linked while it is away', async () => {
  const network = finds(uniqueName());
  const [a, b, c, outsider] = await Promise.all([
    ownBroker('a', network),
    ownBroker('b', network),
    ownBroker('c', network),
    ownBroker('outsider', finds(uniqueName())),
  ]);
  await expect.poll(() => linksOf(c).sort()).toEqual(['linked a', 'linked b']);

  await etcd.stop();
  await expect.poll(() => JSON.stringify(a.logs)).toContain('cannot use etcd');
  await settle(a, b, c);
  await etcd.restart();
  await b.kill();
  await b.restart();
  await expect.poll(() => linksOf(c).slice(2)).toEqual(['unlinked b', 'linked b']);
  expect(linksOf(outsider)).toEqual([]);
});

test.each(['etcd', 'a list of all its nodes'])("a link follows a cluster's leader through %s", async (way) => {
  const network = finds(uniqueName());
  const addresses = (await freePorts(3)).map((port) => `127.0.0.1:${port}`);
  const own = (name) => (way === 'etcd' ? network : `network.listen = "${addresses[NAMES.indexOf(name)]}"`);
  const cluster = await ownCluster(etcd, { config: (name) => `${COMMON}\n${own(name)}` });
  const edge = await ownBroker('edge', way === 'etcd' ? network : `network.links = ${JSON.stringify(addresses)}`);
  await store(cluster.leader, range(100));
  const worker = await workOn(edge, QUEUE, { prefetch: 50 });
  await worker.until(50);
  expect(edge.logs.filter(({ level }) => level === 'warn')).toEqual([]);

  await cluster.leader.kill();
  await cluster.inSync(cluster.followers);
  await worker.ackAll();
  await expectSteady([edge, cluster.followers[0]], () => numbersOf(worker), range(50, 50));
  expect(linksOf(edge)).toEqual(['linked', 'unlinked', 'linked'].map((event) => `${event} ${cluster.name}`));
  expect(edge.logs.filter(({ msg }) => msg === 'cannot link')).toEqual([]);
});

test('a leader serves no linked broker while it starts, when its syncs do not yet wait for replicas', async () => {
  const network = finds(uniqueName());
  const cluster = await ownCluster(etcd, {
    names: NAMES.slice(0, 1),
    keys: { min_in_sync: 1 },
    config: `${COMMON}\n${network}`,
  });
  const { leader } = cluster;
  await store(leader, range(10));
  await leader.stop();
  const edge = await ownBroker('edge', network);
  const worker = await workOn(edge, QUEUE);

  // Start-up cannot end before it has read its definitions.
  const pipe = join(dirname(leader.configFile), 'definitions.json');
  execFileSync('mkfifo', [pipe]);
  await leader.restart({ config: `definitions = "${pipe}"\n${readFileSync(leader.configFile)}` });
  await expect.poll(() => linksOf(edge)).toEqual([`linked ${cluster.name}`]);
  await sleep(500);
  expect(numbersOf(worker)).toEqual([]);
  await writeFile(pipe, '{}');
  await expect.poll(() => numbersOf(worker)).toEqual(range(10));
});
