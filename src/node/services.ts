import { Doorkeeper } from '../auth/doorkeeper.ts';
import type { PasswordPool } from '../auth/hashing-queue.ts';
import type { Authority } from '../catalog/authority.ts';
import type { Settings } from '../config/settings.ts';
import { systemClock } from '../queue/clock.ts';
import type { JobInput, JobName, JobOutcome } from '../storage/jobs.ts';
import type { Leading } from './leading.ts';
import type { Logger } from './logger.ts';
import type { Monitor } from './monitor.ts';
import { Pool } from './pool.ts';
import type { MainApi } from './wiring.ts';

/** What the main thread does for the others. */
export class Services {
  readonly doorkeeper: Doorkeeper;
  private readonly jobs: Pool<{ name: JobName; input: JobInput<JobName> }, JobOutcome>;
  private readonly hashers: Pool<Parameters<PasswordPool>[0], Awaited<ReturnType<PasswordPool>>>;

  constructor(
    private readonly settings: Settings,
    private readonly authority: Authority,
    private readonly monitor: Monitor,
    private readonly log: Logger,
  ) {
    const poolThreads = Math.ceil(settings.workers / 2);
    this.jobs = new Pool('./pool-jobs.js', poolThreads);
    this.hashers = new Pool('./pool-passwords.js', poolThreads);
    this.doorkeeper = new Doorkeeper({
      catalog: authority.catalog,
      settings,
      clock: systemClock,
      pool: (job) => this.hashers.run(job),
      poolThreads,
      warn: (fields, message) => log.warn(fields, message),
    });
  }

  apiFor(worker: number): MainApi {
    const { authority, doorkeeper, jobs, monitor, log } = this;
    return {
      edit: (edit) => authority.edit(edit, worker),
      verify: (attempt) => doorkeeper.verify(attempt),
      hashPassword: (text, algorithm) => doorkeeper.hash(text, algorithm),
      async runJob(name, input) {
        const { result, damage } = await jobs.run({ name, input });
        if (damage !== undefined) monitor.damaged(damage, undefined);
        return result;
      },
      damaged: (what, queue) => monitor.damaged(what, queue),
      log: (level, fields, message) => log[level](fields, message),
    };
  }

  apiForHttp(role: Leading | undefined) {
    const { edit, verify, hashPassword, log } = this.apiFor(0);
    return {
      edit,
      verify,
      hashPassword,
      log,
      problems: () => this.monitor.problems,
      clusterStatus: async () => role?.status(),
    };
  }

  /** Imports the definitions file, if the settings name one. */
  async loadDefinitions(): Promise<void> {
    const file = this.settings.definitionsFile;
    if (file === undefined) return;
    const { importAtStart } = await import('../definitions/import.ts');
    const { edit, hashPassword, log } = this.apiFor(0);
    await importAtStart({ catalog: this.authority.catalog, edit, hashPassword }, file, log);
  }

  async close(): Promise<void> {
    await Promise.all([this.jobs.close(), this.hashers.close()]);
  }
}
