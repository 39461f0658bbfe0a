import {
  FRAME_BODY,
  FRAME_END,
  FRAME_HEADER,
  FRAME_METHOD,
  FRAME_OVERHEAD_BYTES,
  FRAME_PREFIX_BYTES,
} from '../codec/frames.ts';
import {
  addressSizeOf,
  addressStartOf,
  bodyStartOf,
  mayBeRepeat,
  propertiesStartOf,
  sizeOf,
} from '../codec/message.ts';
import { methodId } from '../codec/methods.ts';
import { copy, LooseRegion, Region } from '../shared-memory/region.ts';
import type { Output } from '../transport/socket-writer.ts';

const BASIC_DELIVER = methodId('basic.deliver');
const BASIC_CLASS = BASIC_DELIVER >>> 16;
/** From the start of a deliver frame to the text of its consumer tag. */
const CONSUMER_TAG_AT = FRAME_PREFIX_BYTES + 5;
/** The delivery tag and the redelivered flag. */
const DELIVERY_FIELDS_BYTES = 9;
/** Class, weight and body size. */
const CONTENT_FIELDS_BYTES = 12;
/** More than the framing and the fields of a delivery whose body is copied, for any frame size. */
const FRAMING_BYTES = 512;

const SCRATCH_BYTES = 1536 * 1024;
/** From this size on, a body or a set of properties goes to the kernel from where it rests. Neither has to fit the scratch. */
const BY_REFERENCE_BYTES = 8 * 1024;
const MAX_PIECES = 1000;
/** While deliveries are being built anew, they are written in parts of this size, so that the client can start on them. */
const PART_BYTES = 96 * 1024;

/** For each remembered delivery: its message, and where its frames end. */
const MEMO_WORDS = 2;
const MEMO_DELIVERIES = 32 * 1024;

/** Whom a run of deliveries is for. */
export interface Addressee {
  readonly channel: number;
  readonly consumerTag: Region;
}

/**
 * Builds what a worker writes to its sockets, one socket at a time, in one buffer.
 *
 * In a fan-out, socket after socket gets the same messages. The buffer then already holds them from the socket before,
 * and only the consumer tag and the delivery tags are written again.
 */
export class Composer {
  private readonly scratch = Region.ofSize(SCRATCH_BYTES);
  private output!: Output;
  private frameMax = 0;
  private at = 0;
  /** Earlier pieces of the next write. All that is in the scratch before `pieceStart` is among them, or written. */
  private pieces: Uint8Array[] = [];
  private pieceStart = 0;
  private lasting: ArrayBufferLike | undefined;
  /** The deliveries that lie at the start of the scratch, one after another, and the shape that they all share. */
  private readonly memo = new Int32Array(MEMO_DELIVERIES * MEMO_WORDS);
  private memoCount = 0;
  private memoChannel = 0;
  private memoTagBytes = 0;
  private memoFrameMax = 0;
  /** How many deliveries this write has, while it has nothing else; otherwise -1. */
  private memoIndex = 0;

  constructor(private readonly arena: Region) {}

  /** Must be called whenever an arena offset may have come to mean another message. */
  forget(): void {
    this.memoCount = 0;
  }

  begin(output: Output, frameMax: number): void {
    this.output = output;
    this.frameMax = frameMax;
  }

  /** Writes out what has been composed. */
  end(): void {
    if (this.pieces.length > 0) {
      this.endPiece();
      this.output.writePieces(this.pieces, this.lasting);
      this.pieces = [];
      this.lasting = undefined;
    } else this.writePart();
    this.at = this.pieceStart = this.memoIndex = 0;
  }

  frames(bytes: Uint8Array): void {
    this.reserve(bytes.length);
    this.leaveMemo();
    this.scratch.bytes.set(bytes, this.at);
    this.at += bytes.length;
  }

  /** Returns the size of the messages at rest. */
  deliveries(
    to: Addressee,
    firstTag: number,
    isRedelivered: boolean,
    region: Region,
    messages: number[],
    start: number,
    end: number,
  ): number {
    const { consumerTag } = to;
    const tagBytes = consumerTag.bytes.length;
    const { scratch, memo } = this;
    const { view } = scratch;
    const isSameShape =
      to.channel === this.memoChannel && tagBytes === this.memoTagBytes && this.frameMax === this.memoFrameMax;
    if (!isSameShape || region !== this.arena) this.changeShape(to, region);
    let tagHigh = Math.floor(firstTag / 2 ** 32);
    let tagLow = firstTag | 0;
    let sizeBytes = 0;
    for (let i = start; i < end; i++) {
      const message = messages[i];
      const index = this.memoIndex;
      let frameAt = this.at;
      if (index >= 0 && index < this.memoCount && memo[index * MEMO_WORDS] === message) {
        this.at = memo[index * MEMO_WORDS + 1];
        this.memoIndex++;
      } else frameAt = this.beginDelivery(to, region, message);
      const fieldsAt = frameAt + CONSUMER_TAG_AT + tagBytes;
      copy(consumerTag, 0, tagBytes, scratch, frameAt + CONSUMER_TAG_AT);
      view.setInt32(fieldsAt, tagHigh);
      view.setInt32(fieldsAt + 4, tagLow);
      view.setUint8(fieldsAt + 8, isRedelivered || mayBeRepeat(region, message) ? 1 : 0);
      if (this.memoIndex < 0) this.content(to.channel, region, message);
      tagLow = (tagLow + 1) | 0;
      if (tagLow === 0) tagHigh++;
      sizeBytes += sizeOf(region, message);
    }
    return sizeBytes;
  }

  /** The header frame and the body frames of a message at rest. */
  content(channel: number, region: Region, message: number): void {
    const propertiesStart = propertiesStartOf(region, message);
    const bodyStart = bodyStartOf(region, message);
    const bodyEnd = message + sizeOf(region, message);
    const propertiesBytes = bodyStart - propertiesStart;
    const isByReference = bodyEnd - bodyStart >= BY_REFERENCE_BYTES;
    if (this.memoIndex < 0) this.reserve(FRAMING_BYTES + 2 * BY_REFERENCE_BYTES);
    const { scratch } = this;
    const at = this.beginFrame(FRAME_HEADER, channel, CONTENT_FIELDS_BYTES + propertiesBytes);
    scratch.view.setInt32(at, BASIC_CLASS << 16);
    scratch.view.setInt32(at + 4, 0);
    scratch.view.setInt32(at + 8, bodyEnd - bodyStart);
    if (propertiesBytes >= BY_REFERENCE_BYTES) {
      this.endFrameByReference(at + CONTENT_FIELDS_BYTES, region, propertiesStart, propertiesBytes);
    } else {
      copy(region, propertiesStart, propertiesBytes, scratch, at + CONTENT_FIELDS_BYTES);
      this.endFrame(at + CONTENT_FIELDS_BYTES + propertiesBytes);
    }

    for (let from = bodyStart; from < bodyEnd;) {
      const sizeBytes = Math.min(bodyEnd - from, this.frameMax - FRAME_OVERHEAD_BYTES);
      if (isByReference) this.bodyByReference(channel, region, from, sizeBytes);
      else {
        const bodyAt = this.beginFrame(FRAME_BODY, channel, sizeBytes);
        copy(region, from, sizeBytes, scratch, bodyAt);
        this.endFrame(bodyAt + sizeBytes);
      }
      from += sizeBytes;
    }
  }

  private changeShape(to: Addressee, region: Region): void {
    if (this.memoIndex !== 0 || region !== this.arena) {
      this.leaveMemo();
      return;
    }
    this.memoCount = 0;
    this.memoChannel = to.channel;
    this.memoTagBytes = to.consumerTag.bytes.length;
    this.memoFrameMax = this.frameMax;
  }

  /**
   * Writes a deliver frame, but for the fields that differ between consumers, and returns where it is. If the delivery
   * can be remembered its content is written too. If not, that must wait for those fields, as it may cause a write.
   */
  private beginDelivery(to: Addressee, region: Region, message: number): number {
    const addressStart = addressStartOf(message);
    const addressBytes = addressSizeOf(region, message);
    const tagBytes = to.consumerTag.bytes.length;
    const sizeBytes = sizeOf(region, message);
    const isSmall = sizeBytes < BY_REFERENCE_BYTES;
    if (this.at + FRAMING_BYTES + (isSmall ? sizeBytes : addressBytes) > SCRATCH_BYTES) {
      this.end();
      this.leaveMemo();
    }
    if (!isSmall || this.memoIndex === MEMO_DELIVERIES) this.leaveMemo();
    if (this.at - this.pieceStart >= PART_BYTES && this.pieces.length === 0) this.writePart();

    const { scratch } = this;
    const frameAt = this.at;
    const addressAt = frameAt + CONSUMER_TAG_AT + tagBytes + DELIVERY_FIELDS_BYTES;
    const at = this.beginFrame(FRAME_METHOD, to.channel, addressAt + addressBytes - frameAt - FRAME_PREFIX_BYTES);
    scratch.view.setInt32(at, BASIC_DELIVER);
    scratch.view.setUint8(at + 4, tagBytes);
    copy(region, addressStart, addressBytes, scratch, addressAt);
    this.endFrame(addressAt + addressBytes);
    if (this.memoIndex >= 0) {
      this.content(to.channel, region, message);
      this.memo[this.memoIndex * MEMO_WORDS] = message;
      this.memo[this.memoIndex * MEMO_WORDS + 1] = this.at;
      this.memoCount = ++this.memoIndex;
    }
    return frameAt;
  }

  /** Something else is about to be written over whatever is remembered from here on. */
  private leaveMemo(): void {
    if (this.memoIndex >= 0) this.memoCount = this.memoIndex;
    this.memoIndex = -1;
  }

  private reserve(sizeBytes: number): void {
    if (this.at + sizeBytes <= SCRATCH_BYTES && this.pieces.length < MAX_PIECES) return;
    this.end();
    this.leaveMemo();
  }

  private bodyByReference(channel: number, region: Region, start: number, sizeBytes: number): void {
    this.reserve(FRAME_OVERHEAD_BYTES);
    this.endFrameByReference(this.beginFrame(FRAME_BODY, channel, sizeBytes), region, start, sizeBytes);
  }

  /** The frame's payload goes on from `at` with bytes that stay where they are. */
  private endFrameByReference(at: number, region: Region, start: number, sizeBytes: number): void {
    this.at = at;
    this.endPiece();
    this.pieces.push(region.slice(start, start + sizeBytes));
    if (region instanceof LooseRegion) this.lasting = region.view.buffer;
    this.endFrame(this.at);
  }

  /** Returns where the payload goes. */
  private beginFrame(type: number, channel: number, payloadBytes: number): number {
    const { view } = this.scratch;
    view.setUint8(this.at, type);
    view.setUint16(this.at + 1, channel);
    view.setInt32(this.at + 3, payloadBytes);
    return this.at + FRAME_PREFIX_BYTES;
  }

  private endFrame(payloadEnd: number): void {
    this.scratch.view.setUint8(payloadEnd, FRAME_END);
    this.at = payloadEnd + 1;
  }

  private writePart(): void {
    if (this.at > this.pieceStart) this.output.write(this.scratch, this.pieceStart, this.at);
    this.pieceStart = this.at;
  }

  private endPiece(): void {
    if (this.at > this.pieceStart) this.pieces.push(this.scratch.slice(this.pieceStart, this.at));
    this.pieceStart = this.at;
  }
}
