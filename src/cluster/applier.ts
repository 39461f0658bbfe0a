import { existsSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CHECKPOINT_NAME } from '../storage/checkpoint.ts';
import { type DiskFile, localDisk } from '../storage/disk.ts';
import { isMirrored, listMirrored, ROOT } from './files.ts';
import type { Frame, Frames } from './frames.ts';

/** Repeats in this node's folder what one of the leader's threads does in its own. */
export class Applier {
  /** The files that have been written since the sync before last, and those of them written since the last. */
  private readonly files = new Map<string, DiskFile>();
  private readonly dirtyFiles = new Set<DiskFile>();
  private readonly dirtyFolders = new Set<string>();

  constructor(
    private readonly dataDir: string,
    { folders, keep }: Frames['join'],
  ) {
    const kept = new Set(keep);
    for (const folder of folders) {
      const path = folder === ROOT ? dataDir : dirname(this.pathOf(join(folder, CHECKPOINT_NAME)));
      localDisk.makeFolder(path);
      // A partition may also have overflow files, from when this node led.
      const names = folder === ROOT ? listMirrored(dataDir, ROOT) : localDisk.list(path);
      for (const name of names) if (!kept.has(join(folder, name))) rmSync(join(path, name), { recursive: true });
      this.dirtyFolders.add(path).add(dataDir);
    }
  }

  apply({ name, value, data }: Frame): void {
    if (name === 'write') {
      const file = this.fileOf(value[0]);
      if (data.length > 0) file.write([data], value[1]);
      this.dirtyFiles.add(file);
    } else if (name === 'remove') this.remove(value);
    else if (name === 'rename') this.rename(...value);
    else throw new RangeError(`unexpected frame ${name}`);
  }

  /** Nothing may be applied until it resolves. */
  async sync(): Promise<void> {
    const { files, dirtyFiles, dirtyFolders } = this;
    const syncs = [...Array.from(dirtyFiles, (file) => file.sync()), ...Array.from(dirtyFolders, localDisk.syncFolder)];
    for (const [name, file] of files) if (!dirtyFiles.has(file)) this.closeFile(name);
    dirtyFiles.clear();
    dirtyFolders.clear();
    for (const outcome of await Promise.allSettled(syncs)) if (outcome.status === 'rejected') throw outcome.reason;
  }

  close(): void {
    for (const name of this.files.keys()) this.closeFile(name);
  }

  private pathOf(name: string): string {
    if (!isMirrored(name)) throw new RangeError(`${JSON.stringify(name)} is no file of a data folder`);
    return join(this.dataDir, name);
  }

  private fileOf(name: string): DiskFile {
    let file = this.files.get(name);
    if (file === undefined) {
      const path = this.pathOf(name);
      if (!existsSync(path)) this.dirtyFolders.add(dirname(path));
      file = localDisk.open(path, 'write');
      this.files.set(name, file);
    }
    return file;
  }

  private closeFile(name: string): void {
    const file = this.files.get(name);
    if (file === undefined) return;
    file.close();
    this.files.delete(name);
    this.dirtyFiles.delete(file);
  }

  private remove(name: string): void {
    const path = this.pathOf(name);
    this.closeFile(name);
    rmSync(path, { force: true });
    this.dirtyFolders.add(dirname(path));
  }

  /** While the node catches up, the source may not have come yet. It then comes under its new name. */
  private rename(from: string, to: string): void {
    const [fromPath, toPath] = [this.pathOf(from), this.pathOf(to)];
    if (!existsSync(fromPath)) {
      this.remove(to);
      return;
    }
    const file = this.files.get(from);
    this.closeFile(to);
    localDisk.rename(fromPath, toPath);
    this.files.delete(from);
    if (file !== undefined) this.files.set(to, file);
    this.dirtyFolders.add(dirname(toPath));
  }
}
