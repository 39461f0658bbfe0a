import { relative } from 'node:path';
import { type Disk, type DiskFile, localDisk } from '../storage/disk.ts';
import type { Feed } from './feed.ts';
import { isMirrored } from './files.ts';

export interface Replicas {
  readonly dataDir: string;
  readonly feeds: ReadonlyMap<string, Feed>;
  /** Resolves once all that the feeds have been given is durable on every replica that counts. */
  synced(whileStuck?: () => void): Promise<void>;
}

class MirroredFile implements DiskFile {
  constructor(
    private readonly file: DiskFile,
    private readonly name: string,
    private readonly replicas: Replicas,
  ) {}

  size(): number {
    return this.file.size();
  }

  read(target: Uint8Array, position: number): number {
    return this.file.read(target, position);
  }

  write(pieces: Uint8Array[], position: number): void {
    this.file.write(pieces, position);
    this.send(pieces, position);
  }

  /** It is sent afterwards, since a chunk that a feed reads meanwhile may lack it. */
  async writeInBackground(pieces: Uint8Array[], position: number): Promise<void> {
    await this.file.writeInBackground(pieces, position);
    this.send(pieces, position);
  }

  async sync(whileStuck?: () => void): Promise<void> {
    await Promise.all([this.file.sync(), this.replicas.synced(whileStuck)]);
  }

  close(): void {
    this.file.close();
  }

  private send(pieces: Uint8Array[], position: number): void {
    for (const feed of this.replicas.feeds.values()) feed.write(this.name, pieces, position);
  }
}

/**
 * The local disk, with every change to stored data repeated on the followers. All that storage promises follows from
 * the order of its writes and syncs, so a follower's folder is always one that a crash could have left.
 */
export function mirroredDisk(replicas: Replicas): Disk {
  const { dataDir, feeds } = replicas;
  const nameOf = (path: string): string => relative(dataDir, path);
  return {
    ...localDisk,
    open(path, mode) {
      const file = localDisk.open(path, mode);
      if (mode === 'read' || !isMirrored(nameOf(path))) return file;
      for (const feed of feeds.values()) feed.write(nameOf(path), [], 0);
      return new MirroredFile(file, nameOf(path), replicas);
    },
    rename(from, to) {
      localDisk.rename(from, to);
      if (isMirrored(nameOf(to))) for (const feed of feeds.values()) feed.rename(nameOf(from), nameOf(to));
    },
    async remove(path) {
      await localDisk.remove(path);
      // Afterwards, since a feed that begins meanwhile may still list it.
      if (isMirrored(nameOf(path))) for (const feed of feeds.values()) feed.remove(nameOf(path));
    },
    async syncFolder(folder) {
      // A follower syncs its folders with each sync. A new segment is followed by one, but a new catalog is not.
      await Promise.all([localDisk.syncFolder(folder), folder === dataDir && replicas.synced()]);
    },
  };
}
