/**
 * Each step leaves a folder that another repair can finish: the damaged files are copied before anything changes, and
 * the catalog has every recovered queue before a partition is rewritten.
 */
import { dirname, join, relative } from 'node:path';
import { encodeSnapshot } from '../../catalog/journal.ts';
import type { FirstUser } from '../../catalog/seed.ts';
import { makePartitionFolders, writeFormat } from '../../node/data-folder.ts';
import { type Disk, localDisk, replaceFile } from '../../storage/disk.ts';
import { copyFile } from '../../storage/inspect/copy-file.ts';
import { forgiving } from '../../storage/inspect/forgiving-disk.ts';
import { mend } from '../../storage/inspect/mend.ts';
import { type FolderOptions, say, settingsOf } from '../folder-command.ts';
import { FolderSurvey, withStoppedFolder } from './folder-survey.ts';
import { countLines, damageLines, entriesOf, lostCounts, nameOf } from './report.ts';

const REPORT_NAME = 'report.txt';
const NO_QUEUE = 0;

function* lossLines(survey: FolderSurvey): Generator<string> {
  const { catalog } = survey;
  if (catalog.damage.some((damage) => damage.losesRecords)) {
    yield 'may be lost: declarations of queues, exchanges and bindings; deleted ones may be back';
    yield 'may be lost: changes to vhosts, users, passwords, permissions and policies; review who has access';
  }
  if (catalog.isReseeded) yield 'lost: every administrator; the default user is back, with the configured password';
  for (const name of catalog.restoredVhosts) yield `lost: the description, tags and limits of vhost '${name}'`;
  for (const binding of catalog.droppedBindings) yield `lost: the binding ${binding}`;
  for (const queue of survey.recovered) {
    yield `lost: the name, arguments and bindings of a queue; its messages are in ${nameOf(queue)}`;
  }
  for (const [number, partition] of survey.partitions.entries()) {
    const lost = lostCounts(partition);
    const losesRecords = partition.damage.some((damage) => damage.losesRecords);
    for (const queue of survey.queuesOf(number)) {
      const count = lost.get(queue.id);
      if (count !== undefined) yield `lost: ${entriesOf(queue, count)} of ${nameOf(queue)}`;
      if (losesRecords)
        yield `uncertain: ${nameOf(queue)} may lack messages, and acknowledged ones may come back twice`;
    }
    if (partition.strays.length === 0) continue;
    yield `saved: messages whose queues are unknown, acknowledged or not, are in ${nameOf(survey.strayQueue(number))}`;
  }
}

/** Gives the folder that they are kept in. */
async function keepDamaged(disk: Disk, folder: string, survey: FolderSurvey, report: string[]): Promise<string> {
  const kept = join(folder, `damaged-${new Date().toISOString().replaceAll(':', '-')}`);
  disk.makeFolder(kept);
  for (const path of new Set(survey.damage.flatMap((damage) => damage.path ?? []))) {
    const copy = join(kept, relative(folder, path));
    disk.makeFolder(dirname(copy));
    await copyFile(disk, path, copy);
    await disk.syncFolder(dirname(copy));
  }
  await replaceFile(disk, join(kept, REPORT_NAME), [Buffer.from(`${report.join('\n')}\n`)]);
  await disk.syncFolder(folder);
  return kept;
}

/** The caller holds the folder's lock. */
export async function repairFolder(
  disk: Disk,
  folder: string,
  segmentBytes: number,
  tell: (line: string) => void,
  firstUser?: FirstUser,
): Promise<void> {
  const survey = new FolderSurvey(disk, folder, firstUser);
  if (survey.damage.length === 0) return tell(`${folder} is sound: there is nothing to repair`);
  const { catalog, partitions } = survey;
  const report = [...damageLines(survey), ...lossLines(survey)];
  const strayIds = partitions.map(({ strays }, number) =>
    strays.length > 0 ? survey.strayQueue(number).id : NO_QUEUE,
  );
  for (const line of report) tell(line);
  tell(`the damaged files and this report are kept in ${await keepDamaged(disk, folder, survey, report)}`);

  if (survey.formatDamage.length > 0) await writeFormat(disk, folder);
  await makePartitionFolders(disk, folder, catalog.partitionCount);
  if (catalog.damage.length > 0 || strayIds.some((id) => id !== NO_QUEUE)) {
    await replaceFile(disk, catalog.path, encodeSnapshot(catalog.snapshot()));
  }
  for (const [number, partition] of partitions.entries()) {
    if (partition.damage.length > 0) await mend(disk, partition, segmentBytes, strayIds[number]);
  }

  const after = new FolderSurvey(disk, folder);
  if (after.damage.length > 0) throw new Error(`the repair left damage: ${after.damage[0].text}`);
  for (const line of countLines(after)) tell(line);
  tell(`${folder} is repaired`);
}

/** Gives the exit code. */
export async function repair(options: FolderOptions): Promise<number> {
  const settings = settingsOf(options);
  const { dataDir, segmentBytes } = settings;
  await withStoppedFolder(dataDir, () => repairFolder(forgiving(localDisk), dataDir, segmentBytes, say, settings));
  return 0;
}
