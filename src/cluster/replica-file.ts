/** The file in which a data folder says whose copy it is, and how far that copy is known to go. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { pack, unpack } from 'msgpackr';
import { StartupError } from '../config/startup-error.ts';
import { BatchReader, encodeBatch, ONLY_BATCH } from '../storage/batch.ts';
import { localDisk, reading, replaceFile } from '../storage/disk.ts';

const FILE_NAME = 'replica';

/** A leader counts up while it confirms, tells its in-sync replicas, and then etcd. So an old copy of a folder shows. */
export type Progress = readonly [epoch: number, step: number];

export const NO_PROGRESS: Progress = [0, 0];

export const compareProgress = (a: Progress, b: Progress): number => a[0] - b[0] || a[1] - b[1];

export interface Standing {
  readonly clusterId: string;
  readonly progress: Progress;
  /** False from when the folder begins to catch up until it has. */
  readonly isWhole: boolean;
}

export class ReplicaFile {
  /** Undefined if the folder has never been in a cluster. */
  standing: Standing | undefined;
  private readonly path: string;
  private writing: Promise<void> = Promise.resolve();

  constructor(dataDir: string) {
    this.path = join(dataDir, FILE_NAME);
    if (!existsSync(this.path)) return;
    const batch = reading(localDisk, this.path, (file) => new BatchReader(file, ONLY_BATCH.salt).read(0, false));
    if (batch === undefined)
      throw new StartupError(`${this.path} is damaged: empty ${dataDir}, and the node will copy the leader's data`);
    this.standing = unpack(batch.records);
  }

  write(standing: Standing): Promise<void> {
    this.standing = standing;
    const write = (): Promise<void> => this.store(encodeBatch(ONLY_BATCH, pack(standing)));
    this.writing = this.writing.then(write, write);
    return this.writing;
  }

  /** It fits in a sector, which a disk writes whole. Writing over it needs no room, so a full disk does not stop it. */
  private async store(pieces: Uint8Array[]): Promise<void> {
    if (!existsSync(this.path)) return replaceFile(localDisk, this.path, pieces);
    const file = localDisk.open(this.path, 'write');
    try {
      file.write(pieces, 0);
      await file.sync();
    } finally {
      file.close();
    }
  }
}
