import { dirname } from 'node:path';
import { MESSAGE_HEADER_BYTES } from '../codec/message.ts';
import { DamageError } from './batch.ts';
import type { LogState } from './checkpoint.ts';
import { type Disk, reading } from './disk.ts';
import { forEachHeld } from './log-fold.ts';
import { Page } from './page.ts';
import { type Replayed, replay, type TornTail } from './replay.ts';
import type { Segment } from './segment.ts';

const REWRITE_BYTES = 1024 * 1024;

export interface Recovery {
  readonly state: LogState;
  readonly pages: Page[];
  /** The files that remain. */
  readonly segments: Segment[];
  readonly tornTail: TornTail | undefined;
}

function recoverPages(state: LogState, segments: Segment[], folder: string): Page[] {
  const segmentsById = new Map(segments.map((segment) => [segment.id, segment]));
  // Each queue adds one at the start of a stretch and takes it off at the end. Whole pages need no array for that.
  const wholeHolders = new Int32Array(state.pages.length);
  const steps = new Map<number, Int32Array>();
  forEachHeld(state, (index, start, end) => {
    const { count } = state.pages[index];
    if (end - start === count) wholeHolders[index]++;
    else {
      const pageSteps = steps.get(index) ?? new Int32Array(count + 1);
      steps.set(index, pageSteps);
      pageSteps[start]++;
      pageSteps[end]--;
    }
  });
  return state.pages.map(({ firstSeq, count, segment: id, start, end, messageCount }, index) => {
    const segment = segmentsById.get(id);
    if (segment === undefined)
      throw new DamageError(folder, 0, `file number ${Math.floor(id / 2).toString(16)} is missing`);
    if (segment.sizeBytes < end) throw new DamageError(segment.path, segment.sizeBytes, 'the file ends too soon');
    segment.livePages++;
    const page = new Page(firstSeq);
    page.count = page.live = count;
    page.holders = wholeHolders[index];
    page.logged = { segment, start, end, messageCount, smallestBytes: MESSAGE_HEADER_BYTES, pageLive: messageCount };
    page.isOnDisk = true;
    const counts = steps.get(index);
    if (counts !== undefined) {
      for (let at = 0, holders = wholeHolders[index]; at < count; at++) {
        holders += counts[at];
        counts[at] = holders;
        if (holders === 0) page.live--;
      }
      page.moveOut(counts);
    }
    return page;
  });
}

/** A sync alone would not do: after one has failed, Linux still shows the data but no longer tries to write it. */
async function writeAgain(disk: Disk, path: string, { start, end }: Replayed['unproven']): Promise<void> {
  const file = disk.open(path, 'write');
  try {
    const buffer = Buffer.allocUnsafeSlow(Math.min(end - start, REWRITE_BYTES));
    for (let at = start; at < end; at += buffer.length) {
      file.write([buffer.subarray(0, file.read(buffer.subarray(0, end - at), at))], at);
    }
    await file.sync();
  } finally {
    file.close();
  }
}

/** Reads a partition's folder, and leaves it ready for a new segment, which is what cuts off a torn tail. */
export async function recover(
  disk: Disk,
  folder: string,
  queueIds: number[],
  nextQueueId: number,
  isInDoubt = false,
): Promise<Recovery> {
  const { state, segments, tornTail, unproven, highestQueueId } = replay(disk, folder, queueIds);
  // A queue is in the catalog's file before any log names it, so this one was lost there, not deleted.
  if (highestQueueId >= nextQueueId) {
    throw new DamageError(dirname(folder), 0, `its catalog ends before queue ${highestQueueId}, which ${folder} has`);
  }
  for (const segment of segments) segment.sizeBytes = reading(disk, segment.path, (file) => file.size());
  const pages = recoverPages(state, segments, folder);

  // After a kill, what was just read may be only in the page cache. Nothing may depend on it until it is durable.
  const tail = segments.findLast((segment) => !segment.isCompacted);
  if (tail !== undefined) await writeAgain(disk, tail.path, unproven);
  await disk.syncFolder(folder);
  const isLeftOver = (segment: Segment): boolean =>
    segment.isCompacted ? segment.livePages === 0 : segment.firstBatch === state.nextBatch;
  for (const { path } of segments.filter(isLeftOver)) await disk.remove(path);
  await disk.syncFolder(folder);

  const inDoubtBelow = state.isStopped && !isInDoubt ? state.inDoubtBelow : state.nextSeq;
  for (const { lanes } of state.queues.values()) {
    for (const lane of lanes.values()) lane.deliveredBelow = Math.max(lane.deliveredBelow, inDoubtBelow);
  }
  return { state, pages, segments: segments.filter((segment) => !isLeftOver(segment)), tornTail };
}
