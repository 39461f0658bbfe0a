import type { Disk } from '../storage/disk.ts';
import type { DiskSpace } from '../storage/disk-space.ts';
import { Catalog } from './catalog.ts';
import type { Change } from './definitions.ts';
import { type Edit, Editor } from './editor.ts';
import { Journal, type Snapshot } from './journal.ts';
import { type FirstUser, GUEST, seedChanges } from './seed.ts';

interface Group {
  readonly changes: Change[];
  readonly stored: Change[];
  readonly waiters: (() => void)[];
}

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
  private readonly journal: Journal;
  private group = emptyGroup();
  private isCommitting = false;

  constructor(
    disk: Disk,
    space: DiskSpace,
    folder: string,
    stored: Snapshot,
    workerCount: number,
    private readonly publish: (changes: Change[]) => void,
    firstUser: FirstUser = GUEST,
  ) {
    this.partitionCount = Math.max(stored.partitionCount, workerCount);
    const isNew = stored.partitionCount === 0;
    for (const change of isNew ? seedChanges(firstUser) : stored.changes) this.catalog.apply(change);
    this.editor = new Editor(this.catalog, workerCount, stored.nextQueueId, (change, isStored) => {
      this.group.changes.push(change);
      if (isStored) this.group.stored.push(change);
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
    this.publish([...this.catalog.storedChanges(), ...this.group.changes.splice(0)]);
  }

  /** Resolves to whether anything changed. A refusal also waits, since its grounds may be a change in flight. */
  async edit(edit: Edit, worker = 0): Promise<boolean> {
    try {
      return this.editor.edit(edit, worker);
    } finally {
      await this.committed();
    }
  }

  async close(): Promise<void> {
    await this.committed();
    await this.journal.close();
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
      const { changes, stored, waiters } = this.group;
      this.group = emptyGroup();
      if (stored.length > 0) await this.journal.append(stored);
      if (changes.length > 0) this.publish(changes);
      for (const resume of waiters) resume();
    }
    this.isCommitting = false;
  }
}
