import { MessageChannel, type MessagePort, Worker } from 'node:worker_threads';
import type { Change } from '../catalog/definitions.ts';
import { FeedWriter } from '../catalog/feed.ts';
import { createArena } from '../shared-memory/arena.ts';
import { Doorbell } from '../shared-memory/doorbell.ts';
import type { HttpThread } from './http-thread.ts';
import type { MirrorSetup } from './mirror-thread.ts';
import { Rpc } from './rpc.ts';
import { type CommonSetup, createLinks, type MainApi, type WorkerApi, type WorkerSetup } from './wiring.ts';

/** The message path allocates little, so a small young generation costs no speed and saves tens of MiB a worker. */
const YOUNG_GENERATION_MIB = 12;

/** The worker threads, as the main thread sees them. */
export class Workers {
  /** Resolves if a worker dies, which the broker does not survive. */
  readonly failed: Promise<Error>;
  private readonly threads: Worker[];
  private readonly rpcs: Rpc<WorkerApi>[];
  readonly feed: FeedWriter;
  private readonly doorbells: Doorbell[];
  private isTerminating = false;

  constructor(
    common: CommonSetup,
    socketPorts: readonly MessagePort[],
    http: HttpThread,
    mirrors: readonly MirrorSetup[] | undefined,
    apiFor: (worker: number) => MainApi,
  ) {
    const { settings } = common;
    const arena = createArena(settings.arenaBytes, settings.workers);
    const links = createLinks(settings.workers, settings.ringBytes);
    const feeds = links.map(() => new MessageChannel());
    this.feed = new FeedWriter([...feeds.map((channel) => channel.port1), http.feedPort]);
    this.doorbells = links[0].map((ends) => new Doorbell(ends.doorbell));
    this.threads = links.map((ends, index) => {
      const feed = { memory: this.feed.memory, port: feeds[index].port2 };
      const mirror = mirrors?.[index];
      const setup: WorkerSetup = {
        ...common,
        index,
        mirror,
        arena,
        links: ends,
        feed,
        socketPort: socketPorts[index],
        httpPort: http.workerPorts[index],
      };
      const ports = [
        feed.port,
        setup.socketPort,
        setup.httpPort,
        ...ends.flatMap((link) => [link.outPort, link.inPort]),
      ];
      if (mirror !== undefined) ports.push(mirror.port);
      return new Worker(new URL('./worker.js', import.meta.url), {
        name: `worker-${index}`,
        workerData: setup,
        transferList: [...new Set(ports)],
        resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MIB },
      });
    });
    this.rpcs = this.threads.map((thread, index) => new Rpc(thread, apiFor(index)));
    this.failed = new Promise((resolve) => {
      this.threads.forEach((thread, index) => {
        thread.on('error', resolve);
        thread.on(
          'exit',
          (code) => this.isTerminating || resolve(new Error(`worker ${index} exited with code ${code}`)),
        );
      });
    });
  }

  publish(changes: Change[]): void {
    this.feed.publish(changes);
    for (const doorbell of this.doorbells) doorbell.ring();
  }

  /** Resolves once every worker has done the step, and rejects if one dies. */
  async all<N extends keyof WorkerApi>(
    step: N,
    ...args: Parameters<WorkerApi[N]>
  ): Promise<Awaited<ReturnType<WorkerApi[N]>>[]> {
    const outcome = await Promise.race([Promise.all(this.rpcs.map((rpc) => rpc.call(step, ...args))), this.failed]);
    if (!Array.isArray(outcome)) throw outcome;
    return outcome;
  }

  async terminate(): Promise<void> {
    this.isTerminating = true;
    await Promise.all(this.threads.map((thread) => thread.terminate()));
  }
}
