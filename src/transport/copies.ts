import { KiB } from '../config/units.ts';

const CHUNK_BYTES = 64 * KiB;
const MAX_SPARE_CHUNKS = 128;

const spareChunks: Buffer[] = [];

/**
 * Private copies of what a socket could not take at once. Fresh memory for each would cost more in page faults and
 * collections than the copying does, so all but a short end goes into chunks that are used again.
 */
export class Copies {
  private readonly borrowed: Buffer[] = [];

  /** The same bytes, where only those in `lasting` have stayed in place. */
  of(pieces: Uint8Array[], lasting: ArrayBufferLike | undefined): Uint8Array[] {
    const result: Uint8Array[] = [];
    let start = 0;
    for (let end = 0; end <= pieces.length; end++) {
      if (end < pieces.length && pieces[end].buffer !== lasting) continue;
      this.join(pieces.slice(start, end), result);
      if (end < pieces.length) result.push(pieces[end]);
      start = end + 1;
    }
    return result;
  }

  /** The socket is done with them. */
  release(): void {
    for (const chunk of this.borrowed) if (spareChunks.length < MAX_SPARE_CHUNKS) spareChunks.push(chunk);
  }

  private join(pieces: Uint8Array[], result: Uint8Array[]): void {
    let leftBytes = pieces.reduce((sum, piece) => sum + piece.length, 0);
    let chunk: Buffer | undefined;
    let at = 0;
    for (const piece of pieces) {
      for (let from = 0; from < piece.length;) {
        if (chunk === undefined || at === chunk.length) {
          chunk = this.take(leftBytes);
          result.push(chunk);
          at = 0;
        }
        // Unlike `set` and `Buffer.concat`, this moves shared memory at full speed.
        const sizeBytes = Buffer.prototype.copy.call(piece, chunk, at, from);
        from += sizeBytes;
        at += sizeBytes;
        leftBytes -= sizeBytes;
      }
    }
  }

  private take(wantedBytes: number): Buffer {
    if (wantedBytes < CHUNK_BYTES / 2) return Buffer.allocUnsafe(wantedBytes);
    const chunk = spareChunks.pop() ?? Buffer.allocUnsafeSlow(CHUNK_BYTES);
    this.borrowed.push(chunk);
    return wantedBytes < CHUNK_BYTES ? chunk.subarray(0, wantedBytes) : chunk;
  }
}
