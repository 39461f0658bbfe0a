import type { ClusterStatus } from '../cluster/status.ts';
import type { Disk } from '../storage/disk.ts';
import type { DiskSpace } from '../storage/disk-space.ts';
import type { Door } from './door.ts';
import type { FolderLock } from './folder-lock.ts';
import type { MirrorSetup } from './mirror-thread.ts';

/** What a cluster's node gives the broker that it runs while it leads. */
export interface Leading {
  /** These two are the node's, and outlive the broker. */
  readonly lock: FolderLock;
  readonly door: Door;
  /** The main thread's. */
  readonly disk: Disk;
  /** Indexed by worker. */
  readonly mirrors: readonly MirrorSetup[];
  /** True if the leader before may have delivered more than the logs show. */
  readonly isInDoubt: boolean;
  /** Called once the broker has recovered, and before it takes clients. */
  opened(partitionCount: number, space: DiskSpace): Promise<void>;
  status(): Promise<ClusterStatus>;
  problems(): string[];
}
