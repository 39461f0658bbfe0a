/** A frame is the size of its payload (4 bytes), its type (2 bytes), and the payload. */
export const HEADER_BYTES = 6;

/** The link's own frames. Types below these are for the user of a wire. */
export const Control = {
  hello: 0xff00,
  proof: 0xff01,
  ready: 0xff02,
  accept: 0xff03,
  /** The peer has a wire to this very process already. */
  duplicate: 0xff04,
  /** The last frame. Its payload is the reason, as text. */
  goodbye: 0xff05,
  heartbeat: 0xff06,
} as const;

/** A frame up to this size is put together in memory that is kept for the next. */
const KEPT_BYTES = 2 * 1024 * 1024;

export function writeHeader(target: Buffer, at: number, type: number, sizeBytes: number): void {
  target.writeUInt32BE(sizeBytes, at);
  target.writeUInt16BE(type, at + 4);
}

export interface FrameSink {
  /** False stops the reading after this frame. */
  frame(type: number, payload: Buffer): boolean;
  oversized(sizeBytes: number): void;
}

/** Finds frames in a stream. One that lies whole in a chunk is not copied, and any other is copied once. */
export class FrameReader {
  private readonly header = Buffer.alloc(HEADER_BYTES);
  private kept = Buffer.alloc(0);
  private payload: Buffer | undefined;
  /** Of the payload if there is one, and else of the header. */
  private filledBytes = 0;

  constructor(
    public maxBytes: number,
    private readonly sink: FrameSink,
  ) {}

  /** Returns how much of the chunk was used, which is all of it unless the sink said stop. */
  read(chunk: Buffer): number {
    let at = 0;
    while (at < chunk.length) {
      let payload = this.payload;
      if (payload === undefined) {
        while (this.filledBytes < HEADER_BYTES && at < chunk.length) this.header[this.filledBytes++] = chunk[at++];
        if (this.filledBytes < HEADER_BYTES) break;
        this.filledBytes = 0;
        const sizeBytes = this.header.readUInt32BE(0);
        if (sizeBytes > this.maxBytes) {
          this.sink.oversized(sizeBytes);
          break;
        }
        if (sizeBytes > chunk.length - at) {
          this.payload = this.roomFor(sizeBytes);
          continue;
        }
        payload = chunk.subarray(at, at + sizeBytes);
        at += sizeBytes;
      } else {
        const copiedBytes = chunk.copy(payload, this.filledBytes, at);
        at += copiedBytes;
        this.filledBytes += copiedBytes;
        if (this.filledBytes < payload.length) break;
        this.payload = undefined;
        this.filledBytes = 0;
      }
      if (!this.sink.frame(this.header.readUInt16BE(4), payload)) break;
    }
    return at;
  }

  private roomFor(sizeBytes: number): Buffer {
    if (sizeBytes > KEPT_BYTES) return Buffer.allocUnsafeSlow(sizeBytes);
    if (sizeBytes > this.kept.length) this.kept = Buffer.allocUnsafeSlow(Math.min(2 * sizeBytes, KEPT_BYTES));
    return this.kept.subarray(0, sizeBytes);
  }
}
