import type { Disk, DiskFile } from '../storage/disk.ts';

const never = (): Promise<never> => new Promise(() => {});

/** What is opened too late. */
const DEAD_FILE: DiskFile = {
  size: () => 0,
  read: () => 0,
  write() {},
  writeInBackground: never,
  sync: never,
  close() {},
};

/**
 * A worker's use of the disk ends with its thread. This ends the main thread's as abruptly, so that the folder can pass
 * to a follower or another broker in the same process: after `revoke`, nothing changes it and no wait for it ends.
 */
export function revocable(disk: Disk): Disk & { revoke(): Promise<void> } {
  const files = new Set<DiskFile>();
  const changes = new Set<Promise<void>>();
  let isRevoked = false;

  async function wait(start: () => Promise<void>): Promise<void> {
    if (!isRevoked) await start().catch((error) => isRevoked || Promise.reject(error));
    if (isRevoked) await never();
  }

  const change = (start: () => Promise<void>): Promise<void> =>
    wait(() => {
      const done = start();
      changes.add(done);
      return done.finally(() => changes.delete(done));
    });

  return {
    list: (folder) => disk.list(folder),
    freeBytes: (folder) => disk.freeBytes(folder),
    makeFolder: (folder) => void (isRevoked || disk.makeFolder(folder)),
    rename: (from, to) => void (isRevoked || disk.rename(from, to)),
    remove: (path) => change(() => disk.remove(path)),
    syncFolder: (folder) => wait(() => disk.syncFolder(folder)),
    open(path, mode) {
      if (isRevoked) return DEAD_FILE;
      const file = disk.open(path, mode);
      files.add(file);
      return {
        size: () => file.size(),
        read: (target, position) => file.read(target, position),
        write: (pieces, position) => void (isRevoked || file.write(pieces, position)),
        writeInBackground: (pieces, position) => change(() => file.writeInBackground(pieces, position)),
        sync: (whileStuck) => wait(() => file.sync(whileStuck)),
        close: () => void (!isRevoked && files.delete(file) && file.close()),
      };
    },
    async revoke() {
      isRevoked = true;
      await Promise.allSettled(changes);
      for (const file of files) file.close();
      files.clear();
    },
  };
}
