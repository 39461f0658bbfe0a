import type { Piscina } from 'piscina';

const IDLE_MS = 10_000;
const YOUNG_GENERATION_MIB = 3;

/** Threads for long jobs. None exists, and the library is not even loaded, until there is one. */
export class Pool<Job, Result> {
  private piscina: Promise<Piscina> | undefined;
  private isClosed = false;

  /** `entry` is a module of this folder whose default export runs a job. */
  constructor(
    private readonly entry: string,
    private readonly maxThreads: number,
  ) {}

  /** A job that `close` cuts off never settles: whoever waits for it is being stopped too. */
  async run(job: Job): Promise<Result> {
    if (this.isClosed) return new Promise(() => {});
    this.piscina ??= import('piscina').then(
      ({ Piscina }) =>
        new Piscina({
          filename: new URL(this.entry, import.meta.url).href,
          minThreads: 0,
          maxThreads: this.maxThreads,
          idleTimeout: IDLE_MS,
          resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MIB },
        }),
    );
    return (await this.piscina)
      .run(job)
      .catch((error) => (this.isClosed ? new Promise(() => {}) : Promise.reject(error)));
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await (await this.piscina)?.destroy();
  }
}
