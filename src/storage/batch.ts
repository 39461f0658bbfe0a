/**
 * The unit of every stored file: a header, records, and then the messages that the records mention. Records and
 * messages have a checksum each, so that start-up can verify the records alone. Numbers are little-endian.
 *
 *    0  f64  number of the batch
 *    8  f64  every batch below this number was synced before this one was written
 *   16  u32  marker, whose last byte is the version
 *   20  u32  reserved: 0
 *   24  u32  size of the records
 *   28  u32  size of the messages
 *   32  u32  CRC-32 of the records
 *   36  u32  CRC-32 of the messages
 *   40  u32  CRC-32 of the header so far, starting from the file's salt
 *
 * The salt tells a batch from one left over in a recycled file, and from a look-alike inside a message's body.
 */
import { crc32 } from 'node:zlib';
import { type Disk, type DiskFile, reading } from './disk.ts';

export const BATCH_HEADER_BYTES = 44;
const MARKER = Buffer.from('LVB\x01', 'latin1');
const MARKER_AT = 16;
const HEADER_CRC_AT = 40;
const WINDOW_BYTES = 32 * 1024;
const SEARCH_BYTES = 1024 * 1024;

/** Stored data that is not as it was written. */
export class DamageError extends Error {
  override readonly name = 'DamageError';

  constructor(path: string, offset: number, what: string) {
    super(`${path} is damaged at offset ${offset}: ${what}`);
  }
}

/** Reads stored data. A file that has gone, or that the disk cannot read, is damage too. */
export function readingStored<T>(disk: Disk, path: string, offset: number, read: (file: DiskFile) => T): T {
  try {
    return reading(disk, path, read);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw code === 'EIO' || code === 'ENOENT' ? new DamageError(path, offset, `it cannot be read (${code})`) : error;
  }
}

export interface BatchStamp {
  readonly number: number;
  readonly syncedBelow: number;
  readonly salt: number;
}

/** For a file that is written whole and holds one batch. */
export const ONLY_BATCH: BatchStamp = { number: 0, syncedBelow: 0, salt: 0 };

/** The batch as pieces to write. The messages are not copied. */
export function encodeBatch(stamp: BatchStamp, records: Uint8Array, messages: Uint8Array[] = []): Uint8Array[] {
  let messagesBytes = 0;
  let messagesCrc = 0;
  for (const piece of messages) {
    messagesBytes += piece.length;
    messagesCrc = crc32(piece, messagesCrc);
  }
  const head = Buffer.allocUnsafe(BATCH_HEADER_BYTES + records.length);
  head.writeDoubleLE(stamp.number, 0);
  head.writeDoubleLE(stamp.syncedBelow, 8);
  head.set(MARKER, MARKER_AT);
  head.writeUInt32LE(0, 20);
  head.writeUInt32LE(records.length, 24);
  head.writeUInt32LE(messagesBytes, 28);
  head.writeUInt32LE(crc32(records), 32);
  head.writeUInt32LE(messagesCrc, 36);
  head.writeUInt32LE(crc32(head.subarray(0, HEADER_CRC_AT), stamp.salt), HEADER_CRC_AT);
  head.set(records, BATCH_HEADER_BYTES);
  return [head, ...messages];
}

export interface Batch {
  readonly number: number;
  readonly syncedBelow: number;
  readonly start: number;
  readonly end: number;
  readonly records: Buffer;
  /** Undefined if they were not asked for. */
  readonly messages: Buffer | undefined;
}

/** Reads and verifies the batches of one file. What it returns is valid until the next call. */
export class BatchReader {
  readonly sizeBytes: number;
  private window: Buffer = Buffer.alloc(0);
  private windowStart = 0;

  /** `spare` is read into when it is large enough. Every read takes at least `readAheadBytes`. */
  constructor(
    private readonly file: DiskFile,
    private readonly salt: number,
    private readonly readAheadBytes = WINDOW_BYTES,
    private spare: Buffer = Buffer.alloc(0),
  ) {
    this.sizeBytes = file.size();
  }

  /** Undefined unless a whole, intact batch starts at `start`. */
  read(start: number, withMessages: boolean): Batch | undefined {
    const header = this.header(start);
    if (header === undefined) return undefined;
    const recordsEnd = BATCH_HEADER_BYTES + header.readUInt32LE(24);
    const sizeBytes = recordsEnd + header.readUInt32LE(28);
    if (start + sizeBytes > this.sizeBytes) return undefined;
    const bytes = this.bytesAt(start, withMessages ? sizeBytes : recordsEnd);
    const records = bytes.subarray(BATCH_HEADER_BYTES, recordsEnd);
    const messages = withMessages ? bytes.subarray(recordsEnd) : undefined;
    if (crc32(records) !== bytes.readUInt32LE(32)) return undefined;
    if (messages !== undefined && crc32(messages) !== bytes.readUInt32LE(36)) return undefined;
    const [number, syncedBelow] = [bytes.readDoubleLE(0), bytes.readDoubleLE(8)];
    return { number, syncedBelow, start, end: start + sizeBytes, records, messages };
  }

  /** The batches with messages from `start` up to `end`, which must all be intact. */
  *between(path: string, start: number, end: number): Generator<{ records: Buffer; messages: Buffer }> {
    for (let at = start; at < end;) {
      const batch = this.read(at, true);
      if (batch?.messages === undefined) throw new DamageError(path, at, 'a batch fails its checksum');
      if (batch.messages.length > 0) yield { records: batch.records, messages: batch.messages };
      at = batch.end;
    }
  }

  /** True if the bytes at `start` are, as far as they go, the beginning of a batch with this number. */
  begins(start: number, number: number): boolean {
    const expected = Buffer.allocUnsafe(8);
    expected.writeDoubleLE(number);
    const found = this.bytesAt(start, expected.length);
    return found.length > 0 && found.equals(expected.subarray(0, found.length));
  }

  /** True if some batch after `start` says that batch `number` had been synced, which rules out a torn write. */
  provesSynced(start: number, number: number): boolean {
    return this.findHeader(start, (header) => header.readDoubleLE(8) > number) < this.sizeBytes;
  }

  /** The offset of the first intact header from `start` on that is wanted, or else the size of the file. */
  protected findHeader(start: number, isWanted: (header: Buffer) => boolean): number {
    for (let from = start; from < this.sizeBytes;) {
      const found = this.bytesAt(from, SEARCH_BYTES + MARKER.length).indexOf(MARKER);
      if (found < 0) {
        from += SEARCH_BYTES;
        continue;
      }
      const candidate = from + found - MARKER_AT;
      const header = candidate >= start ? this.header(candidate) : undefined;
      if (header !== undefined && isWanted(header)) return candidate;
      from += found + 1;
    }
    return this.sizeBytes;
  }

  protected header(start: number): Buffer | undefined {
    const header = this.bytesAt(start, BATCH_HEADER_BYTES);
    const isIntact =
      header.length === BATCH_HEADER_BYTES &&
      header.readUInt32LE(MARKER_AT) === MARKER.readUInt32LE(0) &&
      header.readUInt32LE(HEADER_CRC_AT) === crc32(header.subarray(0, HEADER_CRC_AT), this.salt);
    return isIntact ? header : undefined;
  }

  /** Shorter than asked for at the end of the file. */
  protected bytesAt(start: number, sizeBytes: number): Buffer {
    const end = Math.min(start + sizeBytes, this.sizeBytes);
    if (start < this.windowStart || end > this.windowStart + this.window.length) {
      const wanted = Math.max(2 * Math.min(sizeBytes, SEARCH_BYTES), sizeBytes, this.readAheadBytes);
      const readBytes = Math.max(0, Math.min(wanted, this.sizeBytes - start));
      if (this.spare.length < readBytes) this.spare = Buffer.allocUnsafeSlow(readBytes);
      this.window = this.spare.subarray(0, this.file.read(this.spare.subarray(0, readBytes), start));
      this.windowStart = start;
    }
    return this.window.subarray(start - this.windowStart, Math.max(start, end) - this.windowStart);
  }
}

/**
 * Decides what it means that batch `number` is not at `offset` of the file that was being written last. Returns true
 * for a torn write, false for the plain end of the data, and throws for damage.
 */
export function isTornTail(reader: BatchReader, path: string, offset: number, number: number): boolean {
  if (reader.provesSynced(offset, number)) throw new DamageError(path, offset, `batch ${number} fails its checksum`);
  // A write may lose its first block and keep later ones.
  return reader.begins(offset, number) || reader.provesSynced(offset, -1);
}
