import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { startReaper } from './reaper.ts';

export const CLI = fileURLToPath(new URL('../../dist/src/cli/leveret.js', import.meta.url));

/** The developer's own settings must not reach a broker under test. */
export const cleanEnv = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^LEVERET_/.test(name)));

export const FREE_PORTS = ['--amqp-port', '0', '--http-port', '0', '--metrics-port', '0'];

export interface BrokerOptions {
  /** Two, unless `config` or `args` say otherwise, so that tests cross threads on any machine. */
  workers?: number;
  /** TOML text. The log level must be info or finer, as the port is read from the `ready` line. */
  config?: string;
  /** A folder given here is the caller's to remove. */
  dataDir?: string;
  args?: string[];
  env?: Record<string, string>;
}

export type TestBroker = Awaited<ReturnType<typeof startBroker>>;

/** Runs the built CLI on a free port. Rejects, with what the broker printed, if it exits before it is ready. */
export async function startBroker({ workers, config = '', dataDir, args = [], env = {} }: BrokerOptions = {}) {
  const home = mkdtempSync(join(tmpdir(), 'leveret-test-'));
  const configFile = join(home, 'leveret.toml');
  writeFileSync(configFile, config);
  const reaper = startReaper(home);
  let current: ReturnType<typeof launch>;

  const broker = {
    port: 0,
    httpPort: 0,
    metricsPort: 0,
    /** These are defined if `config` or `args` turn the listener on, best with port 0. */
    redisPort: undefined as number | undefined,
    amqpTlsPort: undefined as number | undefined,
    redisTlsPort: undefined as number | undefined,
    websocketPort: undefined as number | undefined,
    networkPort: undefined as number | undefined,
    clusterPort: undefined as number | undefined,
    url: '',
    httpUrl: '',
    configFile,
    pid: 0,
    dataDir: dataDir ?? join(home, 'data'),
    /** The parsed lines of every run so far. */
    logs: [] as Record<string, unknown>[],
    /** Gives the exit code, or null if a signal ended the process. */
    stop: () => current.end('SIGTERM'),
    kill: () => current.end('SIGKILL'),
    /** Stops the broker if it is running, and starts it on the same folder with new ports. */
    async restart(options: { workers?: number; config?: string } = {}) {
      await broker.stop();
      if (options.config !== undefined) writeFileSync(configFile, options.config);
      workers = options.workers ?? workers;
      await start();
    },
    /** Sends SIGHUP, after rewriting the config file if there is a new text, and gives what the reload logged. */
    async reload(text?: string) {
      if (text !== undefined) writeFileSync(configFile, text);
      const from = broker.logs.length;
      process.kill(broker.pid, 'SIGHUP');
      while (!broker.logs.slice(from).some(({ msg }) => /reload/.test(`${msg}`))) await sleep(10);
      return broker.logs.slice(from);
    },
    async dispose() {
      await broker.kill();
      await reaper.finish();
    },
  };

  async function start() {
    const workerCount = workers ?? (/^\s*workers\s*=/m.test(config) ? undefined : 2);
    const flags = ['--config', configFile, '--data-dir', broker.dataDir, ...FREE_PORTS];
    if (workerCount !== undefined) flags.push('--workers', String(workerCount));
    current = launch([...flags, ...args], env, broker.logs, reaper.watch);
    broker.pid = current.pid;
    broker.port = await current.port;
    const ready = broker.logs.findLast((entry) => entry.msg === 'ready');
    for (const name of Object.keys(broker)) if (name.endsWith('Port')) broker[name] = ready?.[name];
    broker.httpUrl = `http://127.0.0.1:${broker.httpPort}`;
    broker.url = `amqp://guest:guest@127.0.0.1:${broker.port}`;
  }

  try {
    await start();
  } catch (error) {
    await broker.dispose();
    throw error;
  }
  return broker;
}

function launch(flags: string[], env: object, logs: Record<string, unknown>[], onPid: (pid?: number) => void) {
  const child = spawn(process.execPath, [CLI, 'serve', ...flags], {
    env: { ...cleanEnv, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  onPid(child.pid);
  const exited = once(child, 'close').then(([code]): number | null => {
    onPid();
    return code;
  });

  let output = '';
  const port = new Promise<number>((resolve, reject) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on('line', (line) => {
        const entry = line.startsWith('{"level"') ? JSON.parse(line) : { msg: line };
        logs.push(entry);
        output += `\n${line}`;
        if (entry.msg === 'ready') resolve(entry.amqpPort);
      });
    }
    exited.then((code) => reject(new Error(`the broker exited with ${code} before it was ready:${output}`)), reject);
  });

  return {
    pid: child.pid as number,
    port,
    end(signal: NodeJS.Signals) {
      child.kill(signal);
      return exited;
    },
  };
}
