// Looks at and damages a stopped broker's files. It reads them as the broker does, not as check and repair do.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Catalog } from '../../src/catalog/catalog.ts';
import { readJournal } from '../../src/catalog/journal.ts';
import { bodyStartOf, sizeOf } from '../../src/codec/message.ts';
import { Region } from '../../src/shared-memory/region.ts';
import { BatchReader } from '../../src/storage/batch.ts';
import { readCheckpoint } from '../../src/storage/checkpoint.ts';
import { localDisk, reading } from '../../src/storage/disk.ts';
import { readRecords } from '../../src/storage/log-records.ts';
import { replay } from '../../src/storage/replay.ts';
import { listSegments } from '../../src/storage/segment.ts';
import { scratchFolder } from '../node/scratch.ts';
import { labelOf } from './commands.ts';

/** The paths of the files whose names match. Those that a repair has kept are left out. */
export function filesOf(folder: string, pattern = /./): string[] {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { withFileTypes: true })
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return entry.name.startsWith('damaged-') ? [] : filesOf(path, pattern);
      return entry.isFile() && pattern.test(entry.name) && !entry.name.startsWith('ballast') ? [path] : [];
    })
    .sort();
}

export const bytesOf = (paths: string[]) =>
  paths.reduce((sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0);

export const contentsOf = (folder: string) => filesOf(folder).map((path) => [path, readFileSync(path, 'base64')]);

export const copyData = (from: string, to: string) =>
  cpSync(from, to, { recursive: true, filter: (path) => !/\/(lock|ballast[^/]*)$/.test(path) });

export function copyOf(folder: string) {
  const copy = join(scratchFolder(), 'data');
  copyData(folder, copy);
  return copy;
}

export function edit(path: string, change: (bytes: Buffer) => unknown) {
  const bytes = readFileSync(path);
  change(bytes);
  writeFileSync(path, bytes);
}

export const flip = (path: string, offset: number) => edit(path, (bytes) => (bytes[offset] ^= 0x55));

export interface Stored {
  queue: string;
  label: string;
  /** The batch that has the message, and where its body starts. */
  path: string;
  start: number;
  end: number;
  bodyAt: number;
}

function readPage(file, page) {
  const found = new Map<number, Omit<Stored, 'queue'>>();
  reading(localDisk, file.path, (opened) => {
    const reader = new BatchReader(opened, file.salt);
    for (let start = page.start; start < page.end;) {
      const batch = reader.read(start, true);
      if (batch === undefined) throw new Error(`${file.path} has no batch at ${start}`);
      const { end, records, messages } = batch;
      const region = new Region(messages);
      let offset = 0;
      readRecords(records, {
        messages(first, count) {
          for (let seq = first; seq < first + count; seq++) {
            const bodyStart = bodyStartOf(region, offset);
            offset += sizeOf(region, offset);
            const label = labelOf(messages.subarray(bodyStart, offset));
            found.set(seq, { label, path: file.path, start, end, bodyAt: end - messages.length + bodyStart });
          }
        },
      });
      start = end;
    }
  });
  return found;
}

/** Every message of every queue. Throws if one cannot be read. */
export function storedIn(folder: string): Stored[] {
  const { snapshot } = readJournal(localDisk, folder);
  const catalog = new Catalog();
  for (const change of snapshot.changes) catalog.apply(change);
  const ids = [...catalog.queuesByHandle.values()].map((queue) => queue.definition.id);
  const stored: Stored[] = [];
  for (let number = 0; number < snapshot.partitionCount; number++) {
    const { state, segments } = replay(localDisk, join(folder, `partition-${number}`), ids);
    const fileOf = (page) => segments.find(({ id }) => id === page.segment);
    const messages = new Map(state.pages.flatMap((page) => [...readPage(fileOf(page), page)]));
    for (const [id, { lanes }] of state.queues) {
      const queue = catalog.queueById(id).definition.name;
      for (const { runs } of lanes.values()) {
        runs.forEach((first, count) => {
          for (let seq = first; seq < first + count; seq++) {
            if (!messages.has(seq)) throw new Error(`${queue} holds message ${seq}, which is not in its page`);
            stored.push({ queue, ...messages.get(seq) });
          }
        });
      }
    }
  }
  return stored;
}

/** Deletes the settled segments that a broker keeps to write over. */
export function dropSpares(dataDir: string) {
  for (const folder of filesOf(dataDir, /^checkpoint$/).map(dirname)) {
    const { lastSegment, pages } = readCheckpoint(localDisk, folder);
    for (const { id, path, isCompacted } of listSegments(localDisk, folder)) {
      if (!isCompacted && id < lastSegment && !pages.some((page) => page.segment === id)) rmSync(path);
    }
  }
}

export const labelsIn = (stored: Stored[], queue: string) =>
  stored.filter((message) => message.queue === queue).map(({ label }) => label);
