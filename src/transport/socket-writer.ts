import { writeSync, writevSync } from 'node:fs';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import type { Region } from '../shared-memory/region.ts';
import { piecesAfter } from '../storage/disk.ts';
import { Copies } from './copies.ts';

/** Where composed bytes go. The memory may be reused as soon as a call returns. */
export interface Output {
  write(region: Region, start: number, end: number): void;
  /** `lasting` is memory that never changes, and so need not be copied. */
  writePieces(pieces: Uint8Array[], lasting: ArrayBufferLike | undefined): void;
}

/**
 * Writes to a socket's descriptor directly while the kernel takes everything at once, which needs no copy and leaves
 * no write pending on the caller's memory. Whatever the kernel does not take is copied and queued in the socket.
 * So is everything for TLS, whose bytes must not reach the descriptor as they are.
 */
export class SocketWriter implements Output {
  /** Set by every write. */
  hasWritten = false;
  /** All that the socket has been given, before any encryption. */
  bytesOut = 0;
  private pendingWrites = 0;
  /** A TLS socket's handle shows the descriptor of the socket under it. */
  private readonly isEncrypted: boolean;

  /** `drained` is called when the queue has emptied again. */
  constructor(
    protected readonly socket: Duplex,
    private readonly drained: () => void,
  ) {
    this.isEncrypted = socket instanceof TLSSocket;
  }

  /** What is queued in the socket. */
  get pendingBytes(): number {
    return this.socket.writableLength;
  }

  get isBackedUp(): boolean {
    return this.pendingWrites > 0;
  }

  write(region: Region, start: number, end: number): void {
    const at = this.writeAtOnce(region, start, end);
    if (at < end) this.queue([region.slice(at, end)], undefined);
  }

  /** Returns how far the kernel took it. The rest is the caller's to `queue`. */
  writeAtOnce(region: Region, start: number, end: number): number {
    const fd = this.idleDescriptor();
    if (fd < 0) return start;
    try {
      const sizeBytes = writeSync(fd, region.bytes, start, end - start);
      this.bytesOut += sizeBytes;
      return start + sizeBytes;
    } catch {
      // The socket is full or broken. Its own write finds out which.
      return start;
    }
  }

  writePieces(pieces: Uint8Array[], lasting: ArrayBufferLike | undefined): void {
    const fd = this.idleDescriptor();
    let rest = pieces;
    try {
      const sizeBytes = fd < 0 ? 0 : writevSync(fd, pieces);
      this.bytesOut += sizeBytes;
      if (sizeBytes > 0) rest = piecesAfter(pieces, sizeBytes);
    } catch {
      // As in `writeAtOnce`.
    }
    if (rest.length > 0) this.queue(rest, lasting);
  }

  /** Hangs up once all has been sent. */
  end(): void {
    this.socket.end();
  }

  /** Hangs up now. */
  destroy(): void {
    this.socket.destroy();
  }

  /** Asked for anew each time, since a closed socket's number may already be another's. */
  private idleDescriptor(): number {
    this.hasWritten = true;
    if (this.isEncrypted || this.pendingWrites > 0 || !this.socket.writable) return -1;
    return (this.socket as unknown as { _handle: { fd: number } | null })._handle?.fd ?? -1;
  }

  /** Copies the pieces that do not lie in `lasting`. */
  queue(pieces: Uint8Array[], lasting: ArrayBufferLike | undefined): void {
    if (!this.socket.writable) return;
    const copies = new Copies();
    const chunks = copies.of(pieces, lasting);
    this.pendingWrites++;
    const written = (): void => {
      copies.release();
      if (--this.pendingWrites === 0) this.drained();
    };
    this.socket.cork();
    chunks.forEach((chunk, index) => {
      this.bytesOut += chunk.length;
      this.socket.write(chunk, index === chunks.length - 1 ? written : undefined);
    });
    this.socket.uncork();
  }
}
