import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { VARIABLE_PREFIX } from '../src/config/keys.ts';
import { UsageError } from './errors.ts';
import { type Endpoint, PROTOCOLS, type Protocol, parseEndpoint } from './wire/endpoint.ts';

const CLI = fileURLToPath(new URL('../src/cli/leveret.cjs', import.meta.url));
const KEPT_LOG_LINES = 20;
const FREE_PORTS = ['amqp', 'redis', 'http', 'metrics'].flatMap((listener) => [`--${listener}-port`, '0']);

export interface OwnLeveret {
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
  const ready = new Promise<Record<`${Protocol | 'http' | 'network'}Port`, number>>((resolve) => {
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
  const endpoints = PROTOCOLS.map((protocol) => ({
    ...parseEndpoint(`${protocol}://127.0.0.1`, 'Leveret'),
    port: ports[`${protocol}Port`],
  }));
  return { endpoints, httpPort: ports.httpPort, networkPort: ports.networkPort, stop };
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
