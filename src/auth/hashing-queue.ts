import type { PasswordHash } from '../catalog/definitions.ts';
import { hashPassword, matchesHash } from './passwords.ts';

export type PasswordJob =
  | { readonly password: Uint8Array; readonly algorithm: string }
  | { readonly password: Uint8Array; readonly stored: PasswordHash };

/** What a pool thread does with a job. */
export const runPasswordJob = (job: PasswordJob): PasswordHash | boolean =>
  'stored' in job ? matchesHash(job.password, job.stored) : hashPassword(job.password, job.algorithm);

export type PasswordPool = (job: PasswordJob) => Promise<PasswordHash | boolean>;
