/** The files of a data folder that replicas keep. They are named by their paths within it. */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { CHECKPOINT_NAME } from '../storage/checkpoint.ts';
import { type DiskFile, localDisk } from '../storage/disk.ts';
import { listSegments } from '../storage/segment.ts';

/** The data folder itself, with the catalog. */
export const ROOT = '.';
export const DRAFT = '.draft';

const MIRRORED = /^((format|catalog)|partition-\d{1,2}\/(checkpoint|[0-9a-f-]{23}\.(segment|compacted)))(\.draft)?$/;

export const isMirrored = (name: string): boolean => MIRRORED.test(name);

/** The pool writes these, so they are copied when they are complete, and appear on a follower whole or not at all. */
export const isWrittenWhole = (name: string): boolean => name.endsWith(CHECKPOINT_NAME) || name.endsWith('.compacted');

export const partitionName = (number: number): string => `partition-${number}`;

export const listMirrored = (dataDir: string, folder: string): string[] =>
  localDisk
    .list(join(dataDir, folder))
    .map((name) => join(folder, name))
    .filter(isMirrored);

/** Other threads remove files, so one that has just been listed may be gone. */
export const sizeIfThere = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.size;

export function openIfThere(path: string): DiskFile | undefined {
  try {
    return localDisk.open(path, 'read');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

/**
 * For each file of a partition that will not change again, a text that is the same on two nodes only if the file is.
 * Names have a random part, and a segment is complete before its successor is begun.
 */
export function fingerprints(dataDir: string, folder: string): [name: string, print: string][] {
  const files = listSegments(localDisk, join(dataDir, folder));
  const nameOf = (path: string): string => path.slice(dataDir.length + 1);
  const segments = files.filter((file) => !file.isCompacted);
  return [
    ...segments.slice(1).map((next, index): [string, string] => [nameOf(segments[index].path), nameOf(next.path)]),
    ...files
      .filter((file) => file.isCompacted)
      .map(({ path }): [string, string] => [nameOf(path), `${sizeIfThere(path)}`]),
  ];
}
