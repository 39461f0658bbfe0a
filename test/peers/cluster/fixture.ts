// Cluster nodes as processes, each with a proxy before its cluster address and another on its way to etcd.
import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { expect, onTestFailed, onTestFinished, vi } from 'vitest';
import type { ClusterStatus } from '../../../src/cluster/status.ts';
import { forgetsPorts } from '../../network/fixture.ts';
import { type LinkProxy, startProxy } from '../../network/proxy.ts';
import { type BrokerOptions, startBroker, type TestBroker } from '../../support/broker.ts';
import { uniqueName } from '../../support/client.ts';

export const NAMES = ['node-a', 'node-b', 'node-c'];
export const LEASE_MS = 2000;
const WAIT = { timeout: 25_000, interval: 100 };

export interface ClusterOptions {
  names?: string[];
  /** TOML for the top of each node's file. */
  config?: string | ((name: string) => string);
  /** Keys of its `[cluster]` table. One that is undefined keeps its default. */
  keys?: Record<string, unknown>;
  workers?: number;
}

export type TestCluster = Awaited<ReturnType<typeof ownCluster>>;
export type TestNode = TestBroker & { name: string; isPaused: boolean; inbound: LinkProxy; toEtcd: LinkProxy };

/** Undefined if the node gives no answer in a second, or has no leader. */
export async function statusOf(node: TestBroker): Promise<ClusterStatus | undefined> {
  const options = { headers: { authorization: `Basic ${btoa('guest:guest')}` }, signal: AbortSignal.timeout(1000) };
  const ask = async () => {
    const response = await fetch(`${node.httpUrl}/api/cluster`, options);
    return response.ok ? response.json() : undefined;
  };
  return node.port === 0 ? undefined : ask().catch(() => undefined);
}

export const hasLogged = ({ logs }: TestBroker, text: string) => logs.some(({ msg }) => `${msg}`.startsWith(text));

/** Lasts for the running test. Resolves once all its nodes are in sync. */
export async function ownCluster(etcd: { url: string }, options: ClusterOptions = {}) {
  const { names = NAMES, config = '', workers = 1 } = options;
  const shared = { name: uniqueName('cluster'), secret: randomUUID(), lease: LEASE_MS, max_lag: 1000, ...options.keys };
  const nodes: TestNode[] = [];

  async function add(name: string, extra: BrokerOptions & Pick<ClusterOptions, 'keys'> = {}) {
    let node: TestNode | undefined;
    const inbound = await startProxy(() => node?.clusterPort);
    const toEtcd = await startProxy(() => Number(new URL(etcd.url).port));
    const own = {
      listen: '127.0.0.1:0',
      advertise: `127.0.0.1:${inbound.port}`,
      etcd: [`http://127.0.0.1:${toEtcd.port}`],
    };
    const keys = Object.entries({ ...shared, ...own, ...extra.keys }).flatMap(([key, value]) =>
      value === undefined ? [] : `${key} = ${JSON.stringify(value)}`,
    );
    const top = typeof config === 'string' ? config : config(name);
    const starting = startBroker({
      workers,
      ...extra,
      config: `node_name = "${name}"\n${top}\n[cluster]\n${keys.join('\n')}\n`,
    });
    onTestFinished(async () => {
      await node?.dispose();
      for (const proxy of [inbound, toEtcd]) proxy.close();
    });
    node = Object.assign(forgetsPorts(await starting), { name, isPaused: false, inbound, toEtcd });
    nodes.push(node);
    return node;
  }

  /** The status of the latest epoch that any of these nodes reports. */
  async function status(among = nodes) {
    const answers = await Promise.all(among.filter(({ isPaused }) => !isPaused).map(statusOf));
    return answers.filter(Boolean).sort((a, b) => b.epoch - a.epoch)[0];
  }

  function rolesIn({ leader }: ClusterStatus) {
    return {
      leader: nodes.find(({ name }) => name === leader),
      followers: nodes.filter(({ name }) => name !== leader),
    };
  }

  const cluster = {
    name: shared.name,
    nodes,
    add,
    status,
    /** Waits until exactly these nodes are in sync and one of them leads. */
    async inSync(among = nodes) {
      const wanted = among.map(({ name }) => name).sort();
      const check = async () => {
        const latest = await status(among);
        expect(latest?.in_sync.toSorted()).toEqual(wanted);
        return rolesIn(latest);
      };
      return vi.waitFor(check, WAIT);
    },
    /** Waits until the node has seen the leader's place empty, and has said why it does not take it. */
    async expectUnfit(node: TestNode) {
      const verdict = () => node.logs.findLast(({ msg }) => /^leading$|cannot lead/.test(`${msg}`))?.msg;
      await vi.waitUntil(verdict, WAIT);
      expect(verdict()).toContain('cannot lead');
    },
    /** Waits until one of these nodes logs that it has been elected. */
    elected: (among: TestNode[]) =>
      vi.waitUntil(() => among.find((node) => hasLogged(node, 'leading')), { ...WAIT, interval: 10 }),
    pause(node: TestNode) {
      node.isPaused = process.kill(node.pid, 'SIGSTOP');
    },
    resume(node: TestNode) {
      node.isPaused = !process.kill(node.pid, 'SIGCONT');
    },
    /** Silently, from etcd and the other nodes. Its own clients still reach it. */
    isolate(node: TestNode) {
      node.inbound.blackHole();
      node.toEtcd.blackHole();
      for (const { inbound } of nodes) inbound.shun(node.name);
    },
    heal() {
      for (const proxy of nodes.flatMap(({ inbound, toEtcd }) => [inbound, toEtcd])) {
        proxy.heal();
        proxy.resetHoled();
      }
    },
    async wipe(node: TestNode) {
      await node.kill();
      rmSync(node.dataDir, { recursive: true });
    },
  };

  onTestFailed(() => {
    const lines = nodes.flatMap(({ name, logs }) =>
      logs.map(({ time, msg, level, pid, hostname, ...rest }) => `${time} ${name} ${msg} ${JSON.stringify(rest)}`),
    );
    console.log(lines.sort().slice(-60).join('\n'));
  });
  await Promise.all(names.map((name) => add(name)));
  return Object.assign(cluster, names.length > 0 ? await cluster.inSync() : {});
}
