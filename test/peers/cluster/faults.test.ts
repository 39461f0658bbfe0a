// `SEEDS=1-50 FAULT_SECONDS=60` runs more. A seed fixes what each actor does, but not how their steps interleave.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, test, vi } from 'vitest';
import { declareOn, PERSISTENT } from '../../network/clients.ts';
import { seededStreams, seedsToRun } from '../../network/faults/seeds.ts';
import { visit } from '../../network/faults/visit.ts';
import { collect, range, readyCount } from '../../support/client.ts';
import { startEtcd } from '../../support/etcd.ts';
import { checksumsIn } from './checksums.ts';
import { LEASE_MS, ownCluster } from './fixture.ts';

/** A run does each kind of harm once, and then goes on until this is over. */
const DURATION_MS = 1000 * Number(process.env.FAULT_SECONDS ?? 0);
/** Each message goes to both. `kept` is read only at the end. */
const QUEUES = ['kept', 'work'];
const PUBLISHER_COUNT = 3;
/** Dropped soon after it is stored, which keeps compaction busy. */
const CHURN = Buffer.alloc(60_000);

const etcd = await startEtcd();
afterAll(() => etcd.dispose());

/** Each harm ends with the node running and reachable. */
const HARMS = {
  async kill(_, node, forMs) {
    await node.kill();
    await sleep(forMs);
    await node.restart({ workers: 1 + (forMs % 3) });
  },
  /** What it writes last reaches nobody, so a confirm that did not wait would be lost. */
  async 'replace the leader'(cluster) {
    const { leader, followers } = await cluster.inSync();
    await sleep(500);
    for (const { inbound } of followers) inbound.shun(leader.name);
    await sleep(500);
    await leader.kill();
    cluster.heal();
    await cluster.inSync(followers);
    await leader.restart();
  },
  async stop(_, node) {
    expect(await node.stop()).toBe(0);
    await node.restart();
  },
  async pause(cluster, node, forMs) {
    cluster.pause(node);
    await sleep(forMs);
    cluster.resume(node);
  },
  async isolate(cluster, node, forMs) {
    cluster.isolate(node);
    await sleep(forMs);
    cluster.heal();
  },
  async 'cut from etcd'(cluster, node, forMs) {
    node.toEtcd.blackHole();
    await sleep(forMs);
    cluster.heal();
  },
  async 'cut from the others'(cluster, node, forMs) {
    node.inbound.cut();
    for (const { inbound } of cluster.nodes) inbound.shun(node.name);
    await sleep(forMs);
    cluster.heal();
  },
  async wipe(cluster, node) {
    await cluster.inSync();
    await cluster.wipe(node);
    await node.restart();
    await cluster.inSync();
  },
  async 'stop etcd'(_, __, forMs) {
    await etcd.stop();
    await sleep(forMs);
    await etcd.restart();
  },
  async 'kill all'({ nodes }) {
    await Promise.all(nodes.map((node) => node.kill()));
    await Promise.all(nodes.map((node) => node.restart()));
  },
};

async function doHarm(cluster, random, story, isOver) {
  // Dealt like cards, so that a run meets each kind before any twice.
  const deck = [];
  for (let count = 0; count < Object.keys(HARMS).length || !isOver(); count++) {
    if (deck.length === 0) deck.push(...Object.keys(HARMS));
    const [harm] = deck.splice(random.below(deck.length), 1);
    const [hitsLeader, other, forMs] = [random.below(3) > 0, random.pick(cluster.nodes), random.below(2 * LEASE_MS)];
    await (random.below(2) === 0 ? cluster.inSync() : sleep(random.below(1000)));
    const status = await cluster.status();
    const node = (hitsLeader && cluster.nodes.find(({ name }) => name === status?.leader)) || other;
    story.push(`${new Date().toISOString()} ${harm} ${node.name} for ${forMs} ms, led by ${status?.leader}`);
    await HARMS[harm](cluster, node, forMs);
  }
}

/** Never sends a message twice. An id is the publisher, its connection, and a number that runs on through all. */
async function publish({ nodes }, publisher, random, confirmed, isOver) {
  let number = 0;
  for (let connection = 0; !isOver(); connection++) {
    await visit(random.pick(nodes), async (channel) => {
      for (let rounds = random.below(100); rounds > 0 && !isOver(); rounds--) {
        for (const _ of range(random.below(20))) {
          const messageId = `${publisher} ${connection} ${number++}`;
          const body = Buffer.alloc(random.pick([20, 20, 200, 5000]), messageId);
          channel.publish(
            'amq.fanout',
            '',
            body,
            { ...PERSISTENT, messageId },
            (error) => error || confirmed.add(messageId),
          );
        }
        channel.sendToQueue('churn', CHURN, PERSISTENT);
        await Promise.all([channel.waitForConfirms(), sleep(random.below(30))]);
      }
    });
  }
}

async function consume({ nodes }, random, deliveries, isOver) {
  while (!isOver()) {
    await visit(random.pick(nodes), async (channel) => {
      await channel.prefetch(random.pick([1, 10, 200]));
      await channel.consume('work', (message) => {
        deliveries.push(message);
        // The channel may be closing.
        Promise.resolve()
          .then(() => channel.ack(message))
          .catch(() => {});
      });
      await sleep(random.below(3000));
    });
  }
}

const idOf = ({ properties }) => properties.messageId;

/** The ids that come after a later one of the same stream. */
function outOfOrder(ids, streamOf) {
  const latest = new Map();
  return ids.filter((id) => {
    const [publisher, connection, number] = id.split(' ');
    const stream = streamOf(publisher, connection);
    const isLate = Number(number) <= latest.get(stream);
    latest.set(stream, Number(number));
    return isLate;
  });
}

test.each(seedsToRun())(
  'through every fault, no confirmed message is lost, order is kept and repeats are flagged (seed %i)',
  { timeout: DURATION_MS + 240_000 },
  async (seed) => {
    const stream = seededStreams(seed);
    const cluster = await ownCluster(etcd, { workers: 2, config: 'storage.segment = "1MiB"' });
    for (const queue of QUEUES) await (await declareOn(cluster.leader, queue)).bindQueue(queue, 'amq.fanout', '');
    await declareOn(cluster.leader, 'churn', { maxLength: 5 });

    const [story, deliveries, confirmed] = [[], [], new Set<string>()];
    const endMs = performance.now() + DURATION_MS;
    let isCalm = false;
    await Promise.all([
      doHarm(cluster, stream(), story, () => performance.now() > endMs).finally(() => (isCalm = true)),
      ...range(PUBLISHER_COUNT).map((publisher) => publish(cluster, publisher, stream(), confirmed, () => isCalm)),
      ...range(2).map(() => consume(cluster, stream(), deliveries, () => isCalm)),
    ]).catch((cause) => Promise.reject(new Error(story.join('\n'), { cause })));

    // What is read at the end is a follower's copy.
    const last = await cluster.inSync();
    const expectSameFiles = () => {
      const [original, ...copies] = [last.leader, ...last.followers].map(({ dataDir }) => checksumsIn(dataDir));
      expect(copies, story.join('\n')).toEqual([original, original]);
    };
    await vi.waitFor(expectSameFiles, { timeout: 20_000, interval: 500 });
    await last.leader.kill();
    const { leader } = await cluster.inSync(last.followers);
    const [kept, rest] = await Promise.all(
      QUEUES.map(async (queue) => {
        const channel = await declareOn(leader, queue);
        const count = await readyCount(channel, queue);
        return (await collect(channel, queue)).until(count);
      }),
    );
    const all = [...deliveries, ...rest];
    const [keptIds, consumed] = [new Set(kept.map(idOf)), new Set()];
    const isUnflaggedRepeat = (message) =>
      consumed.size === consumed.add(idOf(message)).size && !message.fields.redelivered;
    const faults = {
      unflagged: all.filter(isUnflaggedRepeat).map(idOf),
      lost: [...confirmed].filter((id) => !keptIds.has(id) || !consumed.has(id)),
      damaged: [...kept, ...all]
        .filter((each) => !each.content.equals(Buffer.alloc(each.content.length, idOf(each))))
        .map(idOf),
      doubledOrLate: outOfOrder(kept.map(idOf), (...stream) => `${stream}`),
      confirmedLate: outOfOrder(
        kept.map(idOf).filter((id) => confirmed.has(id)),
        (publisher) => publisher,
      ),
      fatal: cluster.nodes.flatMap(({ logs }) => logs.filter(({ level }) => level === 'fatal')),
    };
    const found = Object.entries(faults).filter(([, list]) => list.length > 0);
    expect(
      found.map(([kind, list]) => [kind, list.length, list.slice(0, 5)]),
      story.join('\n'),
    ).toEqual([]);
    expect(confirmed.size).toBeGreaterThan(200);
  },
);
