import { sizeOf, traitsOf } from '../codec/message.ts';
import type { Arena } from '../shared-memory/arena.ts';
import { Pins } from '../shared-memory/pins.ts';
import type { Region } from '../shared-memory/region.ts';
import { BATCH_HEADER_BYTES, encodeBatch } from './batch.ts';
import type { DiskSpace } from './disk-space.ts';
import { RecordWriter } from './log-records.ts';
import { PAGE_BYTES, type Page } from './page.ts';
import type { Extent, Segment } from './segment.ts';
import type { SegmentFiles } from './segment-files.ts';
import { Spans } from './spans.ts';

/** A page is read back in one piece, so its batches must lie this close together. */
const MAX_EXTENT_BYTES = 384 * 1024;
/** Up to this size, copying a group to the page cache takes less time than a trip through the thread pool saves. */
const DIRECT_WRITE_BYTES = 2 * 1024 * 1024;
/** A longer run of records starts a new batch. */
const FULL_RECORDS_BYTES = 64 * 1024;

/** Batches that go into one segment with one write and one sync. */
interface Group {
  readonly segment: Segment;
  readonly start: number;
  readonly firstBatch: number;
  readonly pieces: Uint8Array[];
  readonly messages: Spans;
  readonly pins: Pins;
  end: number;
  endBatch: number;
}

interface Waiter {
  readonly below: number;
  readonly isImpatient: boolean;
  resume(): void;
}

/**
 * Appends to one partition's log, with group commit. One group is being written and synced at a time, and the next
 * holds all that arrives meanwhile. So only the last group can be torn, and no confirm waits for a timer.
 */
export class Log {
  /** The number of the batch being filled. */
  openBatch: number;
  /** Every batch below this number is on disk. */
  syncedBelow: number;
  /** Bytes synced since the log was opened. */
  syncedBytes = 0;
  syncCount = 0;
  /** The time from the start of each write until it was synced, in all. */
  syncMs = 0;
  private readonly openRecords = new RecordWriter();
  private openPage: Page | undefined;
  /** The last group is open. The others are full and wait for their turn. */
  private readonly groups: Group[] = [];
  private group: Group;
  private writing: Promise<void> | undefined;
  private written: Group;
  private freezeCount = 0;
  private isKeptTogether = false;
  private waiters: Waiter[] = [];

  /** `progressed` is called after each sync. An I/O error is an unhandled rejection: nothing may follow it. */
  constructor(
    private readonly files: SegmentFiles,
    private readonly space: DiskSpace,
    private readonly arena: Arena,
    nextBatch: number,
    private readonly progressed: () => void,
  ) {
    this.openBatch = this.syncedBelow = nextBatch;
    this.group = this.written = this.startGroup(files.add(nextBatch), 0);
  }

  /** True if a commit would start a write. */
  get hasWork(): boolean {
    return this.writing === undefined && (this.openRecords.sizeBytes > 0 || this.groups[0].pieces.length > 0);
  }

  /** False while it has only records that nobody waits for, such as acks. */
  get isPressing(): boolean {
    return this.waiters.length > 0 || this.openPage !== undefined || this.groups[0].pieces.length > 0;
  }

  /** Where to write records that need no message bytes. */
  get records(): RecordWriter {
    if (this.openRecords.sizeBytes >= FULL_RECORDS_BYTES && !this.isKeptTogether) this.endBatch();
    return this.openRecords;
  }

  /** Each record that `work` writes lands in the batch of the last message appended, so a crash keeps both or neither. */
  keepTogether(work: () => void): void {
    this.isKeptTogether = true;
    work();
    this.isKeptTogether = false;
  }

  /** False once a page's next message would land too far from its earlier ones. */
  continues(extent: Extent): boolean {
    const { segment, end } = this.group;
    return extent.segment === segment && end + this.openRecords.sizeBytes - extent.start < MAX_EXTENT_BYTES;
  }

  /** The page has no extent yet, or `continues` holds for it. */
  append(page: Page, seq: number, targets: Uint8Array, region: Region, offset: number): void {
    if (page !== this.openPage) this.startPage(page);
    if (region === this.arena.region) this.group.pins.add(offset);
    const sizeBytes = sizeOf(region, offset);
    const extent = page.logged as Extent;
    extent.messageCount++;
    extent.smallestBytes = Math.min(extent.smallestBytes, sizeBytes);
    this.openRecords.enqueued(seq, traitsOf(region, offset), targets);
    this.group.messages.add(region, offset, sizeBytes);
  }

  /**
   * Calls `resume` once all that has been appended is on disk, which may be at once. An impatient caller, one that
   * promises nobody anything, is also resumed while the log waits for disk space.
   */
  whenSynced(resume: () => void, isImpatient = false): void {
    const below = this.openRecords.sizeBytes > 0 ? this.openBatch + 1 : this.openBatch;
    if (below <= this.syncedBelow) resume();
    else this.waiters.push({ below, resume, isImpatient });
  }

  /** Writes nothing more until `thaw`. Resolves, once the last write is synced, to where the log ends. */
  async freeze(): Promise<{ segment: Segment; end: number }> {
    this.freezeCount++;
    await this.writing;
    return this.written;
  }

  thaw(): void {
    this.freezeCount--;
    this.commit();
  }

  synced(): Promise<void> {
    return new Promise((resolve) => {
      this.whenSynced(resolve);
      this.commit();
    });
  }

  /** Moves on to a new segment if this one has at least `minBytes`, and nothing waits to be written. */
  sealEarly(minBytes: number): void {
    if (this.group.end < minBytes || this.openBatch > this.syncedBelow || this.openRecords.sizeBytes > 0) return;
    this.groups.pop();
    this.group = this.startGroup(this.files.add(this.openBatch), 0);
    this.openRecords.blank();
    this.commit();
  }

  /** Starts writing what has been appended, unless a write is under way. */
  commit(): void {
    if (this.writing !== undefined || this.freezeCount > 0) return;
    if (this.groups.length === 1) this.endBatch();
    const group = this.groups[0];
    if (group.pieces.length === 0) return;
    this.groups.shift();
    if (group === this.group) this.group = this.startGroup(group.segment, group.end);
    this.writing = this.write(group);
  }

  private async write(group: Group): Promise<void> {
    const { files, space } = this;
    const sizeBytes = group.end - group.start;
    const startedMs = performance.now();
    const file = await space.persist(async () => {
      const opened = files.fileOf(group.segment) ?? (await files.create(group.segment));
      if (sizeBytes <= DIRECT_WRITE_BYTES) opened.write(group.pieces, group.start);
      else await opened.writeInBackground(group.pieces, group.start);
      // The sync starts at once, not when this turn's work is done.
      return { synced: opened.sync(this.resumeImpatient) };
    }, this.whileStuck);
    group.pins.release();
    group.messages.release();
    group.pieces.length = 0;
    space.wrote(sizeBytes);
    await file.synced;
    this.written = group;
    this.syncedBelow = group.endBatch;
    this.syncedBytes += sizeBytes;
    this.syncCount++;
    this.syncMs += performance.now() - startedMs;
    this.writing = undefined;
    this.resumeWaiters((waiter) => waiter.below <= this.syncedBelow);
  }

  private readonly whileStuck = (): void => {
    void this.files.dropSpares();
    this.resumeImpatient();
  };

  private readonly resumeImpatient = (): void => this.resumeWaiters((waiter) => waiter.isImpatient);

  private resumeWaiters(isDue: (waiter: Waiter) => boolean): void {
    const due = this.waiters.filter(isDue);
    this.waiters = this.waiters.filter((waiter) => !isDue(waiter));
    for (const waiter of due) waiter.resume();
    this.progressed();
  }

  /** A batch holds the messages of one page, so that a page is read without its neighbours. */
  private startPage(page: Page): void {
    if (this.openPage !== undefined) this.endBatch();
    const { segment, end } = this.group;
    if (page.logged === undefined) {
      page.logged = { segment, start: end, end, messageCount: 0, smallestBytes: PAGE_BYTES, pageLive: -1 };
      segment.livePages++;
    }
    page.lastBatch = this.openBatch;
    this.openPage = page;
    this.openRecords.page(page.firstSeq);
  }

  private endBatch(): void {
    if (this.openRecords.sizeBytes === 0) return;
    const { group } = this;
    const records = this.openRecords.take();
    const stamp = { number: this.openBatch++, syncedBelow: group.firstBatch, salt: group.segment.salt };
    group.end += BATCH_HEADER_BYTES + records.length + group.messages.sizeBytes;
    group.endBatch = this.openBatch;
    group.segment.sizeBytes = group.end;
    for (const piece of encodeBatch(stamp, records, group.messages.take())) group.pieces.push(piece);
    if (this.openPage?.logged !== undefined) this.openPage.logged.end = group.end;
    this.openPage = undefined;
    if (group.end >= this.files.segmentBytes) this.group = this.startGroup(this.files.add(this.openBatch), 0);
  }

  private startGroup(segment: Segment, start: number): Group {
    const firstBatch = this.openBatch;
    const pins = new Pins(this.arena);
    const group: Group = {
      segment,
      start,
      firstBatch,
      pieces: [],
      messages: new Spans(),
      pins,
      end: start,
      endBatch: firstBatch,
    };
    this.groups.push(group);
    return group;
  }
}
