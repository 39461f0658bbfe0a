/** What brokers post to each other for Pub/Sub. Numbers are little-endian. */
import { MiB } from '../../config/units.ts';
import { copy, Region } from '../../shared-memory/region.ts';

export const PostType = {
  /** A piece of a bundle of messages. `serial` counts the sending worker's bundles. */
  MESSAGES: 0,
  /** Asks for a RECEIPT once the subscribers have been given all before it. `serial` counts the bytes so far. */
  AWAIT_RECEIPT: 1,
  RECEIPT: 2,
  /** Asks for a LEARNT once the receiver has the sender's facts of the version in `serial`. */
  AWAIT_FACTS: 3,
  LEARNT: 4,
} as const;
export type PostType = (typeof PostType)[keyof typeof PostType];

/** An answer repeats the head of its question, so `worker` and `boot` are always the asker's. */
export interface Head {
  readonly type: PostType;
  readonly worker: number;
  readonly boot: number;
  readonly serial: number;
}

export interface Piece {
  readonly bundleBytes: number;
  /** Where in the bundle it lies. */
  readonly offset: number;
  readonly bytes: Buffer;
}

const HEAD_BYTES = 26;
const NO_PIECE: Piece = { bundleBytes: 0, offset: 0, bytes: Buffer.alloc(0) };

export function encodePost(head: Head, piece = NO_PIECE): Buffer {
  const post = Buffer.allocUnsafe(HEAD_BYTES + piece.bytes.length);
  post[0] = head.type;
  post[1] = head.worker;
  post.writeDoubleLE(head.boot, 2);
  post.writeDoubleLE(head.serial, 10);
  post.writeUInt32LE(piece.bundleBytes, 18);
  post.writeUInt32LE(piece.offset, 22);
  post.set(piece.bytes, HEAD_BYTES);
  return post;
}

/** This and the other readers throw a RangeError for what no broker writes. */
export function headOf(post: Buffer): Head {
  const head = {
    type: post[0] as PostType,
    worker: post[1],
    boot: post.readDoubleLE(2),
    serial: post.readDoubleLE(10),
  };
  if (
    head.type <= PostType.LEARNT &&
    Number.isSafeInteger(head.boot) &&
    head.boot >= 0 &&
    Number.isSafeInteger(head.serial)
  )
    return head;
  throw new RangeError('a Pub/Sub post cannot be read');
}

export const pieceOf = (post: Buffer): Piece => ({
  bundleBytes: post.readUInt32LE(18),
  offset: post.readUInt32LE(22),
  bytes: post.subarray(HEAD_BYTES),
});

const WORD_BYTES = 4;
const KEPT_BYTES = 4 * MiB;

/**
 * Gathers messages. A channel is the complement of its size and shard flag, then its name. A message for the latest
 * channel is its size, then its payload.
 */
export class BundleWriter {
  region = Region.ofSize(0);
  at = 0;

  channel(from: Region, start: number, end: number, isShard: boolean): void {
    this.add(~(((end - start) << 1) | (isShard ? 1 : 0)), from, start, end - start);
  }

  payload(from: Region, start: number, end: number): void {
    this.add(end - start, from, start, end - start);
  }

  /** Joins ranges, given as starts and ends in turn. The result is valid until `clear`. */
  extract(ranges: readonly number[]): Buffer {
    if (ranges.length === 2) return this.region.bytes.subarray(ranges[0], ranges[1]);
    const pieces: Uint8Array[] = [];
    for (let i = 0; i < ranges.length; i += 2) pieces.push(this.region.slice(ranges[i], ranges[i + 1]));
    return Buffer.concat(pieces);
  }

  clear(): void {
    this.at = 0;
    if (this.region.bytes.length > KEPT_BYTES) this.region = Region.ofSize(0);
  }

  private add(word: number, from: Region, start: number, sizeBytes: number): void {
    const end = this.at + WORD_BYTES + sizeBytes;
    if (end > this.region.bytes.length) {
      const larger = Region.ofSize(Math.max(KEPT_BYTES, this.at + end));
      this.region.bytes.copy(larger.bytes, 0, 0, this.at);
      this.region = larger;
    }
    this.region.view.setInt32(this.at, word, true);
    copy(from, start, sizeBytes, this.region, this.at + WORD_BYTES);
    this.at = end;
  }
}

export interface BundleSink {
  channel(region: Region, start: number, end: number, isShard: boolean): void;
  payload(region: Region, start: number, end: number): void;
}

export function readBundle(bundle: Buffer, sink: BundleSink): void {
  const region = new Region(bundle);
  for (let at = 0; at < bundle.length;) {
    const word = region.view.getInt32(at, true);
    const start = at + WORD_BYTES;
    at = start + (word < 0 ? ~word >> 1 : word);
    if (at > bundle.length || (word >= 0 && start === WORD_BYTES))
      throw new RangeError('a Pub/Sub bundle cannot be read');
    if (word < 0) sink.channel(region, start, at, (~word & 1) === 1);
    else sink.payload(region, start, at);
  }
}
