import { createServer } from 'node:net';
import { MessageChannel, type MessagePort, Worker } from 'node:worker_threads';
import type { Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import { MiB } from '../config/units.ts';
import type { HttpPorts, ListenFailure } from '../http/server/listeners.ts';
import type { MainCalls } from '../http/services.ts';
import type { TlsOptions } from '../transport/tls-files.ts';
import { listen } from './acceptor.ts';
import type { HttpApi, HttpSetup, HttpStart } from './http-wiring.ts';
import type { Logger } from './logger.ts';
import { Rpc } from './rpc.ts';
import type { Update } from './wiring.ts';

const CLOSE_AT_EXIT_MS = 3000;

/** Requests that wait for a confirm outlive a small young generation, and are then costly to collect. */
const youngGenerationMib = ({ memoryBudgetBytes }: Settings): number =>
  Math.min(96, Math.max(12, Math.floor(memoryBudgetBytes / MiB / 64)));

/** The HTTP thread, as the main thread sees it. It loads and listens while the broker recovers. */
export class HttpThread {
  /** Resolves if the thread dies, which the broker does not survive. */
  readonly failed: Promise<Error>;
  /** For the catalog's feed, and for each worker to serve `WorkerCalls` on. */
  readonly feedPort: MessagePort;
  readonly workerPorts: MessagePort[];
  private readonly thread: Worker;
  private readonly rpc: Rpc<HttpApi>;
  private readonly listening: Promise<HttpPorts | ListenFailure>;
  private readonly closed = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  private isTerminating = false;

  constructor(
    private readonly settings: Settings,
    tls: TlsOptions | undefined,
    api: MainCalls,
    socketPort?: MessagePort,
  ) {
    // uWebSockets.js reads this from the process's environment, of which a thread has only a copy. Its default of
    // 4 KiB is too little for the cookies that other programs on the same host set.
    process.env.UWS_HTTP_MAX_HEADERS_SIZE ??= '16384';
    const feed = new MessageChannel();
    const channels = Array.from({ length: settings.workers }, () => new MessageChannel());
    this.feedPort = feed.port1;
    this.workerPorts = channels.map(({ port1 }) => port1);
    const workerPorts = channels.map(({ port2 }) => port2);
    const setup: HttpSetup = { settings, tls, socketPort, feedPort: feed.port2, workerPorts, closed: this.closed };
    this.thread = new Worker(new URL('./http-main.js', import.meta.url), {
      name: 'http',
      workerData: setup,
      transferList: [feed.port2, ...workerPorts, ...(socketPort ? [socketPort] : [])],
      resourceLimits: { maxYoungGenerationSizeMb: youngGenerationMib(settings) },
    });
    this.failed = new Promise((resolve) => {
      this.thread.on('error', resolve).on('exit', (code) => {
        process.off('exit', this.closeAtExit);
        if (!this.isTerminating) resolve(new Error(`the HTTP thread exited with code ${code}`));
      });
    });
    process.on('exit', this.closeAtExit);
    this.rpc = new Rpc(this.thread, api);
    this.listening = this.rpc.call('listen');
  }

  /** Throws a StartupError if a port cannot be had. */
  async ports(log: Logger): Promise<HttpPorts> {
    const outcome = await this.unlessFailed(this.listening);
    if (!('problem' in outcome)) return outcome;
    if (outcome.listener !== undefined) {
      // uWebSockets.js does not say why it cannot listen, and trying again here does.
      const probe = createServer();
      await listen(probe, outcome.listener, this.settings.bind, this.settings[`${outcome.listener}Port`], log);
      probe.close();
    }
    throw new StartupError(outcome.problem);
  }

  /** Until now, every request is answered with a 503. */
  start(start: HttpStart): Promise<void> {
    return this.unlessFailed(this.rpc.call('start', start));
  }

  reload(update: Update): Promise<void> {
    return this.unlessFailed(this.rpc.call('reload', update));
  }

  /** Comes before the workers stop, since requests that are under way need them. */
  drain(): Promise<void> {
    return this.unlessFailed(this.rpc.call('drain'));
  }

  async terminate(): Promise<void> {
    await Promise.race([this.rpc.call('close'), this.failed]);
    this.isTerminating = true;
    await this.thread.terminate();
  }

  /** uWebSockets.js aborts the process if its thread is ended with sockets open, as `process.exit` would do. */
  private readonly closeAtExit = (): void => {
    this.rpc.tell('close');
    Atomics.wait(this.closed, 0, 0, CLOSE_AT_EXIT_MS);
  };

  private unlessFailed<T>(step: Promise<T>): Promise<T> {
    return Promise.race([step, this.failed.then((error) => Promise.reject(error))]);
  }
}
