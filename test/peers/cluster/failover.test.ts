import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, test } from 'vitest';
import { addUser, apiOf, EVERYTHING } from '../../http/fixture.ts';
import { declareOn, numbersOf, PERSISTENT, workOn } from '../../network/clients.ts';
import { connect, openChannel, range } from '../../support/client.ts';
import { startEtcd } from '../../support/etcd.ts';
import { offer, QUEUE, store, stored } from './clients.ts';
import { hasLogged, ownCluster } from './fixture.ts';

const etcd = await startEtcd();
afterAll(() => etcd.dispose());

test('SIGTERM hands over without waiting for the lease, so nodes can be restarted in turn', async () => {
  const cluster = await ownCluster(etcd, { keys: { lease: '120s' } });
  let { leader } = cluster;
  for (const round of range(2)) {
    await store(leader, [round]);
    expect(await leader.stop()).toBe(0);
    await leader.restart();
    ({ leader } = await cluster.inSync());
  }
  expect(await stored(leader)).toEqual(range(2));
});

test('after kill -9 a follower has the definitions, messages and acks, and flags what may have been delivered', async () => {
  const cluster = await ownCluster(etcd, { workers: 2 });
  const { leader, followers } = cluster;
  const { login } = await addUser(apiOf(leader), '', { '/': EVERYTHING });
  await store(leader, range(100));
  const worker = await workOn(followers[0], QUEUE, { prefetch: 20 });
  await worker.channel.bindQueue(QUEUE, 'amq.direct', 'key');
  worker.channel.ack((await worker.until(20))[9], true);
  await worker.until(30);
  // Its confirm follows the acks into the log.
  await store(leader, [100]);
  await leader.kill();

  // A reload that comes while the successor starts its broker is not lost.
  const successor = await cluster.elected(followers);
  await sleep(300);
  await successor.reload(`amqp.channel_max = 7\n${readFileSync(successor.configFile)}`);
  await cluster.inSync(followers);
  expect((await connect(successor)).connection.channelMax).toBe(7);
  const channel = await openChannel({ url: followers[1].url.replace('guest:guest', login) });
  channel.publish('amq.direct', 'key', Buffer.from('101'), PERSISTENT);
  await channel.waitForConfirms();
  const heir = await workOn(followers[0], QUEUE);
  await expect.poll(() => numbersOf(heir)).toEqual(range(92, 10));
  expect(heir.messages.slice(0, 20).map(({ fields }) => fields.redelivered)).toEqual(Array(20).fill(true));
});

test.each(['pause', 'isolate'])(
  'a deposed leader confirms nothing that its successor lacks, and rejoins (%s)',
  async (harm) => {
    const cluster = await ownCluster(etcd);
    const { leader: old, followers } = cluster;
    await store(old, range(10));
    const channel = await declareOn(old, QUEUE);
    cluster[harm](old);
    const confirmed = offer(channel, range(10, 100));
    await cluster.inSync(followers);
    await store(followers[0], range(10, 10));

    if (harm === 'pause') cluster.resume(old);
    else cluster.heal();
    let { leader } = await cluster.inSync();
    expect(confirmed).toEqual([]);
    // Only as leader does it show what its folder holds.
    while (leader !== old) {
      const others = cluster.nodes.filter((node) => node !== old && node !== leader);
      await others[0].stop();
      await cluster.inSync([old, leader]);
      await leader.stop();
      await others[0].restart();
      ({ leader } = await cluster.inSync([old, others[0]]));
    }
    expect(await stored(old)).toEqual(range(20));
  },
);

test('a paused leader that wakes hands out nothing as new that its successor has delivered', async () => {
  const cluster = await ownCluster(etcd);
  const { leader: old, followers } = cluster;
  await store(old, range(50));
  const stale = await workOn(old, QUEUE, { prefetch: 5 });
  await stale.until(5);
  cluster.pause(old);
  stale.channel.ack(stale.messages[4], true);
  await cluster.inSync(followers);
  await (await workOn(followers[0], QUEUE)).until(50);
  cluster.resume(old);
  await cluster.inSync();
  expect(stale.messages.slice(5).filter(({ fields }) => !fields.redelivered)).toEqual([]);
});

test('a leader that loses etcd hands out nothing as new that its successor has delivered, though a follower stays with it', async () => {
  const cluster = await ownCluster(etcd);
  const { leader: old, followers } = cluster;
  await store(old, range(2000));
  const channel = await openChannel(old);
  await channel.prefetch(1);
  const [taken, unflagged] = [new Set(), []];
  await channel.consume(QUEUE, (message) => {
    if (taken.has(`${message.content}`) && !message.fields.redelivered) unflagged.push(`${message.content}`);
    sleep(20)
      .then(() => channel.ack(message))
      .catch(() => {});
  });
  for (const { toEtcd } of [old, followers[0]]) toEtcd.cut();
  const heir = await openChannel(await cluster.elected(followers));
  await heir.consume(QUEUE, ({ content }) => taken.add(`${content}`), { noAck: true });
  await expect.poll(() => taken.has('1999') && hasLogged(old, 'no longer leading')).toBe(true);
  expect(unflagged).toEqual([]);
});

test('a leader that reaches etcd but none of its followers makes way for them', async () => {
  const cluster = await ownCluster(etcd);
  const { leader, followers } = cluster;
  await store(leader, range(10));
  for (const { inbound } of followers) inbound.shun(leader.name);
  await cluster.elected(followers);
  await store(followers[0], [10]);
  expect(await stored(followers[1])).toEqual(range(11));
});
