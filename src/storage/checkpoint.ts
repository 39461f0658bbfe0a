import { join } from 'node:path';
import { pack, unpack } from 'msgpackr';
import { Varints } from '../codec/varint.ts';
import { BatchReader, DamageError, encodeBatch, ONLY_BATCH, readingStored } from './batch.ts';
import { type Disk, replaceFile } from './disk.ts';
import type { Mark } from './log-records.ts';
import { ReturnCounts } from './return-counts.ts';
import { Runs } from './runs.ts';

export const CHECKPOINT_NAME = 'checkpoint';

/** One priority level of a queue. A queue without priorities has only level 0. */
export interface StoredLane {
  runs: Runs;
  deliveredBelow: number;
}

export interface StoredQueue {
  readonly lanes: Map<number, StoredLane>;
  /** How often each message has come back, for the queues that count this. */
  readonly returns: ReturnCounts;
  /** True if some message has had an expiration of its own. */
  hasExpiring: boolean;
}

export interface StoredPage {
  readonly firstSeq: number;
  count: number;
  /** The id of its file. */
  segment: number;
  start: number;
  end: number;
  messageCount: number;
}

/** What a partition's log amounts to, up to a batch. */
export interface LogState {
  nextBatch: number;
  /** The id of the segment that has the batch before it, and where it would lie there. */
  lastSegment: number;
  nextOffset: number;
  nextSeq: number;
  isStopped: boolean;
  /** Messages below this were in a broker that did not stop in good order, so any may have been delivered. */
  inDoubtBelow: number;
  readonly queues: Map<number, StoredQueue>;
  pages: StoredPage[];
  /** By stream. */
  readonly marks: Map<number, Mark>;
}

type Position = [
  nextBatch: number,
  lastSegment: number,
  nextOffset: number,
  nextSeq: number,
  isStopped: boolean,
  inDoubtBelow: number,
];
type PackedLane = [level: number, deliveredBelow: number, runs: Uint8Array, returns: Uint8Array];
type PackedQueue = [id: number, hasExpiring: boolean, lanes: PackedLane[]];
type PackedPage = [firstSeq: number, count: number, segment: number, start: number, end: number, messages: number];
type PackedMark = [stream: number, boot: number, seq: number, count: number];
type Packed = [Position, PackedQueue[], PackedPage[], PackedMark[]];

function packRuns(runs: Runs): Uint8Array {
  const out = new Varints();
  let previousEnd = 0;
  runs.forEach((seq, count) => {
    out.push(seq - previousEnd);
    out.push(count);
    previousEnd = seq + count;
  });
  return out.unread;
}

function unpackRuns(bytes: Uint8Array): Runs {
  const runs = new Runs();
  const input = new Varints(bytes);
  for (let end = 0; input.sizeBytes > 0;) {
    const seq = end + input.shift();
    end = seq + input.shift();
    runs.push(seq, end - seq);
  }
  return runs;
}

/** Only the counts of messages that the lane holds are kept. */
function packReturns(returns: ReturnCounts, runs: Runs): Uint8Array {
  const out = new Varints();
  let previous = 0;
  const write = (seq: number, count: number): void => {
    out.push(seq - previous);
    out.push(count);
    previous = seq;
  };
  if (!returns.isEmpty) {
    runs.forEach((seq, count) => {
      returns.forEachIn(seq, count, write);
    });
  }
  return out.unread;
}

function unpackReturns(bytes: Uint8Array, returns: ReturnCounts): void {
  const input = new Varints(bytes);
  for (let seq = 0; input.sizeBytes > 0;) {
    seq += input.shift();
    returns.set(seq, input.shift());
  }
}

/** Returns the size of the file. */
export async function writeCheckpoint(disk: Disk, folder: string, state: LogState): Promise<number> {
  const packed: Packed = [
    [state.nextBatch, state.lastSegment, state.nextOffset, state.nextSeq, state.isStopped, state.inDoubtBelow],
    [...state.queues].map(([id, queue]) => [
      id,
      queue.hasExpiring,
      [...queue.lanes].map(([level, lane]) => [
        level,
        lane.deliveredBelow,
        packRuns(lane.runs),
        packReturns(queue.returns, lane.runs),
      ]),
    ]),
    state.pages.map((page) => [page.firstSeq, page.count, page.segment, page.start, page.end, page.messageCount]),
    [...state.marks].map(([stream, { boot, seq, count }]) => [stream, boot, seq, count]),
  ];
  const records = pack(packed);
  await replaceFile(disk, join(folder, CHECKPOINT_NAME), encodeBatch(ONLY_BATCH, records));
  return records.length;
}

function readPacked(disk: Disk, folder: string): Packed {
  if (!disk.list(folder).includes(CHECKPOINT_NAME)) return [[1, 0, 0, 0, true, 0], [], [], []];
  const path = join(folder, CHECKPOINT_NAME);
  const batch = readingStored(disk, path, 0, (file) => new BatchReader(file, ONLY_BATCH.salt).read(0, false));
  if (batch === undefined) throw new DamageError(path, 0, 'the checkpoint fails its checksum');
  return unpack(batch.records);
}

/** The state of an empty log if there is no checkpoint yet. */
export function readCheckpoint(disk: Disk, folder: string): LogState {
  const [
    [nextBatch, lastSegment, nextOffset, nextSeq, isStopped, inDoubtBelow],
    packedQueues,
    packedPages,
    packedMarks,
  ] = readPacked(disk, folder);
  const queues = new Map<number, StoredQueue>();
  for (const [id, hasExpiring, lanes] of packedQueues) {
    const returns = new ReturnCounts();
    for (const [, , , bytes] of lanes) unpackReturns(bytes, returns);
    queues.set(id, {
      hasExpiring,
      lanes: new Map(lanes.map(([level, deliveredBelow, runs]) => [level, { deliveredBelow, runs: unpackRuns(runs) }])),
      returns,
    });
  }
  const pages = packedPages.map(([firstSeq, count, segment, start, end, messageCount]) => ({
    firstSeq,
    count,
    segment,
    start,
    end,
    messageCount,
  }));
  const marks = new Map(packedMarks.map(([stream, boot, seq, count]) => [stream, { boot, seq, count }]));
  return { nextBatch, lastSegment, nextOffset, nextSeq, isStopped, inDoubtBelow, queues, pages, marks };
}
