import type { Choices } from './choices.ts';
import type { Machine } from './machine.ts';
import type { Settings } from './settings.ts';
import { KiB } from './units.ts';

const MAX_DEFAULT_CONNECTIONS = 100_000;
/** Several times what an idle one takes, which leaves most of the budget for the rest. */
const BUDGET_BYTES_PER_CONNECTION = 64 * KiB;
/** Sockets beyond the limit that are kept long enough to be told so. Any more are closed unanswered. */
export const REFUSAL_SLOTS = 64;
/** The broker does not survive a log file that it cannot open, so clients never get the last descriptors. */
const RESERVED_FILES = 128;
const RESERVED_FILES_PER_WORKER = 16;
export const METRICS_MAX_CONNECTIONS = 32;
/** By default HTTP gets this share of the descriptors, within the two bounds. It never gets more than half. */
const HTTP_SHARE = 1 / 16;
const MIN_DEFAULT_HTTP_CONNECTIONS = 32;
const MAX_DEFAULT_HTTP_CONNECTIONS = 4096;

type Limits = Pick<Settings, 'maxConnections' | 'httpMaxConnections'>;

export function limitConnections(
  choices: Choices,
  { workers, memoryBudgetBytes }: Pick<Settings, 'workers' | 'memoryBudgetBytes'>,
  { openFiles }: Machine,
): Limits {
  function limit(field: keyof Limits, byDefault: number, files: number): number {
    const room = Math.max(1, Math.floor(files));
    const chosen = choices.values[field];
    if (chosen !== undefined && chosen > room) {
      choices.warnings.push(
        `${choices.origins[field]} is lowered to ${room}, as this process may open ${openFiles} files: raise ulimit -n`,
      );
    }
    return Math.min(room, chosen ?? Math.floor(byDefault));
  }

  const spare =
    openFiles - RESERVED_FILES - workers * RESERVED_FILES_PER_WORKER - REFUSAL_SLOTS - METRICS_MAX_CONNECTIONS;
  const httpShare = Math.min(
    Math.max(openFiles * HTTP_SHARE, MIN_DEFAULT_HTTP_CONNECTIONS),
    MAX_DEFAULT_HTTP_CONNECTIONS,
  );
  const httpMaxConnections = limit('httpMaxConnections', httpShare, spare / 2);
  const affordable = Math.min(memoryBudgetBytes / BUDGET_BYTES_PER_CONNECTION, MAX_DEFAULT_CONNECTIONS);
  return { httpMaxConnections, maxConnections: limit('maxConnections', affordable, spare - httpMaxConnections) };
}
