import type { Region } from '../shared-memory/region.ts';
import { AmqpError } from './errors.ts';
import { FRAME_END, FRAME_OVERHEAD_BYTES, FRAME_PREFIX_BYTES } from './frames.ts';
import { HeldBytes } from './held-bytes.ts';
import { methodId } from './methods.ts';

export interface FrameSink {
  /** The payload is `region[start..end]`. Returns false to leave this frame, and all after it, for later. */
  frame(type: number, channel: number, region: Region, start: number, end: number): boolean;
  /** Offered each `basic.publish` and `basic.ack` first. May take whole frames from there on, and returns how far it got. */
  burst?(isPublish: boolean, channel: number, region: Region, start: number, end: number): number;
  /** The frames so far are about to be overwritten. */
  detach(): void;
}

const BASIC_PUBLISH = methodId('basic.publish');
const BASIC_ACK = methodId('basic.ack');

/** Where the payload ends of the frame at `at`, if it is whole, well formed and of this type and channel; or else -1. */
export function payloadEndOf(view: DataView, at: number, end: number, type: number, channel: number): number {
  if (end - at < FRAME_OVERHEAD_BYTES || view.getInt32(at) >> 8 !== ((type << 16) | channel)) return -1;
  const sizeBytes = view.getInt32(at + 3);
  if (sizeBytes < 0 || sizeBytes > end - at - FRAME_OVERHEAD_BYTES) return -1;
  const payloadEnd = at + FRAME_PREFIX_BYTES + sizeBytes;
  return view.getUint8(payloadEnd) === FRAME_END ? payloadEnd : -1;
}

/** Cuts a stream into frames where it lies. Only a frame that a read has split, or that must wait, is copied. */
export class FrameReader {
  /** True while whole frames wait for `resume`. */
  isStopped = false;
  private readonly held = new HeldBytes();

  constructor(
    private readonly sink: FrameSink,
    /** As in RabbitMQ, this bounds the payload, since some clients forget to count the framing. */
    public frameMax: number,
  ) {}

  get heldBytes(): number {
    return this.held.size;
  }

  /** Throws FRAME_ERROR, after which the stream is of no use. */
  feed(region: Region, start: number, end: number): void {
    let at = start;
    while (this.held.size > 0 && !this.isStopped && at < end) {
      const taken = Math.min(this.missingBytes(), end - at);
      this.held.append(region, at, at + taken);
      at += taken;
      this.resume();
    }
    if (this.held.size === 0) at = this.read(region, at, end);
    if (at < end) this.held.append(region, at, end);
  }

  /** Offers the frames that wait once more. */
  resume(): void {
    this.isStopped = false;
    this.held.skipTo(this.read(this.held.region, this.held.start, this.held.end));
  }

  /** Gives up the buffer for split frames, if it is empty or nearly so. */
  shrink(): void {
    this.held.shrink();
  }

  private missingBytes(): number {
    const { heldBytes } = this;
    if (heldBytes < FRAME_PREFIX_BYTES) return FRAME_PREFIX_BYTES - heldBytes;
    return this.held.region.view.getUint32(this.held.start + 3) + FRAME_OVERHEAD_BYTES - heldBytes;
  }

  /** Returns how far it got. */
  private read(region: Region, start: number, end: number): number {
    const { view } = region;
    let at = start;
    while (end - at >= FRAME_PREFIX_BYTES) {
      const sizeBytes = view.getUint32(at + 3);
      if (sizeBytes > this.frameMax) {
        throw new AmqpError('FRAME_ERROR', `a frame of ${sizeBytes} bytes is larger than frame_max ${this.frameMax}`);
      }
      const payloadEnd = at + FRAME_PREFIX_BYTES + sizeBytes;
      if (payloadEnd >= end) break;
      if (view.getUint8(payloadEnd) !== FRAME_END) throw new AmqpError('FRAME_ERROR', 'a frame lacks its end marker');
      const id = sizeBytes >= 4 ? view.getInt32(at + FRAME_PREFIX_BYTES) : 0;
      const isFrequent = id === BASIC_PUBLISH || id === BASIC_ACK;
      const next =
        (isFrequent && this.sink.burst?.(id === BASIC_PUBLISH, view.getUint16(at + 1), region, at, end)) || at;
      if (next > at) {
        at = next;
        continue;
      }
      if (!this.sink.frame(view.getUint8(at), view.getUint16(at + 1), region, at + FRAME_PREFIX_BYTES, payloadEnd)) {
        this.isStopped = true;
        break;
      }
      at = payloadEnd + 1;
    }
    if (at > start) this.sink.detach();
    return at;
  }
}
