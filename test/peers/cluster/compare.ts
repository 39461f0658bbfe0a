// Three Leveret nodes beside three RabbitMQ nodes with quorum queues, in one run of the benchmark.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, startBroker } from '../../support/broker.ts';
import { uniqueName } from '../../support/client.ts';
import { startEtcd } from '../../support/etcd.ts';
import { startRabbitMqCluster } from '../../support/rabbitmq.ts';
import { NAMES, statusOf } from './fixture.ts';

test('the comparison', async () => {
  const etcd = await startEtcd();
  onTestFinished(() => etcd.dispose());
  const cluster = `[cluster]\nname = "bench"\netcd = ["${etcd.url}"]\nlisten = "127.0.0.1:0"\nsecret = "${uniqueName()}"`;
  const nodes = await Promise.all(NAMES.map((name) => startBroker({ config: `node_name = "${name}"\n${cluster}` })));
  onTestFinished(() => Promise.all(nodes.map((node) => node.dispose())));
  const rabbits = await startRabbitMqCluster(3);
  onTestFinished(() => Promise.all(rabbits.map((rabbit) => rabbit.dispose())));
  await expect.poll(async () => (await statusOf(nodes[0]))?.in_sync).toHaveLength(3);

  // Both are reached at the node that leads their queues.
  const { leader, epoch } = await statusOf(nodes[0]);
  const { url, logs } = nodes[NAMES.indexOf(leader)];
  const brokers = ['--leveret', url, '--peer', `rabbitmq=${rabbits[0].url}?queue_type=quorum`];
  const args = [CLI, 'bench', 'fanout-durable', 'durable-1k', ...brokers, ...JSON.parse(process.env.BENCH_ARGS)];
  const logCount = logs.length;
  expect(await once(spawn(process.execPath, args, { stdio: 'inherit' }), 'close')).toEqual([0, null]);
  // A follower that left the set for a while would flatter the figures.
  expect(logs.slice(logCount).filter(({ level }) => level !== 'info')).toEqual([]);
  expect(await statusOf(nodes[0])).toMatchObject({ epoch, in_sync: expect.arrayContaining(NAMES) });
});
