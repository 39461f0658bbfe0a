// How long a publisher goes without a confirm when the leader ends, on default settings.
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished, test } from 'vitest';
import { declareOn, PERSISTENT } from '../../network/clients.ts';
import { visit } from '../../network/faults/visit.ts';
import { range, send } from '../../support/client.ts';
import { startEtcd } from '../../support/etcd.ts';
import { QUEUE } from './clients.ts';
import { ownCluster } from './fixture.ts';

const RUN_COUNT = 3;

/** From the signal until a confirm comes over a new connection, made at once and to a follower. */
async function gapMs({ leader, followers }, ending: 'stop' | 'kill') {
  let [signalledAtMs, resumedAtMs] = [Infinity, Infinity];
  const ended = sleep(1000 + 1000 * Math.random()).then(() => {
    signalledAtMs = performance.now();
    return leader[ending]();
  });
  while (resumedAtMs === Infinity) {
    const isLater = signalledAtMs < Infinity;
    await visit(followers[0], async (channel) => {
      do await send(channel, QUEUE, [Buffer.alloc(1024)], PERSISTENT);
      while (!isLater);
      resumedAtMs = performance.now();
    });
  }
  await ended;
  return Math.round(resumedAtMs - signalledAtMs);
}

test('the hand-over', async () => {
  const etcd = await startEtcd();
  onTestFinished(() => etcd.dispose());
  const cluster = await ownCluster(etcd, { workers: 2, keys: { lease: undefined, max_lag: undefined } });
  await declareOn(cluster.leader, QUEUE);
  for (const ending of ['stop', 'kill'] as const) {
    const gaps = [];
    for (const _ of range(RUN_COUNT)) {
      const roles = await cluster.inSync();
      gaps.push(await gapMs(roles, ending));
      await roles.leader.restart();
    }
    console.log(`${ending === 'stop' ? 'SIGTERM' : 'kill -9'}: confirms resumed after ${gaps.join(', ')} ms`);
  }
});
