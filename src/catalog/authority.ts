import { setTimeout as sleep } from 'node:timers/promises';
import type { Disk } from '../storage/disk.ts';
import type { DiskSpace } from '../storage/disk-space.ts';
import { Catalog } from './catalog.ts';
import type { Change } from './definitions.ts';
import { type Edit, Editor } from './editor.ts';
import { Journal, type Snapshot } from './journal.ts';
import { Advertiser, type NetworkSettings } from './network/advertiser.ts';
import type { NetworkEdit } from './network/facts.ts';
import { type FirstUser, GUEST, seedChanges } from './seed.ts';

interface Group {
  readonly changes: Change[];
  readonly stored: Change[];
  readonly waiters: (() => void)[];
}

/** A worker has more to do for a queue whose policy changes than this thread has, and serves its clients in the rests. */
const REVIEW_SLICE_MS = 2;
const REVIEW_REST_MS = 8;

/** For a call from a thread that is about to be ended. */
const unanswered = (): Promise<never> => new Promise(() => {});

const isNetworkEdit = (edit: Edit): edit is NetworkEdit =>
  edit.kind === 'advertise' || edit.kind === 'learn' || edit.kind === 'forget';

const emptyGroup = (): Group => ({ changes: [], stored: [], waiters: [] });

/**
 * Owns the catalog on the main thread. Edits take effect here at once, and commit in groups: a group is synced, then
 * published to the workers, and only then answered. So no worker acts on a change that a crash could undo.
 */
export class Authority {
  readonly partitionCount: number;
  /** It may show changes that are not yet committed. */
  readonly catalog = new Catalog(false);
  private readonly editor: Editor;
  private readonly advertiser: Advertiser | undefined;
  private readonly journal: Journal;
  private group = emptyGroup();
  private isCommitting = false;
  private isClosed = false;

  constructor(
    disk: Disk,
    space: DiskSpace,
    folder: string,
    stored: Snapshot,
    workerCount: number,
    private readonly publish: (changes: Change[]) => void,
    firstUser: FirstUser = GUEST,
    network?: NetworkSettings,
  ) {
    this.partitionCount = Math.max(stored.partitionCount, workerCount);
    const isNew = stored.partitionCount === 0;
    for (const change of isNew ? seedChanges(firstUser) : stored.changes) this.catalog.apply(change);
    this.editor = new Editor(this.catalog, workerCount, stored.nextQueueId, (change, isStored) =>
      this.record(change, isStored ? change : undefined),
    );
    this.advertiser =
      network &&
      new Advertiser(this.catalog, network, {
        partitionCount: this.partitionCount,
        declare: (queue, partition) => void this.editor.edit({ kind: 'declare-queue', queue, partition }, 0),
        record: (change, storedPart) => this.record(change, storedPart),
      });
    this.journal = new Journal(disk, space, folder, () => this.snapshot());
  }

  /** What outlives the broker, with every edit so far. */
  snapshot(): Snapshot {
    return {
      partitionCount: this.partitionCount,
      nextQueueId: this.editor.nextQueueId,
      changes: this.catalog.storedChanges(),
    };
  }

  /** Stores the partition count, and gives the workers their first copy. */
  async open(): Promise<void> {
    await this.journal.append([]);
    // The group holds only the assignments of policies so far.
    this.publish([...this.catalog.storedChanges(), ...this.group.changes.splice(0)]);
    if (this.advertiser !== undefined) await this.committed();
  }

  /** Resolves to whether anything changed. A refusal also waits, since its grounds may be a change in flight. */
  async edit(edit: Edit, worker = 0): Promise<boolean> {
    if (this.isClosed) return unanswered();
    try {
      const isChanged = isNetworkEdit(edit) ? (this.advertiser?.edit(edit) ?? false) : this.editor.edit(edit, worker);
      const review = this.editor.takeReview();
      if (review !== undefined) await this.pace(review);
      return isChanged;
    } finally {
      await this.committed();
    }
  }

  async close(): Promise<void> {
    await this.committed();
    this.isClosed = true;
    await this.journal.close();
  }

  /** Commits a slice at a time, so that a policy for very many queues holds up no thread. */
  private async pace(review: Iterator<void>): Promise<void> {
    for (let endMs = performance.now() + REVIEW_SLICE_MS; !review.next().done;) {
      if (performance.now() < endMs) continue;
      await this.committed();
      await sleep(REVIEW_REST_MS);
      if (this.isClosed) return unanswered();
      endMs = performance.now() + REVIEW_SLICE_MS;
    }
  }

  private record(change: Change, stored: Change | undefined): void {
    this.group.changes.push(change);
    if (stored !== undefined) this.group.stored.push(stored);
  }

  private committed(): Promise<void> {
    if (!this.isCommitting) {
      this.isCommitting = true;
      // The edits that are already waiting in the workers' ports join this group.
      setImmediate(() => void this.commit());
    }
    return new Promise((resolve) => this.group.waiters.push(resolve));
  }

  private async commit(): Promise<void> {
    while (this.group.waiters.length > 0) {
      this.advertiser?.flush();
      const { changes, stored, waiters } = this.group;
      this.group = emptyGroup();
      if (stored.length > 0) await this.journal.append(stored);
      if (changes.length > 0) this.publish(changes);
      for (const resume of waiters) resume();
    }
    this.isCommitting = false;
  }
}
