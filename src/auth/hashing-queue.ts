import type { PasswordHash } from '../catalog/definitions.ts';
import { hashPassword, matchesHash } from './passwords.ts';

export type PasswordJob =
  | { readonly password: Uint8Array; readonly algorithm: string }
  | { readonly password: Uint8Array; readonly stored: PasswordHash };

/** What a pool thread does with a job. */
export const runPasswordJob = (job: PasswordJob): PasswordHash | boolean =>
  'stored' in job ? matchesHash(job.password, job.stored) : hashPassword(job.password, job.algorithm);

export type PasswordPool = (job: PasswordJob) => Promise<PasswordHash | boolean>;

/** Gives the pool's threads to one origin after another, so that none can keep the others waiting. */
export class HashingQueue {
  /** In the order of their turns. */
  private readonly waiting = new Map<string, (() => Promise<void>)[]>();

  constructor(private idleThreads: number) {}

  run<T>(origin: string, work: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const line = this.waiting.get(origin) ?? [];
      line.push(() => work().then(resolve, reject));
      this.waiting.set(origin, line);
      if (this.idleThreads > 0) void this.serve();
    });
  }

  private async serve(): Promise<void> {
    this.idleThreads--;
    while (this.waiting.size > 0) {
      const [[origin, line]] = this.waiting;
      const next = line.shift() as () => Promise<void>;
      this.waiting.delete(origin);
      if (line.length > 0) this.waiting.set(origin, line);
      await next();
    }
    this.idleThreads++;
  }
}
