import { readFile } from 'node:fs/promises';
import { Catalog } from '../catalog/catalog.ts';
import type { PasswordHash } from '../catalog/definitions.ts';
import type { Edit } from '../catalog/editor.ts';
import { GUEST, seedChanges } from '../catalog/seed.ts';
import type { Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import type { Log } from '../transport/context.ts';
import { summarise } from './findings.ts';
import { planFile } from './plan-file.ts';
import type { ImportReport } from './report.ts';

/** The broker that is imported into. */
export interface ImportTarget {
  readonly catalog: Catalog;
  edit(edit: Edit): Promise<boolean>;
  hashPassword(password: string): Promise<PasswordHash>;
}

export interface ImportOptions {
  /** The file is that of one vhost, and goes into this one. */
  readonly vhost?: string | undefined;
  /** Loads the rest if something cannot be honoured. */
  readonly isPartial?: boolean;
  readonly isDryRun?: boolean;
}

export interface ImportOutcome {
  readonly report: ImportReport;
  /** Defined if the file is refused: why, in one line. */
  readonly refusal?: string;
}

/** Checks the whole file, and then makes all its changes in one commit or none of them. It never deletes. */
export async function importDefinitions(
  target: ImportTarget,
  bytes: Uint8Array,
  { vhost, isPartial = false, isDryRun = false }: ImportOptions,
): Promise<ImportOutcome> {
  const { edits, passwords, changed, problems, faults, notes } = planFile(target.catalog, bytes, vhost);
  // What follows from a fault, such as the bindings of a malformed queue, would only bury it.
  if (faults.length > 0) {
    return { report: { imported: false, changed: {}, problems: faults, notes: [] }, refusal: summarise(faults) };
  }
  const report = { imported: false, changed, problems, notes: notes.list() };
  if (problems.length > 0 && !isPartial) {
    return { report, refusal: `${summarise(problems)}. A partial import (?partial=true) loads the rest` };
  }
  if (isDryRun) return { report };
  for (const [name, text] of passwords) {
    edits.push({ kind: 'put-user', name, password: await target.hashPassword(text) });
  }
  if (edits.length > 0) await target.edit({ kind: 'batch', edits });
  return { report: { ...report, imported: true } };
}

export function logImport(log: Log, source: object, { changed, problems, notes }: ImportReport): void {
  for (const problem of problems) log('warn', problem, 'definitions: left out');
  for (const note of notes) log('info', note, 'definitions: differs from RabbitMQ');
  log('info', { ...source, changed, leftOut: problems.length }, 'definitions imported');
}

/**
 * Throws a StartupError for a file that is unreadable or malformed. What cannot be honoured is left out: a queue that a
 * client has since declared otherwise must not keep a broker from restarting.
 */
async function importFile(target: ImportTarget, path: string, isDryRun: boolean): Promise<ImportReport> {
  const bytes = await readFile(path).catch((error: Error) => {
    throw new StartupError(`definitions: ${path} cannot be read (${error.message})`);
  });
  const { report, refusal } = await importDefinitions(target, bytes, { isPartial: true, isDryRun });
  if (refusal !== undefined) throw new StartupError(`definitions: ${path}: ${refusal}`);
  return report;
}

export async function importAtStart(target: ImportTarget, path: string, log: Log): Promise<void> {
  logImport(log, { file: path }, await importFile(target, path, false));
}

/** A line for each thing that a start on a new data folder would leave out. Throws as that start would. */
export async function checkAtStart({ definitionsFile, defaultUser }: Settings): Promise<string[]> {
  if (definitionsFile === undefined) return [];
  const catalog = new Catalog(false);
  // The password does not matter here, and guest's is quick to hash.
  for (const change of seedChanges({ ...GUEST, defaultUser })) catalog.apply(change);
  const { problems } = await importFile({ catalog } as ImportTarget, definitionsFile, true);
  return problems.map(({ what, why }) => `definitions: ${what} would be left out: ${why}`);
}
