import { crc32 } from 'node:zlib';
import { BATCH_HEADER_BYTES, type Batch, BatchReader } from '../batch.ts';
import { type Disk, reading } from '../disk.ts';
import type { Segment } from '../segment.ts';

const READ_AHEAD_BYTES = 256 * 1024;

/** A batch, or the bytes from where one should start up to the next. Its buffers last until the next is read. */
export interface Stretch {
  readonly start: number;
  readonly end: number;
  /** What is wrong with it, if anything. */
  readonly flaw: string | undefined;
  /** Defined if the header is intact. */
  readonly number?: number;
  /** Each is defined only if it passes its checksum. */
  readonly records?: Buffer;
  readonly messages?: Buffer;
}

/** Reads on past damage, and gives each part of a batch that still passes its own checksum. */
export class SalvageReader extends BatchReader {
  private unverifiedHeaderAt = -1;

  /** Batches numbered below `leastNumber` are what a recycled file held before. */
  *stretches(from: number, to: number, leastNumber: number): Generator<Stretch> {
    for (let start = from; start < Math.min(to, this.sizeBytes);) {
      const stretch = this.withHeader(start) ?? this.withoutHeader(start, leastNumber);
      yield stretch;
      start = stretch.end;
    }
  }

  protected override header(start: number): Buffer | undefined {
    if (start !== this.unverifiedHeaderAt) return super.header(start);
    return start + BATCH_HEADER_BYTES <= this.sizeBytes ? this.bytesAt(start, BATCH_HEADER_BYTES) : undefined;
  }

  private withHeader(start: number): Stretch | undefined {
    const whole = this.read(start, true);
    if (whole !== undefined) return { ...whole, flaw: undefined };
    const batch = this.read(start, false);
    if (batch !== undefined) return { ...batch, flaw: 'the messages of a batch fail their checksum' };
    const header = this.header(start);
    if (header === undefined) return undefined;
    const [number, recordsCrc, messagesCrc] = [
      header.readDoubleLE(0),
      header.readUInt32LE(32),
      header.readUInt32LE(36),
    ];
    const recordsEnd = BATCH_HEADER_BYTES + header.readUInt32LE(24);
    const sizeBytes = recordsEnd + header.readUInt32LE(28);
    const bytes = this.bytesAt(start, sizeBytes);
    const [records, messages] = [bytes.subarray(BATCH_HEADER_BYTES, recordsEnd), bytes.subarray(recordsEnd)];
    return {
      start,
      end: start + sizeBytes,
      number,
      flaw: bytes.length < sizeBytes ? 'the file ends within a batch' : 'the records of a batch fail their checksum',
      records: records.length > 0 && crc32(records) === recordsCrc ? records : undefined,
      messages: messages.length > 0 && crc32(messages) === messagesCrc ? messages : undefined,
    };
  }

  private withoutHeader(start: number, leastNumber: number): Stretch {
    const next = this.findHeader(start + 1, () => true);
    const batch = this.readUnverified(start);
    if (batch !== undefined && (batch.number >= leastNumber || (batch.end === next && next < this.sizeBytes))) {
      return { ...batch, number: undefined, flaw: 'the header of a batch fails its checksum' };
    }
    return { start, end: next, flaw: `${next - start} bytes hold no readable batch` };
  }

  /** The sizes and checksums in a damaged header vouch for each other. Zeros would too, for an empty batch. */
  private readUnverified(start: number): Batch | undefined {
    this.unverifiedHeaderAt = start;
    const batch = this.read(start, true);
    this.unverifiedHeaderAt = -1;
    return batch?.records.length ? batch : undefined;
  }
}

/** Runs `use` on the stretches of a partition's file from `start` up to `end`. */
export function salvaging<T>(
  disk: Disk,
  file: Segment,
  { start, end }: { start: number; end: number },
  use: (stretches: Iterable<Stretch>, reader: SalvageReader) => T,
): T {
  return reading(disk, file.path, (opened) => {
    const reader = new SalvageReader(opened, file.salt, Math.min(READ_AHEAD_BYTES, end - start));
    return use(reader.stretches(start, end, file.isCompacted ? 0 : file.firstBatch), reader);
  });
}
