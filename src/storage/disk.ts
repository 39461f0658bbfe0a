import fs from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';

export interface DiskFile {
  size(): number;
  /** Returns how much was read, which is less than asked for only at the end of the file. */
  read(target: Uint8Array, position: number): number;
  /** Done on return, though not durable. */
  write(pieces: Uint8Array[], position: number): void;
  /** The pieces must not change until this resolves. */
  writeInBackground(pieces: Uint8Array[], position: number): Promise<void>;
  /** `whileStuck` is called now and then if the sync waits for something that may take long, such as a replica. */
  sync(whileStuck?: () => void): Promise<void>;
  close(): void;
}

/** All that storage asks of a file system. A new or renamed file is durable once its folder is synced. */
export interface Disk {
  /** Opening to write creates a missing file, and keeps what an existing one holds. */
  open(path: string, mode: 'read' | 'write'): DiskFile;
  list(folder: string): string[];
  makeFolder(folder: string): void;
  rename(from: string, to: string): void;
  /** Removes a file or a folder, if it is there. */
  remove(path: string): Promise<void>;
  syncFolder(folder: string): Promise<void>;
  freeBytes(folder: string): number;
}

const writev = promisify(fs.writev);
const fdatasync = promisify(fs.fdatasync);

/** What is left of `pieces` after a write that took `writtenBytes`. */
export function piecesAfter(pieces: Uint8Array[], writtenBytes: number): Uint8Array[] {
  let index = 0;
  let skip = writtenBytes;
  while (index < pieces.length && skip >= pieces[index].length) skip -= pieces[index++].length;
  const rest = pieces.slice(index);
  if (skip > 0) rest[0] = rest[0].subarray(skip);
  return rest;
}

class LocalFile implements DiskFile {
  constructor(private readonly fd: number) {}

  size(): number {
    return fs.fstatSync(this.fd).size;
  }

  read(target: Uint8Array, position: number): number {
    let total = 0;
    while (total < target.length) {
      const count = fs.readSync(this.fd, target, total, target.length - total, position + total);
      if (count === 0) break;
      total += count;
    }
    return total;
  }

  write(pieces: Uint8Array[], position: number): void {
    for (let rest = pieces, at = position; rest.length > 0;) {
      const count = fs.writevSync(this.fd, rest, at);
      rest = piecesAfter(rest, count);
      at += count;
    }
  }

  async writeInBackground(pieces: Uint8Array[], position: number): Promise<void> {
    for (let rest = pieces, at = position; rest.length > 0;) {
      const { bytesWritten } = await writev(this.fd, rest, at);
      rest = piecesAfter(rest, bytesWritten);
      at += bytesWritten;
    }
  }

  sync(): Promise<void> {
    return fdatasync(this.fd);
  }

  close(): void {
    fs.closeSync(this.fd);
  }
}

export const localDisk: Disk = {
  open: (path, mode) =>
    new LocalFile(fs.openSync(path, mode === 'read' ? 'r' : fs.constants.O_RDWR | fs.constants.O_CREAT, 0o600)),
  list: (folder) => fs.readdirSync(folder),
  makeFolder: (folder) => void fs.mkdirSync(folder, { recursive: true, mode: 0o700 }),
  rename: (from, to) => fs.renameSync(from, to),
  remove: (path) => fs.promises.rm(path, { force: true, recursive: true }),
  freeBytes(folder) {
    const { bavail, bsize } = fs.statfsSync(folder);
    return bavail * bsize;
  },
  async syncFolder(folder) {
    const handle = await fs.promises.open(folder, 'r');
    try {
      await handle.sync();
    } finally {
      await handle.close();
    }
  },
};

/** Runs `read` on a file, which is open for that long. */
export function reading<T>(disk: Disk, path: string, read: (file: DiskFile) => T): T {
  const file = disk.open(path, 'read');
  try {
    return read(file);
  } finally {
    file.close();
  }
}

/** After a crash the file has either its old or its new contents. */
export async function replaceFile(disk: Disk, path: string, pieces: Uint8Array[]): Promise<void> {
  const draftPath = `${path}.draft`;
  await disk.remove(draftPath);
  const draft = disk.open(draftPath, 'write');
  try {
    await draft.writeInBackground(pieces, 0);
    await draft.sync();
  } catch (error) {
    await disk.remove(draftPath);
    throw error;
  } finally {
    draft.close();
  }
  disk.rename(draftPath, path);
  await disk.syncFolder(dirname(path));
}
