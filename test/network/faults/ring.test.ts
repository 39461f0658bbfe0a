// `SEEDS=1-50 FAULT_SECONDS=20` runs more. A seed fixes what each actor does, but not how their steps interleave.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { openChannel } from '../../support/client.ts';
import { expectSteady, readyOn, settle } from '../clients.ts';
import { ownNetwork, ring } from '../fixture.ts';
import { consume, declareAll, NAMES, now, publish, queuesOf, SHARED } from './actors.ts';
import { Ledger } from './ledger.ts';
import { seededStreams, seedsToRun } from './seeds.ts';

const DURATION_MS = 1000 * Number(process.env.FAULT_SECONDS ?? 8);

async function killBrokers({ brokers }, ledger, random, isOver) {
  do {
    await sleep(300 + random.below(1500));
    const victims = new Set([random.pick(NAMES), ...(random.below(4) === 0 ? [random.pick(NAMES)] : [])]);
    const downMs = random.below(500);
    const crash = async (name) => {
      ledger.kills.push({ broker: name, at: now() });
      expect(await brokers[name].kill(), `${name} had exited: ${lastWordsOf(brokers[name])}`).toBeNull();
      await sleep(downMs);
      await brokers[name].restart({ workers: 1 + random.below(2) });
    };
    await Promise.all([...victims].map(crash));
  } while (!isOver());
}

async function harmLink(link, random, isOver) {
  const harms = [
    () => link.cut(),
    () => link.cut(),
    () => link.slow({ delayMs: random.below(60) }),
    () => link.slow({ bytesPerSecond: 200_000 }),
    () => link.blackHole(random.pick([undefined, 'toListener', 'toDialer'])),
  ];
  while (!isOver()) {
    await sleep(random.below(2000));
    const harm = random.pick(harms);
    harm();
    await sleep(random.below(800));
    if (harm === harms.at(-1)) link.cut();
    link.heal();
  }
}

async function flap(broker, name, queue, ledger, random, isOver) {
  while (!isOver()) {
    const [stayMs, holdMs] = [random.below(800), random.pick([0, 5, 100])];
    await consume(broker, name, queue, ledger, {
      prefetch: random.pick([0, 1, 10, 100]),
      until: () => sleep(stayMs),
      leaving: random.pick(['acks first', 'closes', 'drops its socket']),
      holdMs: () => holdMs,
    });
    await sleep(random.below(800));
  }
}

const lastWordsOf = ({ logs }) => JSON.stringify(logs.slice(-3));

test.each(seedsToRun())(
  'through crashes, bad links and flapping consumers, a ring loses, doubles and strands nothing (seed %i)',
  { timeout: DURATION_MS + 180_000 },
  async (seed) => {
    const stream = seededStreams(seed);
    const shape = ring(...NAMES);
    const config = `queue_settings = [{ match = "#", redistribution_delay = ${stream().pick([0, 100])} }]`;
    const network = await ownNetwork(shape, { config, network: 'heartbeat = "1s"' });
    const { brokers } = network;
    const all = Object.values(brokers);
    for (const name of NAMES) await declareAll(await openChannel(brokers[name]), name);
    await settle(...all);

    const ledger = new Ledger();
    const endMs = now() + DURATION_MS;
    const isOver = () => now() > endMs;
    await Promise.all([
      killBrokers(network, ledger, stream(), isOver),
      ...shape.map((ends) => harmLink(network.link(...ends), stream(), isOver)),
      ...NAMES.map((name) => publish(brokers[name], name, ledger, stream(), isOver)),
      ...NAMES.flatMap((name) =>
        queuesOf(name).map((queue) => flap(brokers[name], name, queue, ledger, stream(), isOver)),
      ),
    ]);
    expect(all.flatMap(({ logs }) => logs.filter(({ level }) => level === 'fatal'))).toEqual([]);
    await network.heal();

    // One broker alone has consumers of the shared queues, so all their messages must find the way there.
    const last = stream().pick(NAMES);
    const allReady = () =>
      Promise.all(NAMES.flatMap((name) => queuesOf(name).map((queue) => readyOn(queue, brokers[name]))));
    const expectEmpty = () =>
      expectSteady(
        all,
        async () => (await allReady()).flat(),
        NAMES.flatMap(queuesOf).map(() => 0),
      );
    const drained = expect
      .poll(() => ledger.unconsumed.slice(0, 10).map((key) => ledger.describe(key)), { timeout: 40_000, interval: 100 })
      .toEqual([])
      .then(expectEmpty);
    const stay = { prefetch: 200, until: () => drained.catch(() => {}), leaving: 'acks first', holdMs: () => 0 };
    const consumers = NAMES.flatMap((name) =>
      queuesOf(name)
        .filter((queue) => name === last || !(queue in SHARED))
        .map((queue) => consume(brokers[name], name, queue, ledger, stay)),
    );
    await Promise.all([drained, ...consumers]);
    await expectEmpty();
    expect(ledger.faults.slice(0, 10), `kills: ${JSON.stringify(ledger.kills)}`).toEqual([]);
    expect(ledger.confirmed.size).toBeGreaterThan(100);
  },
);
