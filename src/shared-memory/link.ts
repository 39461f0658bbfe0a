/**
 * Records over a ring. A record is a header word (type and length) and then its words. Records are staged in private
 * memory at both ends, so a full ring or a record larger than the ring only delays them.
 *
 * A message travels as its offset. The sender pins its slab, and ends each batch with a record that hands those pins
 * to the receiver, for whom the message therefore stays valid until the end of the turn that reads it.
 */
import type { Arena } from './arena.ts';
import { Pins } from './pins.ts';
import { LooseRegion, type Region } from './region.ts';
import type { Ring } from './ring.ts';

/** Carries, in order, what words cannot: shared buffers. A thing is posted before the record that mentions it. */
export interface SideChannel {
  post(memory: SharedArrayBuffer): void;
  take(): SharedArrayBuffer;
}

export const NO_RECORD = -1;
const HAND_OVER_PINS = 0;
const TYPE_BITS = 5;
const TYPE_MASK = (1 << TYPE_BITS) - 1;
const INITIAL_WORDS = 16 * 1024;
/** Steady traffic stays below this. A buffer that a burst has made larger is let go, or it could hold up the alarm. */
const KEPT_WORDS = 1024 * 1024;
const LOW_PART = 2 ** 30;
/** A record that has reached this length is not added to, so that its reader can stop between records. */
const FULL_RECORD_WORDS = 4096;

/** A buffer that starts with `words[start..end]` and has room for `extra` more. */
function withRoom(words: Int32Array, start: number, end: number, extra: number): Int32Array {
  const needed = end - start + extra;
  if (needed * 2 <= words.length) return words.copyWithin(0, start, end);
  const larger = new Int32Array(needed * 2);
  larger.set(words.subarray(start, end));
  return larger;
}

export class LinkWriter {
  private words: Int32Array = new Int32Array(INITIAL_WORDS);
  private sent = 0;
  private end = 0;
  /** Where the header of the record being written is, or -1. */
  private openAt = -1;
  private openSubject: object | undefined;
  private readonly pins: Pins;
  private latestLoose: Region | undefined;

  constructor(
    private readonly ring: Ring,
    private readonly side: SideChannel,
    private readonly arena: Arena,
  ) {
    this.pins = new Pins(arena);
  }

  get isEmpty(): boolean {
    return this.sent === this.end;
  }

  /** `type` is from 1 to 31. With a `subject`, the record can be added to until another begins. */
  begin(type: number, subject?: object): void {
    this.closeRecord();
    this.word(type);
    this.openAt = this.end - 1;
    this.openSubject = subject;
  }

  continues(type: number, subject: object): boolean {
    return (
      this.openSubject === subject && this.words[this.openAt] === type && this.end - this.openAt < FULL_RECORD_WORDS
    );
  }

  word(value: number): void {
    if (this.end === this.words.length) this.makeRoom(1);
    this.words[this.end++] = value;
  }

  /** Any safe integer that is not negative. */
  integer(value: number): void {
    const high = Math.floor(value / LOW_PART);
    this.word(high);
    this.word(value - high * LOW_PART);
  }

  bytes(bytes: Uint8Array): void {
    this.word(bytes.length);
    const wordCount = (bytes.length + 3) >> 2;
    if (this.end + wordCount > this.words.length) this.makeRoom(wordCount);
    new Uint8Array(this.words.buffer, this.end * 4).set(bytes);
    this.end += wordCount;
  }

  message(region: Region, offset: number): void {
    if (region === this.arena.region) {
      this.pins.add(offset);
      this.word(offset);
      return;
    }
    const isNew = region !== this.latestLoose;
    if (isNew) this.attach(region.bytes.buffer as SharedArrayBuffer);
    this.latestLoose = region;
    this.word(~(offset * 2 + (isNew ? 1 : 0)));
  }

  /** Messages that all lie in the arena. */
  messages(offsets: Int32Array, start: number, end: number): void {
    if (this.end + end - start > this.words.length) this.makeRoom(end - start);
    const { words, pins } = this;
    let at = this.end;
    for (let i = start; i < end; i++) {
      pins.add(offsets[i]);
      words[at++] = offsets[i];
    }
    this.end = at;
  }

  attach(memory: SharedArrayBuffer): void {
    this.side.post(memory);
  }

  flush(): void {
    if (this.isEmpty) return;
    if (this.pins.slabs.length > 0 || this.latestLoose !== undefined) {
      this.begin(HAND_OVER_PINS);
      for (const slab of this.pins.slabs) this.word(slab);
      this.pins.forget();
      this.latestLoose = undefined;
    }
    this.closeRecord();
    this.sent = this.ring.write(this.words, this.sent, this.end);
    if (!this.isEmpty) return;
    this.sent = this.end = 0;
    if (this.words.length > KEPT_WORDS) this.words = new Int32Array(INITIAL_WORDS);
  }

  private closeRecord(): void {
    if (this.openAt >= 0) this.words[this.openAt] |= (this.end - this.openAt) << TYPE_BITS;
    this.openAt = -1;
    this.openSubject = undefined;
  }

  private makeRoom(extra: number): void {
    this.words = withRoom(this.words, this.sent, this.end, extra);
    if (this.openAt >= 0) this.openAt -= this.sent;
    this.end -= this.sent;
    this.sent = 0;
  }
}

/** Whoever handles a record reads every message and attachment in it, wanted or not. */
export class LinkReader {
  /** Where the latest message read lies. */
  region: Region;
  private words: Int32Array = new Int32Array(INITIAL_WORDS);
  private at = 0;
  private recordEnd = 0;
  private end = 0;
  private latestLoose: Region | undefined;

  constructor(
    private readonly ring: Ring,
    private readonly side: SideChannel,
    private readonly arena: Arena,
  ) {
    this.region = arena.region;
  }

  /** True while the current record has words left. */
  get hasMore(): boolean {
    return this.at < this.recordEnd;
  }

  /** Empties the ring. Called between records. */
  pull(): void {
    const count = this.ring.readableWords;
    if (count === 0) return;
    if (this.recordEnd === this.end) this.recordEnd = this.end = 0;
    if (this.end + count > this.words.length) {
      this.words = withRoom(this.words, this.recordEnd, this.end, count);
      this.end -= this.recordEnd;
      this.recordEnd = 0;
    }
    this.ring.read(this.words, this.end, count);
    this.end += count;
  }

  /** Moves to the next whole record and returns its type, or NO_RECORD. */
  next(): number {
    while (this.recordEnd < this.end) {
      const header = this.words[this.recordEnd];
      const end = this.recordEnd + (header >>> TYPE_BITS);
      if (end > this.end) break;
      this.at = this.recordEnd + 1;
      this.recordEnd = end;
      if ((header & TYPE_MASK) !== HAND_OVER_PINS) return header & TYPE_MASK;
      while (this.hasMore) this.arena.unpinLater(this.word());
      this.latestLoose = undefined;
      this.region = this.arena.region;
    }
    if (this.words.length > KEPT_WORDS && this.recordEnd === this.end) {
      this.words = new Int32Array(INITIAL_WORDS);
      this.at = this.recordEnd = this.end = 0;
    }
    return NO_RECORD;
  }

  word(): number {
    return this.words[this.at++];
  }

  integer(): number {
    return this.word() * LOW_PART + this.word();
  }

  bytes(): Buffer {
    const sizeBytes = this.word();
    const bytes = Buffer.from(new Uint8Array(this.words.buffer, this.at * 4, sizeBytes));
    this.at += (sizeBytes + 3) >> 2;
    return bytes;
  }

  /** The message's offset in `region`. */
  message(): number {
    const word = this.word();
    if (word >= 0) {
      this.region = this.arena.region;
      return word;
    }
    if (~word & 1) this.latestLoose = new LooseRegion(this.attachment());
    this.region = this.latestLoose as Region;
    return ~word >> 1;
  }

  attachment(): SharedArrayBuffer {
    return this.side.take();
  }
}
