import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { VARIABLE_PREFIX } from '../src/config/keys.ts';
import { messageOf, UsageError } from './errors.ts';
import { type Endpoint, PROTOCOLS, parseEndpoint } from './wire/endpoint.ts';
import { connectionsOf, type Workload } from './workload.ts';

const CLI = fileURLToPath(new URL('../src/cli/leveret.js', import.meta.url));
const KEPT_LOG_LINES = 20;
const FREE_PORTS = ['amqp', 'redis', 'http', 'metrics'].flatMap((listener) => [`--${listener}-port`, '0']);
/** By the key of the port in the "ready" line. */
const SCHEMES = {
  amqpPort: 'amqp',
  redisPort: 'redis',
  amqpTlsPort: 'amqps',
  redisTlsPort: 'rediss',
  websocketPort: 'ws',
};
/** Close to the default limit on connections. */
const MANY_CONNECTIONS = 9000;

export interface OwnLeveret {
  readonly workers: number;
  readonly endpoints: Endpoint[];
  readonly httpPort: number;
  readonly networkPort: number | undefined;
  /** Also removes the data folder. Gives what went wrong, if the broker did not exit cleanly. */
  stop(): Promise<string | undefined>;
}

/** Starts a broker on a temporary folder. Only `flags` and `variables` change its settings, not our own LEVERET_*. */
export async function startLeveret(
  flags: string[],
  timeoutMs: number,
  variables: Record<string, string> = {},
): Promise<OwnLeveret> {
  const dataDir = mkdtempSync(join(tmpdir(), 'leveret-bench-'));
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith(VARIABLE_PREFIX)));
  const args = [CLI, 'serve', '--data-dir', dataDir, ...FREE_PORTS, ...flags];
  const child = spawn(process.execPath, args, { env: { ...env, ...variables }, stdio: ['ignore', 'pipe', 'pipe'] });
  const exited = once(child, 'close');

  const log: string[] = [];
  const ready = new Promise<Record<string, number>>((resolve) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on('line', (line) => {
        if (log.push(line) > KEPT_LOG_LINES) log.shift();
        if (line.includes('"msg":"ready"')) resolve(JSON.parse(line));
      });
    }
  });

  const orKill = <T>(waiting: Promise<T>): Promise<T> => {
    const timer = setTimeout(() => child.kill('SIGKILL'), timeoutMs);
    return waiting.finally(() => clearTimeout(timer));
  };

  const stop = async (): Promise<string | undefined> => {
    child.kill('SIGTERM');
    const [code, signal] = await orKill(exited);
    rmSync(dataDir, { recursive: true, force: true });
    return code === 0 ? undefined : [`Leveret ended with ${signal ?? `exit code ${code}`}:`, ...log].join('\n');
  };

  const ports = await orKill(Promise.race([ready, exited.then(() => undefined)]));
  if (ports === undefined) throw new UsageError(`no "ready" line was logged. ${(await stop()) ?? ''}`);
  const endpoints = Object.entries(SCHEMES)
    .filter(([key]) => ports[key])
    .map(([key, scheme]) => parseEndpoint(`${scheme}://127.0.0.1:${ports[key]}`, 'Leveret'));
  return { endpoints, workers: ports.workers, httpPort: ports.httpPort, networkPort: ports.networkPort, stop };
}

/** Starts a broker with the listeners, and the room for connections, that these workloads need. */
export async function startLeveretFor(workloads: Workload[], flags: string[], timeoutMs: number): Promise<OwnLeveret> {
  const variables: Record<string, string> = {};
  const connections = Math.max(...workloads.map(connectionsOf));
  if (connections > MANY_CONNECTIONS) variables.LEVERET_AMQP_MAX_CONNECTIONS = String(connections + 100);
  if (workloads.some(({ carrier }) => carrier === 'websocket')) variables.LEVERET_WEBSOCKET_PORT = '0';
  if (!workloads.some(({ carrier }) => carrier === 'tls')) return startLeveret(flags, timeoutMs, variables);

  const folder = mkdtempSync(join(tmpdir(), 'leveret-bench-'));
  try {
    const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
    const ca = makeCertificate(cert, key);
    const tls = {
      LEVERET_TLS_CERT: cert,
      LEVERET_TLS_KEY: key,
      LEVERET_AMQP_TLS_PORT: '0',
      LEVERET_REDIS_TLS_PORT: '0',
    };
    const own = await startLeveret(flags, timeoutMs, { ...variables, ...tls });
    return { ...own, endpoints: own.endpoints.map((endpoint) => ({ ...endpoint, ca })) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function makeCertificate(cert: string, key: string): string {
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench -addext subjectAltName=IP:127.0.0.1';
  try {
    execFileSync('openssl', [...request.split(' '), '-out', cert, '-keyout', key], { stdio: 'pipe' });
  } catch (error) {
    throw new UsageError(`the TLS workloads need openssl to make a certificate: ${messageOf(error)}`);
  }
  return readFileSync(cert, 'utf8');
}

/** Starts two linked brokers, and gives their AMQP endpoints. */
export async function startLinkedPair(
  flags: string[],
  timeoutMs: number,
): Promise<Pick<OwnLeveret, 'stop'> & { upstream: Endpoint; endpoint: Endpoint }> {
  const secret = randomUUID();
  const start = (name: string, links: string): Promise<OwnLeveret> =>
    startLeveret(flags, timeoutMs, {
      LEVERET_NODE_NAME: name,
      LEVERET_NETWORK_SECRET: secret,
      LEVERET_NETWORK_LISTEN: '127.0.0.1:0',
      LEVERET_NETWORK_LINKS: links,
    });
  const far = await start('consumers', '[]');
  const near = await start('publishers', `127.0.0.1:${far.networkPort}`).catch(async (error) => {
    await far.stop();
    throw error;
  });
  const stop = async (): Promise<string | undefined> =>
    (await Promise.all([near.stop(), far.stop()])).filter(Boolean).join('\n') || undefined;
  const [upstream, endpoint] = [near, far].map(({ endpoints }) => endpoints[PROTOCOLS.indexOf('amqp')]);
  return { upstream, endpoint, stop };
}
