/**
 * The records of a partition's log. Each is a type and then integers, all as varints. A message is named by its
 * number in the partition, `seq`, and a queue by its id; neither is ever reused.
 */
import { Varints } from '../codec/varint.ts';

/** first seq of the page: the batch's messages belong to that page. */
const PAGE = 1;
/** seq, count, traits, targets: the next `count` messages of the batch join those queues. */
const ENQUEUED = 2;
/** queue id, seq, count: acknowledged, purged or otherwise gone from that queue. */
const SETTLED = 3;
/** queue id, seq, count: the message has come back to that queue `count` times. */
const RETURNED = 4;
/** queue id, priority level, seq: that level's messages below `seq` have been delivered. */
const DELIVERED = 5;
const STARTED = 6;
/** The broker stopped in good order, so the DELIVERED records are complete. */
const STOPPED = 7;
/** first seq, file id, start, end, message count: the page's live messages are now in that compacted file. */
const MOVED = 8;
/** Says nothing. It gives a new segment its first batch. */
const BLANK = 9;
/** stream, boot, seq, count: how far the parcels from another broker have been taken. */
const RECEIVED = 10;

/** A place in a stream of parcels: the first `count` messages of the one that its sender numbered `seq` in that run. */
export interface Mark {
  boot: number;
  seq: number;
  count: number;
}

export interface Place {
  readonly start: number;
  readonly end: number;
  readonly messageCount: number;
}

export interface Target {
  readonly id: number;
  /** 0 for a queue without priorities. */
  readonly maxPriority: number;
}

/** A count, and then for each queue in order of id the gap from the one before and any highest priority. */
export function encodeTargets(targets: readonly Target[]): Uint8Array {
  const out = new Varints();
  out.push(targets.length);
  let previousId = 0;
  for (const { id, maxPriority } of targets.toSorted((a, b) => a.id - b.id)) {
    out.push((id - previousId) * 2 + (maxPriority > 0 ? 1 : 0));
    if (maxPriority > 0) out.push(maxPriority);
    previousId = id;
  }
  return out.unread.slice();
}

export const NO_TARGETS: Uint8Array = encodeTargets([]);

export class RecordWriter {
  private readonly out = new Varints();
  // Consecutive messages for the same queues share a record, which is written when the run ends.
  private runSeq = 0;
  private runCount = 0;
  private runTraits = 0;
  private runTargets: Uint8Array = NO_TARGETS;
  /** A batch needs only the last mark of each stream. */
  private readonly marks = new Map<number, Mark>();

  get sizeBytes(): number {
    return this.out.sizeBytes;
  }

  /** The records so far, valid until more are written. */
  take(): Uint8Array {
    this.endRun();
    if (this.marks.size > 0) this.writeMarks();
    const records = this.out.unread;
    this.out.clear();
    return records;
  }

  page(firstSeq: number): void {
    this.out.push(PAGE);
    this.out.push(firstSeq);
  }

  enqueued(seq: number, traits: number, targets: Uint8Array): void {
    if (seq !== this.runSeq + this.runCount || targets !== this.runTargets || traits !== this.runTraits) this.endRun();
    if (this.runCount++ > 0) return;
    this.runSeq = seq;
    this.runTraits = traits;
    this.runTargets = targets;
  }

  settled(queueId: number, seq: number, count: number): void {
    this.write(SETTLED, queueId, seq, count);
  }

  returned(queueId: number, seq: number, count: number): void {
    this.write(RETURNED, queueId, seq, count);
  }

  delivered(queueId: number, level: number, belowSeq: number): void {
    this.write(DELIVERED, queueId, level, belowSeq);
  }

  moved(firstSeq: number, fileId: number, { start, end, messageCount }: Place): void {
    this.write(MOVED, firstSeq, fileId, start);
    this.out.push(end);
    this.out.push(messageCount);
  }

  /** The mark is written as it is when the batch ends. */
  received(stream: number, mark: Mark): void {
    this.marks.set(stream, mark);
  }

  started(): void {
    this.out.push(STARTED);
  }

  blank(): void {
    this.out.push(BLANK);
  }

  stopped(): void {
    this.endRun();
    this.out.push(STOPPED);
  }

  private endRun(): void {
    if (this.runCount === 0) return;
    this.write(ENQUEUED, this.runSeq, this.runCount, this.runTraits);
    this.out.pushEncoded(this.runTargets);
    this.runCount = 0;
  }

  private writeMarks(): void {
    for (const [stream, { boot, seq, count }] of this.marks) {
      this.write(RECEIVED, stream, boot, seq);
      this.out.push(count);
    }
    this.marks.clear();
  }

  private write(type: number, a: number, b: number, c: number): void {
    this.out.push(type);
    this.out.push(a);
    this.out.push(b);
    this.out.push(c);
  }
}

export interface RecordVisitor {
  page?(firstSeq: number): void;
  /** Once for each run of messages, in the order in which they lie in the batch. */
  messages?(seq: number, count: number, traits: number): void;
  /** Once for each queue of each run. */
  enqueued?(queueId: number, maxPriority: number, seq: number, count: number, traits: number): void;
  settled?(queueId: number, seq: number, count: number): void;
  returned?(queueId: number, seq: number, count: number): void;
  delivered?(queueId: number, level: number, belowSeq: number): void;
  moved?(firstSeq: number, fileId: number, place: Place): void;
  received?(stream: number, mark: Mark): void;
  started?(): void;
  stopped?(): void;
}

export function readRecords(records: Uint8Array, visitor: RecordVisitor): void {
  const input = new Varints(records);
  while (input.sizeBytes > 0) {
    const type = input.shift();
    if (type === STARTED) visitor.started?.();
    else if (type === STOPPED) visitor.stopped?.();
    else if (type === PAGE) {
      const firstSeq = input.shift();
      visitor.page?.(firstSeq);
    } else if (type !== BLANK) readLongRecord(type, input, visitor);
  }
}

function readLongRecord(type: number, input: Varints, visitor: RecordVisitor): void {
  const a = input.shift();
  const b = input.shift();
  const c = input.shift();
  if (type === SETTLED) visitor.settled?.(a, b, c);
  else if (type === RETURNED) visitor.returned?.(a, b, c);
  else if (type === DELIVERED) visitor.delivered?.(a, b, c);
  else if (type === RECEIVED) {
    const count = input.shift();
    visitor.received?.(a, { boot: b, seq: c, count });
  } else if (type === MOVED) {
    const place = { start: c, end: input.shift(), messageCount: input.shift() };
    visitor.moved?.(a, b, place);
  } else if (type === ENQUEUED) {
    visitor.messages?.(a, b, c);
    for (let left = input.shift(), queueId = 0; left > 0; left--) {
      const code = input.shift();
      const maxPriority = code & 1 ? input.shift() : 0;
      queueId += Math.floor(code / 2);
      visitor.enqueued?.(queueId, maxPriority, a, b, c);
    }
  } else throw new RangeError(`unknown log record type ${type}`);
}
