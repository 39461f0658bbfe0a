/// <reference lib="esnext.disposable" preserve="true" />
/** The package's entry point. It loads only Node's own modules, and its types need no other package. */
import { type ChildProcess, fork } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Report } from './node/embedded.ts';

export interface BrokerOptions {
  /** The AMQP port. This and the next two are free ones unless set. */
  readonly port?: number;
  readonly httpPort?: number;
  readonly metricsPort?: number;
  /** These two listeners are off unless set. 0 picks a free port. */
  readonly redisPort?: number;
  readonly websocketPort?: number;
  /** Kept when the broker stops. The default is a temporary folder, which is not. */
  readonly dataDir?: string;
  /** 1 unless set. */
  readonly workers?: number;
  /** Vhosts, users, queues and the like to start with: the path of an exported file, or its parsed JSON. */
  readonly definitions?: string | object;
  /** The text of a config file, which the options above beat. `LEVERET_*` variables are not read. */
  readonly config?: string;
  /** Gets each line of the log. Without it the broker prints nothing. */
  readonly onLog?: (entry: LogEntry) => void;
}

export interface LogEntry {
  readonly level: 'trace' | 'debug' | 'info' | 'warn' | 'error' | 'fatal';
  readonly time: string;
  readonly msg: string;
  readonly [field: string]: unknown;
}

export interface BrokerAddresses {
  /** With the default user's name and password, as in `amqp://guest:guest@127.0.0.1:41234`. */
  readonly url: string;
  readonly port: number;
  /** The dashboard. The API is under `/api`. */
  readonly httpUrl: string;
  readonly httpPort: number;
  readonly metricsPort: number;
  /** Each of these is there if its listener is on. */
  readonly redisPort?: number;
  readonly websocketPort?: number;
  readonly amqpTlsPort?: number;
  readonly redisTlsPort?: number;
  readonly networkPort?: number;
  readonly dataDir: string;
}

export interface Broker extends BrokerAddresses, AsyncDisposable {
  /** Resolves once the broker has ended, to the cause if it failed. It never rejects. */
  readonly closed: Promise<Error | undefined>;
  /** Closes the clients, and resolves once the ports and the data folder are free. Rejects if the broker has failed. */
  stop(): Promise<void>;
}

/**
 * Starts a broker, and resolves once it accepts connections. It runs in a child process, so that it shares no heap,
 * signals, V8 flags or fake timers with the caller. It does not keep the caller alive, and stops when the caller ends.
 */
export async function startBroker({ onLog, ...options }: BrokerOptions = {}): Promise<Broker> {
  const child = fork(join(import.meta.dirname, 'node', 'embedded.js'), {
    execArgv: [],
    env: { UV_THREADPOOL_SIZE: '16', ...process.env },
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    // Out of the terminal's process group: what Ctrl-C does is for the caller to decide.
    detached: true,
  });
  const { ready, closed } = follow(child, onLog);
  tell(child, options);
  const addresses = await ready;
  child.unref();
  child.channel?.unref();

  async function stop(): Promise<void> {
    child.ref();
    child.channel?.ref();
    tell(child, 'stop');
    const failure = await closed;
    if (failure !== undefined) throw failure;
  }
  return { ...addresses, closed, stop, [Symbol.asyncDispose]: stop };
}

/** A message that cannot be sent means that the child has ended, which `follow` reports. */
const tell = (child: ChildProcess, message: object | string): void => void child.send(message, () => {});

function follow(child: ChildProcess, onLog: BrokerOptions['onLog']) {
  let failure: Error | undefined;
  let scratch: string | undefined;
  const closed = new Promise<Error | undefined>((resolve) => {
    child.on('error', resolve).on('close', (code, signal) => {
      if (code === 0) return resolve(undefined);
      if (scratch !== undefined) rmSync(scratch, { recursive: true, force: true });
      resolve(failure ?? new Error(`the broker ended with ${signal ?? `exit code ${code}`}`));
    });
  });
  const ready = new Promise<BrokerAddresses>((resolve, reject) => {
    child.on('message', (report: Report) => {
      if ('scratch' in report) scratch = report.scratch;
      else if ('ready' in report) resolve(report.ready);
      else if ('failure' in report) failure = new Error(report.failure);
      else if ('log' in report) onLog?.(JSON.parse(report.log));
    });
    void closed.then((cause) => reject(cause ?? new Error('the broker was stopped before it was ready')));
  });
  return { ready, closed };
}
