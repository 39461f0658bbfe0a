/** Replay for a log that has damage: what its readable batches and the compacted files amount to. */
import type { LogState } from '../checkpoint.ts';
import { LogFold } from '../log-fold.ts';
import { type RecordVisitor, readRecords } from '../log-records.ts';
import type { Segment } from '../segment.ts';
import { salvaging } from './salvage-reader.ts';
import type { PageCopy, Scan } from './scan.ts';

function visit(scan: Scan, file: Segment, start: number, end: number, visitor: RecordVisitor): void {
  salvaging(scan.disk, file, { start, end }, (stretches) => {
    for (const { records } of stretches) if (records !== undefined) readRecords(records, visitor);
  });
}

/** The newest copy of each page, in order. One that overlaps an earlier page is what a torn write left. */
function newestCopies(scan: Scan, leastFirstSeq: number): [firstSeq: number, copy: PageCopy][] {
  const kept: [number, PageCopy][] = [];
  let provenBelow = leastFirstSeq;
  for (const [firstSeq, [copy]] of [...scan.copies].sort(([a], [b]) => a - b)) {
    if (firstSeq < provenBelow) continue;
    kept.push([firstSeq, copy]);
    provenBelow = copy.provenBelow;
  }
  return kept;
}

function addMessages(scan: Scan, state: LogState, fold: LogFold): void {
  const knownBelow = state.nextSeq;
  const pages = newestCopies(scan, state.pages.at(-1)?.firstSeq ?? 0);
  pages.forEach(([firstSeq, { file, start, end, messageCount }], index) => {
    const endSeq = pages[index + 1]?.[0] ?? Infinity;
    if (endSeq <= knownBelow) return;
    let first = 0;
    let count = 0;
    visit(scan, file, start, end, {
      messages(seq, runCount) {
        first = Math.max(seq, knownBelow);
        count = Math.min(seq + runCount, endSeq) - first;
        if (count <= 0) return;
        fold.page(firstSeq);
        fold.messages(first, count);
        fold.moved(firstSeq, file.id, { start, end, messageCount });
      },
      enqueued(queueId, maxPriority, _seq, _count, traits) {
        if (count > 0) fold.enqueued(queueId, maxPriority, first, count, traits);
      },
    });
  });
}

/** `state` is the checkpoint's, or that of an empty log. Any message of the result may have been delivered. */
export function rebuild(scan: Scan, state: LogState, queueIds: ReadonlySet<number>): void {
  const fold = new LogFold(state, queueIds);
  const { nextBatch, nextOffset } = state;
  addMessages(scan, state, fold);
  const visitor: RecordVisitor = {
    settled: (queueId, seq, count) => fold.settled(queueId, seq, count),
    returned: (queueId, seq, count) => fold.returned(queueId, seq, count),
    received: (stream, mark) => fold.received(stream, mark),
    moved: (firstSeq, fileId, place) => fold.moved(firstSeq, fileId, place),
  };
  scan.segments.forEach((segment, index) => {
    const { file, end, unprovenFrom } = segment;
    state.nextBatch = Math.max(state.nextBatch, segment.nextBatch);
    if (segment.nextBatch <= nextBatch) return;
    // A torn write may settle numbers that were given out again. A successor shows where the log really went on.
    const isSuccessorKnown = nextBatch > 1 || scan.segments[index + 1]?.file.firstBatch === segment.nextBatch;
    const start = file.firstBatch < nextBatch ? nextOffset : 0;
    if (start < end) visit(scan, file, start, isSuccessorKnown ? end : Math.min(end, unprovenFrom), visitor);
  });
  state.isStopped = false;
  fold.finish();
}
