import { join } from 'node:path';
import type { Endpoint } from '../config/settings.ts';
import { MiB } from '../config/units.ts';
import type { Wire } from '../network/link/wire.ts';
import { type DiskFile, piecesAfter } from '../storage/disk.ts';
import { type Credentials, dial } from './dial.ts';
import { DRAFT, fingerprints, isWrittenWhole, listMirrored, openIfThere, ROOT, sizeIfThere } from './files.ts';
import { type Frames, sendFrame } from './frames.ts';

const CHUNK_BYTES = MiB;
/** A larger write is sent in parts. */
const MAX_WRITE_BYTES = 16 * MiB;
/** A copy waits while this much of it is not synced. The thread's own writes do not count, or they could starve it. */
const COPY_WINDOW_BYTES = 8 * MiB;
/** A follower that is catching up is given up when the leader's own writes have run this far ahead of its socket. */
const MAX_BACKLOG_BYTES = 256 * MiB;
/** Nothing waits for a follower that is catching up, so it gets this many times as long. */
const COPY_PATIENCE = 10;

export interface FeedOptions {
  readonly credentials: Credentials;
  readonly name: string;
  readonly address: Endpoint;
  readonly session: string;
  /** Which of the leader's threads it is from, and that thread's folders. */
  readonly thread: number;
  readonly folders: readonly string[];
  readonly listing: Frames['listing'];
  readonly maxLagMs: number;
}

export interface FeedHost {
  readonly dataDir: string;
  /** The number of the thread's latest sync. */
  readonly syncCount: number;
  answered(): void;
  lost(feed: Feed, reason: string): void;
}

interface Sync {
  readonly count: number;
  readonly sentBytes: number;
  readonly copiedBytes: number;
  readonly atMs: number;
  done?(isSynced: boolean): void;
}

interface Copy {
  readonly file: DiskFile;
  readonly sizeBytes: number;
  position: number;
}

/**
 * Keeps one follower's copy of one thread's files. The thread's operations and the chunks of older files share a wire,
 * and each chunk is read as it is sent, so whichever reaches a byte last is right.
 */
export class Feed {
  /** The thread's syncs up to this number are durable on the follower. */
  syncedCount = -1;
  /** True once the older files have been sent. From then on it is sent every sync. */
  isLive = false;
  isClosed = false;
  private wire: Wire | undefined;
  private readonly hangUp: (reason: string) => void;
  /** The files still to be copied, in order, and the first of them once it is open. */
  private readonly owed = new Map<string, number>();
  private copy: Copy | undefined;
  private readonly chunk = Buffer.allocUnsafeSlow(CHUNK_BYTES);
  private readonly whenCopied: (() => void)[] = [];
  private sentBytes = 0;
  private syncedBytes = 0;
  private copiedBytes = 0;
  private syncedCopyBytes = 0;
  private readonly unanswered: Sync[] = [];
  /** Counted in ticks, so that a stall of this thread is not held against the follower. */
  private clockMs = 0;

  constructor(
    readonly options: FeedOptions,
    private readonly host: FeedHost,
  ) {
    const { credentials, thread, name, address } = options;
    this.hangUp = dial(credentials, `${thread}`, name, address, {
      opened: (wire) => this.open(wire),
      frame: () => this.answer(),
      closed: (reason) => this.end(reason),
    });
  }

  get lag(): { sizeBytes: number; ms: number } {
    const owedBytes = [...this.owed.values()].reduce((sum, sizeBytes) => sum + sizeBytes, -(this.copy?.position ?? 0));
    const ms = this.clockMs - (this.unanswered[0]?.atMs ?? this.clockMs);
    return { sizeBytes: this.sentBytes - this.syncedBytes + owedBytes, ms };
  }

  write(name: string, pieces: Uint8Array[], position: number): void {
    const { wire } = this;
    if (wire === undefined) return;
    let at = position;
    for (let rest = pieces; ;) {
      const part = firstBytes(rest, MAX_WRITE_BYTES);
      const sizeBytes = part.reduce((sum, piece) => sum + piece.length, 0);
      sendFrame(wire, 'write', [name, at], part);
      at += sizeBytes;
      rest = piecesAfter(rest, sizeBytes);
      if (rest.length === 0) break;
    }
    this.sentBytes += at - position;
    if (!this.isLive && wire.backlogBytes > MAX_BACKLOG_BYTES) this.close('it cannot keep up while it copies');
  }

  rename(from: string, to: string): void {
    if (this.wire === undefined) return;
    sendFrame(this.wire, 'rename', [from, to]);
    this.forgive(to);
    if (this.forgive(from)) this.owe(to);
  }

  remove(name: string): void {
    if (this.wire === undefined) return;
    sendFrame(this.wire, 'remove', name);
    this.forgive(name);
  }

  /** For a file that was written elsewhere. Resolves once it has been sent, or at once while the feed catches up. */
  async ship(name: string): Promise<void> {
    if (this.wire === undefined) return;
    this.owe(name);
    const copied = this.isLive ? this.copied() : undefined;
    this.pump();
    await copied;
  }

  /** Resolves once nothing is left to copy, or the feed has closed. */
  copied(): Promise<void> {
    return new Promise((resolve) => (this.isClosed ? resolve() : this.whenCopied.push(resolve)));
  }

  /** `done` is also called if the feed closes. */
  sync(done?: Sync['done']): void {
    if (this.wire === undefined) {
      done?.(false);
      return;
    }
    const count = this.isLive ? this.host.syncCount : -1;
    const { sentBytes, copiedBytes, clockMs: atMs } = this;
    this.unanswered.push({ count, sentBytes, copiedBytes, atMs, done });
    sendFrame(this.wire, 'sync', null);
  }

  tick(elapsedMs: number): void {
    const limitMs = this.options.maxLagMs * (this.syncedCount < 0 ? COPY_PATIENCE : 1);
    this.clockMs += elapsedMs;
    if (this.clockMs - (this.unanswered[0]?.atMs ?? Infinity) > limitMs) this.close(`a sync took over ${limitMs} ms`);
  }

  close(reason: string): void {
    this.hangUp(reason);
  }

  private open(wire: Wire): void {
    const { session, folders, listing } = this.options;
    const { dataDir } = this.host;
    const theirs = new Map(listing);
    const own = folders.flatMap((folder) => (folder === ROOT ? [] : fingerprints(dataDir, folder)));
    const keep = new Set(own.flatMap(([name, print]) => (theirs.get(name) === print ? name : [])));
    this.wire = wire;
    sendFrame(wire, 'join', { session, folders, keep: [...keep] });
    for (const name of folders.flatMap((folder) => listMirrored(dataDir, folder))) {
      // A draft of the pool's is sent when it is done.
      if (!keep.has(name) && !(name.endsWith(DRAFT) && name.includes('/'))) this.owe(name);
    }
    this.pump();
  }

  private answer(): void {
    const sync = this.unanswered.shift();
    if (sync === undefined) return;
    this.syncedCount = Math.max(this.syncedCount, sync.count);
    this.syncedBytes = sync.sentBytes;
    this.syncedCopyBytes = sync.copiedBytes;
    sync.done?.(true);
    this.host.answered();
    if (this.owed.size > 0 || this.whenCopied.length > 0) this.pump();
  }

  private end(reason: string): void {
    this.isClosed = true;
    this.wire = undefined;
    for (const name of this.owed.keys()) this.forgive(name);
    for (const { done } of this.unanswered.splice(0)) done?.(false);
    for (const resume of this.whenCopied.splice(0)) resume();
    this.host.lost(this, reason);
  }

  private owe(name: string): void {
    this.forgive(name);
    const sizeBytes = sizeIfThere(join(this.host.dataDir, name));
    if (sizeBytes !== undefined) this.owed.set(name, sizeBytes);
  }

  private forgive(name: string): boolean {
    if (name === this.owed.keys().next().value) {
      this.copy?.file.close();
      this.copy = undefined;
    }
    return this.owed.delete(name);
  }

  /** While anything is owed, some sync is unanswered, and its answer calls this again. */
  private pump(): void {
    for (const name of this.owed.keys()) {
      while (this.owed.has(name)) {
        if (this.copiedBytes - this.syncedCopyBytes >= COPY_WINDOW_BYTES) {
          if (this.unanswered.length === 0) this.sync();
          return;
        }
        this.sendChunk(name);
      }
    }
    this.isLive = !this.isClosed;
    for (const resume of this.whenCopied.splice(0)) resume();
  }

  private sendChunk(name: string): void {
    const wire = this.wire as Wire;
    const isWhole = isWrittenWhole(name);
    const target = isWhole ? name + DRAFT : name;
    if (this.copy === undefined) {
      const file = openIfThere(join(this.host.dataDir, name));
      if (file === undefined) {
        this.forgive(name);
        return;
      }
      this.copy = { file, sizeBytes: file.size(), position: 0 };
      if (isWhole) sendFrame(wire, 'remove', target);
    }
    const { copy, chunk } = this;
    const position = copy.position;
    copy.position += CHUNK_BYTES;
    const sizeBytes = copy.file.read(chunk, position);
    this.copiedBytes += sizeBytes;
    this.write(target, [chunk.subarray(0, sizeBytes)], position);
    if (copy.position < copy.sizeBytes || this.isClosed) return;
    this.forgive(name);
    if (!isWhole) return;
    this.sync();
    sendFrame(wire, 'rename', [target, name]);
  }
}

function firstBytes(pieces: Uint8Array[], limitBytes: number): Uint8Array[] {
  let leftBytes = limitBytes;
  for (let index = 0; index < pieces.length; leftBytes -= pieces[index++].length) {
    if (pieces[index].length > leftBytes) return [...pieces.slice(0, index), pieces[index].subarray(0, leftBytes)];
  }
  return pieces;
}
