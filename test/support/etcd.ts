import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { freePorts } from './rabbitmq.ts';
import { startReaper } from './reaper.ts';

export interface EtcdOptions {
  /** Serves clients over TLS, and asks each for a certificate from `caFile`. */
  tls?: { certFile: string; keyFile: string; caFile: string };
  args?: string[];
}

export type TestEtcd = Awaited<ReturnType<typeof startEtcd>>;

/** Runs the `etcd` on PATH, on loopback only and with no data. */
export async function startEtcd(options: EtcdOptions = {}) {
  return (await startEtcdCluster(1, options))[0];
}

export async function startEtcdCluster(count: number, options: EtcdOptions = {}) {
  const ports = await freePorts(2 * count);
  const peerUrls = ports.slice(count).map((port) => `http://127.0.0.1:${port}`);
  const members = peerUrls.map((_, index) => member(index, ports[index], peerUrls, options));
  try {
    await Promise.all(members.map((each) => each.start()));
  } catch (error) {
    await Promise.all(members.map((each) => each.dispose()));
    throw error;
  }
  return members;
}

function member(index: number, port: number, peerUrls: string[], { tls, args = [] }: EtcdOptions) {
  const home = mkdtempSync(join(tmpdir(), 'leveret-etcd-'));
  const reaper = startReaper(home);
  const url = `${tls ? 'https' : 'http'}://127.0.0.1:${port}`;
  const flags = Object.entries({
    name: `m${index}`,
    'data-dir': join(home, 'data'),
    'listen-client-urls': url,
    'advertise-client-urls': url,
    'listen-peer-urls': peerUrls[index],
    'initial-advertise-peer-urls': peerUrls[index],
    'initial-cluster': peerUrls.map((peerUrl, other) => `m${other}=${peerUrl}`).join(','),
    // A start waits for an election, and every lease is then extended by this time-out.
    'heartbeat-interval': 50,
    'election-timeout': 500,
    ...(tls && {
      'cert-file': tls.certFile,
      'key-file': tls.keyFile,
      'trusted-ca-file': tls.caFile,
      'client-cert-auth': true,
    }),
  }).map(([name, value]) => `--${name}=${value}`);
  const env = { PATH: process.env.PATH, ETCDCTL_API: '3' };
  let child: ReturnType<typeof spawn> | undefined;
  let exited: Promise<unknown> | undefined;

  const etcd = {
    url,
    port,
    /** Starts it again after `stop`, on the same port and with its data. Rejects, with its output, if it exits. */
    start() {
      child = spawn('etcd', [...flags, ...args], { env, stdio: ['ignore', 'ignore', 'pipe'] });
      reaper.watch(child.pid);
      exited = once(child, 'close').finally(() => reaper.watch());
      let output = '';
      return new Promise<void>((resolve, reject) => {
        createInterface({ input: child.stderr }).on('line', (line) => {
          output = `${output}\n${line}`.slice(-4000);
          if (/serving (insecure )?client (requests|traffic)/.test(line)) resolve();
        });
        exited.then(() => reject(new Error(`etcd did not start:${output}`)), reject);
      });
    },
    /** Kills it. */
    async stop() {
      child?.kill('SIGKILL');
      await exited?.catch(() => {});
    },
    async restart() {
      await etcd.stop();
      await etcd.start();
    },
    pause: () => void child?.kill('SIGSTOP'),
    resume: () => void child?.kill('SIGCONT'),
    /** Runs etcdctl against it, and gives the output. */
    async control(...words: string[]) {
      const secure = tls ? ['--cacert', tls.caFile, '--cert', tls.certFile, '--key', tls.keyFile] : [];
      return (await promisify(execFile)('etcdctl', ['--endpoints', url, ...secure, ...words], { env })).stdout;
    },
    async dispose() {
      await etcd.stop();
      await reaper.finish();
    },
  };
  return etcd;
}
