// Linked broker processes, with a proxy on every link.
import { randomUUID } from 'node:crypto';
import { afterAll, expect, onTestFinished, vi } from 'vitest';
import { type BrokerOptions, startBroker, type TestBroker } from '../support/broker.ts';
import { expectSteady } from './clients.ts';
import { type LinkProxy, startProxy } from './proxy.ts';

/** Each link is the name of the broker that dials, then that of the one that listens. */
export type Shape = [dialer: string, listener: string][];

export const chain = (...names: string[]): Shape => names.slice(1).map((name, index) => [names[index], name]);
export const ring = (...names: string[]): Shape => chain(...names, names[0]);
export const hub = (centre: string, ...spokes: string[]): Shape => spokes.map((spoke) => [spoke, centre]);
export const mesh = (...names: string[]): Shape => names.flatMap((name, index) => hub(name, ...names.slice(index + 1)));

type ForEach<T> = T | ((name: string) => T);

export interface NetworkOptions {
  /** TOML for the top of each broker's file. */
  config?: ForEach<string>;
  /** More lines for its `[network]` table. */
  network?: ForEach<string>;
  workers?: ForEach<number>;
  args?: ForEach<BrokerOptions['args']>;
}

export type TestNetwork = Awaited<ReturnType<typeof startNetwork>>;

/** Resolves once every link is up. The caller disposes of it. */
export async function startNetwork(shape: Shape, options: NetworkOptions = {}) {
  const names = [...new Set(shape.flat())].sort();
  const secret = randomUUID();
  const brokers: Record<string, TestBroker> = {};
  const proxies = await Promise.all(shape.map(([, listener]) => startProxy(() => brokers[listener]?.networkPort)));

  function configOf(name: string, changes: NetworkOptions = {}) {
    const { config = '', network = '' } = optionsOf(name, { ...options, ...changes });
    const links = proxies.filter((_, index) => shape[index][0] === name).map(({ port }) => `127.0.0.1:${port}`);
    const table = `[network]\nlisten = "127.0.0.1:0"\nsecret = "${secret}"\nlinks = ${JSON.stringify(links)}`;
    return `node_name = "${name}"\n${config}\n${table}\n${network}\n`;
  }

  async function start(name: string) {
    const { workers, args } = optionsOf(name, options);
    brokers[name] = forgetsPorts(await startBroker({ config: configOf(name), workers, args }));
  }

  const isUp = (name: string, peer: string) =>
    brokers[name].logs.findLast(({ msg, broker }) => broker === peer && /^(un)?linked$/.test(`${msg}`))?.msg ===
    'linked';

  const network = {
    brokers,
    /** A broker's file, for a `restart` with other settings. */
    configOf,
    /** The proxy between two neighbours. */
    link: (one: string, other: string): LinkProxy =>
      proxies[shape.findIndex((ends) => ends.includes(one) && ends.includes(other))],
    /** Waits until every link is up. */
    linked: () => expect.poll(() => shape.filter(([one, other]) => !isUp(one, other) || !isUp(other, one))).toEqual([]),
    steady: <T>(read: () => T | Promise<T>, expected: T) => expectSteady(Object.values(brokers), read, expected),
    /** Cuts a link, and waits until both ends know. */
    async cut(one: string, other: string) {
      network.link(one, other).cut();
      await expect.poll(() => isUp(one, other) || isUp(other, one)).toBe(false);
    },
    /** Heals every link, and waits until they are up. */
    async heal() {
      for (const proxy of proxies) proxy.heal();
      await network.linked();
    },
    async dispose() {
      for (const proxy of proxies) proxy.close();
      await Promise.all(Object.values(brokers).map((broker) => broker.dispose()));
    },
  };

  try {
    for (const result of await Promise.allSettled(names.map(start))) if ('reason' in result) throw result.reason;
    await vi.waitUntil(() => shape.every(([one, other]) => isUp(one, other) && isUp(other, one)), {
      timeout: 30_000,
      interval: 20,
    });
  } catch (error) {
    await network.dispose();
    throw error;
  }
  return network;
}

/** A network that lasts for the running test. */
export async function ownNetwork(shape: Shape, options: NetworkOptions = {}) {
  const network = await startNetwork(shape, options);
  onTestFinished(() => network.dispose());
  return network;
}

/** A network that lasts for the tests of a file. Await it at the top. */
export async function sharedNetwork(shape: Shape, options: NetworkOptions = {}) {
  const network = await startNetwork(shape, options);
  afterAll(() => network.dispose());
  return network;
}

/** A dead broker's ports may become another program's, so proxies and clients must not go on dialling them. */
export function forgetsPorts(broker: TestBroker) {
  for (const method of ['stop', 'kill'] as const) {
    const end = broker[method];
    broker[method] = () => {
      Object.assign(broker, { port: 0, networkPort: undefined, clusterPort: undefined });
      return end();
    };
  }
  return broker;
}

function optionsOf(name: string, options: NetworkOptions) {
  const entries = Object.entries(options).map(([key, value]) => [
    key,
    typeof value === 'function' ? value(name) : value,
  ]);
  return Object.fromEntries(entries);
}
