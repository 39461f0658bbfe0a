import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Endpoint } from '../config/settings.ts';
import { Linker } from '../network/link/linker.ts';
import type { Wire, WireListener } from '../network/link/wire.ts';
import { localDisk } from '../storage/disk.ts';
import { isOutOfSpace } from '../storage/disk-space.ts';
import type { Log } from '../transport/context.ts';
import { Applier } from './applier.ts';
import type { Credentials } from './dial.ts';
import { fingerprints } from './files.ts';
import { type Frame, type Frames, readFrame, sendFrame } from './frames.ts';
import { NO_PROGRESS, type ReplicaFile } from './replica-file.ts';

export const DISK_FULL =
  'the disk is full: this node stays out of sync until it has room for all that the leader holds';

export interface FollowerParts {
  readonly dataDir: string;
  readonly credentials: Credentials;
  readonly listen: Endpoint;
  readonly replica: ReplicaFile;
  readonly log: Log;
  /** False if the folder holds data that is not that cluster's, and so must not be written over. */
  mayCopy(clusterId: string): boolean;
  /** The disk has failed. The process must end. */
  failed(error: Error): void;
}

/** One of the leader's wires. Its frames are handled one at a time, in order. */
class Inbound implements WireListener {
  applier: Applier | undefined;
  /** Defined while a frame waits for the disk. */
  busy: Promise<void> | undefined;
  isClosed = false;
  private next: [type: number, payload: Buffer] | undefined;

  constructor(
    readonly wire: Wire,
    private readonly follower: Follower,
  ) {}

  frame(type: number, payload: Buffer): void {
    if (this.busy !== undefined) {
      this.next = [type, Buffer.from(payload)];
      this.wire.pause();
      return;
    }
    try {
      const work = this.follower.handle(this, readFrame(type, payload));
      this.busy = work?.catch((error) => this.follower.fail(this, error)).then(() => this.goOn());
    } catch (error) {
      this.follower.fail(this, error as Error);
    }
  }

  drained(): void {}

  closed(): void {
    this.isClosed = true;
    if (this.busy === undefined) this.follower.ended(this);
  }

  private goOn(): void {
    const { next } = this;
    this.busy = this.next = undefined;
    if (this.isClosed) this.follower.ended(this);
    else if (next !== undefined) {
      this.frame(...next);
      this.wire.resume();
    }
  }
}

/** A node that does not lead: it lets the leader of the latest epoch write its folder. */
export class Follower {
  readonly linker: Linker;
  /** True from when a write has found no room until the folder has caught up again. */
  isFull = false;
  /** No leader of an earlier epoch is heard. */
  private epoch: number;
  private session: (Frames['begin'] & { readonly control: Inbound }) | undefined;
  private readonly inbounds = new Set<Inbound>();
  /** Those of the session. */
  private readonly members = new Set<Inbound>();

  constructor(private readonly parts: FollowerParts) {
    const { credentials, listen, log, replica } = parts;
    this.epoch = replica.standing?.progress[0] ?? 0;
    const quietly: Log = (level, fields, message) => log(message.endsWith('linked') ? 'debug' : level, fields, message);
    this.linker = new Linker({ ...credentials, boot: Date.now(), listen, links: [] }, quietly, (wire) => {
      const inbound = new Inbound(wire, this);
      this.inbounds.add(inbound);
      return inbound;
    });
  }

  /** True while a leader keeps the folder up to date. */
  get isCurrent(): boolean {
    return this.session?.control.isClosed === false && this.parts.replica.standing?.isWhole === true;
  }

  /** This is what keeps a deposed leader from confirming: it would need this node's answer. */
  fence(epoch: number): void {
    this.epoch = Math.max(this.epoch, epoch);
    if (this.session !== undefined && this.session.epoch < epoch) void this.endSession(`epoch ${epoch} has begun`);
  }

  /** Resolves once nothing more is written to the folder. */
  async stop(): Promise<void> {
    this.linker.stop();
    await Promise.all(Array.from(this.inbounds, ({ busy }) => busy));
  }

  handle(inbound: Inbound, frame: Frame): Promise<void> | undefined {
    const { applier, wire } = inbound;
    const done = (): void => sendFrame(wire, 'done', null);
    if (applier !== undefined) return frame.name === 'sync' ? applier.sync().then(done) : void applier.apply(frame);
    if (frame.name === 'begin') return this.begin(inbound, frame.value);
    const { session } = this;
    if (frame.name === 'mark' && session?.control === inbound) {
      this.isFull = false;
      return this.parts.replica
        .write({ clusterId: session.clusterId, progress: frame.value, isWhole: true })
        .then(done);
    }
    if (frame.name !== 'join' || frame.value.session !== session?.session) throw new RangeError('its session is over');
    this.members.add(inbound);
    inbound.applier = new Applier(this.parts.dataDir, frame.value);
    return undefined;
  }

  fail({ wire }: Inbound, error: Error): void {
    if (isOutOfSpace(error)) {
      if (!this.isFull) this.parts.log('warn', { dataDir: this.parts.dataDir }, DISK_FULL);
      this.isFull = true;
      wire.close('its disk is full');
    } else if (error instanceof RangeError) wire.close(error.message);
    else this.parts.failed(error);
  }

  ended(inbound: Inbound): void {
    inbound.applier?.close();
    this.inbounds.delete(inbound);
    this.members.delete(inbound);
  }

  private async endSession(reason: string): Promise<void> {
    const members = [...this.members];
    this.session = undefined;
    for (const { wire } of members) wire.close(reason);
    await Promise.all(members.map(({ busy }) => busy));
  }

  /** The leader has had this node taken out of the in-sync set first, so the folder may be taken apart. */
  private async begin(control: Inbound, begin: Frames['begin']): Promise<void> {
    const { dataDir, replica, mayCopy } = this.parts;
    const { clusterId, epoch, partitionCount } = begin;
    if (epoch < this.epoch) throw new RangeError(`epoch ${this.epoch} has begun`);
    if (!mayCopy(clusterId)) throw new RangeError("its data folder holds another broker's data");
    const ended = this.endSession('another session has begun');
    this.epoch = epoch;
    this.session = { ...begin, control };
    this.members.add(control);
    await ended;
    if (control.isClosed) return;
    const { isWhole = false, progress = NO_PROGRESS } = replica.standing ?? {};
    await replica.write({ clusterId, progress, isWhole: false });
    const listing = localDisk.list(dataDir).flatMap((folder) => {
      const number = Number(/^partition-(\d+)$/.exec(folder)?.[1]);
      if (number >= partitionCount && !control.isClosed) rmSync(join(dataDir, folder), { recursive: true });
      return isWhole && number < partitionCount ? fingerprints(dataDir, folder) : [];
    });
    sendFrame(control.wire, 'listing', listing);
  }
}
