import { readFile } from 'node:fs/promises';
import type { Catalog } from '../catalog/catalog.ts';
import type { PasswordHash } from '../catalog/definitions.ts';
import type { Edit } from '../catalog/editor.ts';
import { StartupError } from '../config/startup-error.ts';
import type { Log } from '../transport/context.ts';
import { summarise } from './findings.ts';
import { planFile } from './plan-file.ts';
import type { ImportReport } from './report.ts';

/** The broker that is imported into. */
export interface ImportTarget {
  readonly catalog: Catalog;
  edit(edit: Edit): Promise<boolean>;
  hashPassword(password: Uint8Array): Promise<PasswordHash>;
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
    edits.push({ kind: 'put-user', name, password: await target.hashPassword(Buffer.from(text)) });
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
 * Throws a StartupError for a file that is unreadable or malformed. What cannot be honoured is logged and left out:
 * a queue that a client has since declared otherwise must not keep a broker from restarting.
 */
export async function importAtStart(target: ImportTarget, path: string, log: Log): Promise<void> {
  const bytes = await readFile(path).catch((error: Error) => {
    throw new StartupError(`definitions_file: ${path} cannot be read (${error.message})`);
  });
  const { report, refusal } = await importDefinitions(target, bytes, { isPartial: true });
  if (refusal !== undefined) throw new StartupError(`definitions_file: ${path}: ${refusal}`);
  logImport(log, { file: path }, report);
}
