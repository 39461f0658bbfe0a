import { dirname, join } from 'node:path';
import type { Arena } from '../shared-memory/arena.ts';
import { CHECKPOINT_NAME, type StoredQueue } from './checkpoint.ts';
import { Checkpointer } from './checkpointer.ts';
import { Compactor, type Shelf } from './compactor.ts';
import type { Disk } from './disk.ts';
import { type DiskSpace, RESERVE_BYTES } from './disk-space.ts';
import type { JobRunner } from './jobs.ts';
import { Log } from './log.ts';
import type { Mark } from './log-records.ts';
import { MessageStore } from './message-store.ts';
import { Overflow } from './overflow.ts';
import { PageCache } from './page-cache.ts';
import { type Recovery, recover } from './recovery.ts';
import type { TornTail } from './replay.ts';
import { SegmentFiles } from './segment-files.ts';

const OVERFLOW_NAME = 'overflow';
/** A segment is not sealed early while it has less than this share of its full size. */
const EARLY_SEAL_SHARE = 1 / 16;

export interface StorageOptions {
  readonly disk: Disk;
  readonly space: DiskSpace;
  readonly arena: Arena;
  readonly folder: string;
  readonly segmentBytes: number;
  /** How much may be kept in settled segments, to be written over. */
  readonly spareBytes: number;
  /** How much of the arena the partition's messages may hold before they are evicted. */
  readonly cacheBytes: number;
  /** Whether memory has room for a large message that is on disk. */
  readonly mayLoad: (sizeBytes: number) => boolean;
  readonly run: JobRunner;
  /** The durable queues that the catalog has in this partition. */
  queueIds(): number[];
  /** The catalog's, as it was read at start-up. */
  readonly nextQueueId: number;
  /** True if the files may be behind what another node has delivered, whatever they say of a clean stop. */
  readonly isInDoubt?: boolean;
  /** Called when there is something new to commit, or something that waited for the log may go on. */
  progressed(): void;
}

/** The first `sizeBytes` of a file, which do not change while the storage is held. Undefined is all of it. */
export interface HeldFile {
  readonly path: string;
  readonly sizeBytes: number | undefined;
}

function logShelf(log: Log, files: SegmentFiles, appended: () => void): Shelf {
  return {
    isDurable: true,
    extentOf: (page) => page.logged,
    isSealed: (segment) => files.isSealed(segment, log.syncedBelow),
    addCompacted: () => files.addCompacted(log.openBatch),
    move(page, extent) {
      page.logged = extent;
      if (extent !== undefined) log.records.moved(page.firstSeq, extent.segment.id, extent);
    },
    release(segment) {
      segment.livePages--;
      appended();
    },
  };
}

/** Everything that one partition has on disk, and the chores that keep it small. */
export class PartitionStorage {
  readonly store: MessageStore;
  /** How far each stream of parcels had been taken, as of the start. */
  readonly marks: Map<number, Mark>;
  private readonly log: Log;
  private readonly files: SegmentFiles;
  private readonly overflow: Overflow;
  private readonly checkpointer: Checkpointer;
  private readonly compactors: Compactor[];
  /** No chore starts while this is above zero. */
  private holdCount = 0;
  private batchAtLastLook = 0;

  constructor(
    private readonly options: StorageOptions,
    { state, pages, segments }: Recovery,
  ) {
    const { disk, space, arena, folder, segmentBytes } = options;
    this.marks = state.marks;
    // On a full disk the log's few records may fit while the chore that would free the rest does not.
    const run: JobRunner = async (name, input) => {
      const result = await options.run(name, input);
      if (result === undefined && space.spareBytes < 0) await space.dropBallast();
      return result;
    };
    this.files = new SegmentFiles(disk, space, folder, segmentBytes, options.spareBytes, segments);
    this.log = new Log(this.files, space, arena, state.nextBatch, () => {
      if (this.holdCount === 0 && this.store.log.syncedBytes > segmentBytes) this.checkpointer.consider('after-sync');
      options.progressed();
    });
    this.checkpointer = new Checkpointer(folder, this.log, this.files, options.queueIds, run);
    this.overflow = new Overflow(disk, space, join(folder, OVERFLOW_NAME), segmentBytes);
    this.compactors = [logShelf(this.log, this.files, options.progressed), this.overflow].map(
      (shelf) => new Compactor(shelf, segmentBytes, run),
    );
    const cache = new PageCache(arena, disk, this.overflow, options.cacheBytes, options.mayLoad);
    this.store = new MessageStore(this.log, cache, this.overflow, arena, pages, state.nextSeq);
  }

  /** Called about once a second. */
  maintain(nowMs: number): void {
    const { space } = this.options;
    if (space.isLow) void this.files.dropSpares();
    if (this.holdCount > 0) return;
    this.sealIfIdle();
    this.store.closeStalePage();
    const pages = () => (this.holdCount === 0 ? this.store.closedPages() : []);
    for (const compactor of this.compactors) compactor.consider(pages, nowMs, space.choreBytes);
    this.checkpointer.consider(space.isLow ? 'for-any-gain' : 'regularly');
  }

  /** From when this resolves until `release`, no file is replaced, recycled or deleted. */
  async hold(): Promise<void> {
    this.holdCount++;
    await Promise.all([this.checkpointer.idle(), ...this.compactors.map((compactor) => compactor.idle())]);
  }

  release(): void {
    this.holdCount--;
  }

  /** While held: stops the log from growing until `thaw`, and gives the files that make up the partition meanwhile. */
  async freeze(): Promise<HeldFile[]> {
    const { disk, folder } = this.options;
    const written = await this.log.freeze();
    const segments = this.files.segments.filter((segment) => segment.firstBatch < this.log.syncedBelow);
    const whole = this.files.compacted.map((segment) => segment.path);
    if (disk.list(folder).includes(CHECKPOINT_NAME)) whole.push(join(folder, CHECKPOINT_NAME));
    return [
      ...whole.map((path) => ({ path, sizeBytes: undefined })),
      ...segments.map((segment) => ({
        path: segment.path,
        sizeBytes: segment === written.segment ? written.end : undefined,
      })),
    ];
  }

  thaw(): void {
    this.log.thaw();
  }

  /** Marks the log as stopped in good order. Nothing may be appended afterwards. */
  async close(): Promise<void> {
    await this.hold();
    // The last record gets a group of its own, which vouches for the one before: damage there is not a torn write.
    await this.log.synced();
    this.log.records.stopped();
    // A log cannot show that its own end is missing, but a checkpoint that points there does.
    await this.checkpointer.advance();
    this.files.close();
    this.overflow.close();
    await this.options.disk.remove(join(this.options.folder, OVERFLOW_NAME));
  }

  /** Only a sealed segment can be given back, and publishers that wait for its room would never fill it. */
  private sealIfIdle(): void {
    const { space, segmentBytes } = this.options;
    const isIdle = this.log.openBatch === this.batchAtLastLook;
    this.batchAtLastLook = this.log.openBatch;
    const hasRoomForChores = space.spareBytes + RESERVE_BYTES / 2 > 0;
    if (isIdle && space.isLow && hasRoomForChores) this.log.sealEarly(segmentBytes * EARLY_SEAL_SHARE);
  }
}

export interface Recovered {
  readonly storage: PartitionStorage;
  readonly queues: Map<number, StoredQueue>;
  readonly tornTail: TornTail | undefined;
}

/** Recovers a partition's folder, or creates it. */
export async function openStorage(options: StorageOptions): Promise<Recovered> {
  const { disk, folder } = options;
  await disk.remove(join(folder, OVERFLOW_NAME));
  await options.space.persist(() => disk.makeFolder(join(folder, OVERFLOW_NAME)));
  await disk.syncFolder(dirname(folder));
  const recovery = await options.space.persist(() =>
    recover(disk, folder, options.queueIds(), options.nextQueueId, options.isInDoubt),
  );
  const storage = new PartitionStorage(options, recovery);
  storage.store.log.records.started();
  await storage.store.log.synced();
  return { storage, queues: recovery.state.queues, tornTail: recovery.tornTail };
}
