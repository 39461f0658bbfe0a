/** The frames of RFC 6455, as a server reads and writes them. */

export const Opcode = { continuation: 0, text: 1, binary: 2, close: 8, ping: 9, pong: 10 } as const;
export const CloseCode = { normal: 1000, protocolError: 1002, unsupportedData: 1003 } as const;

const FINAL = 0x80;
const RESERVED = 0x70;
const MASKED = 0x80;
const MAX_CONTROL_BYTES = 125;
const SIZE_IN_16_BITS = 126;
const SIZE_IN_64_BITS = 127;
const MASK_BYTES = 4;
const NO_BYTES = Buffer.alloc(0);

export class WebSocketError extends Error {
  constructor(
    message: string,
    readonly code: number = CloseCode.protocolError,
  ) {
    super(message);
  }
}

/** What goes before the payload of a message that is one frame. */
export function frameHeader(opcode: number, sizeBytes: number): Buffer {
  if (sizeBytes < SIZE_IN_16_BITS) return Buffer.from([FINAL | opcode, sizeBytes]);
  if (sizeBytes <= 0xffff) return Buffer.from([FINAL | opcode, SIZE_IN_16_BITS, sizeBytes >> 8, sizeBytes]);
  const header = Buffer.from([FINAL | opcode, SIZE_IN_64_BITS, 0, 0, 0, 0, 0, 0, 0, 0]);
  header.writeUintBE(sizeBytes, 4, 6);
  return header;
}

const rotateLeft = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits));

/** Moves bytes towards the start of the view, or leaves them in place. Returns the mask as it applies to the next byte. */
function unmask(view: DataView, from: number, to: number, sizeBytes: number, mask: number): number {
  let i = 0;
  for (; i + 4 <= sizeBytes; i += 4) view.setInt32(to + i, view.getInt32(from + i) ^ mask);
  let next = mask;
  for (; i < sizeBytes; i++) {
    next = rotateLeft(next, 8);
    view.setUint8(to + i, view.getUint8(from + i) ^ next);
  }
  return next;
}

/**
 * Turns a client's binary messages into one stream of bytes, as they arrive. It never gathers a message, so whatever
 * reads the stream decides how much may be held, exactly as for a plain socket.
 */
export class WebSocketReader {
  /** True once a close frame has come. Nothing after it is read. */
  isClosed = false;
  /** The start of a header or of a control frame that a read has split. */
  private held = NO_BYTES;
  /** What is still to come of the current data frame. */
  private missingBytes = 0;
  private mask = 0;
  private isInMessage = false;

  constructor(private readonly pinged: (payload: Buffer) => void) {}

  /** Returns the payload, which is written over the chunk. Throws a WebSocketError, after which the stream is of no use. */
  read(chunk: Buffer): Buffer {
    const bytes = this.held.length === 0 ? chunk : Buffer.concat([this.held, chunk]);
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    let at = 0;
    let end = 0;
    while (at < bytes.length && !this.isClosed) {
      if (this.missingBytes === 0) {
        const next = this.beginFrame(bytes, view, at);
        if (next === at) break;
        at = next;
      }
      const sizeBytes = Math.min(this.missingBytes, bytes.length - at);
      this.mask = unmask(view, at, end, sizeBytes, this.mask);
      this.missingBytes -= sizeBytes;
      at += sizeBytes;
      end += sizeBytes;
    }
    this.held = at === bytes.length || this.isClosed ? NO_BYTES : Buffer.from(bytes.subarray(at));
    return bytes.subarray(0, end);
  }

  /** Takes a data frame's header, or a whole control frame. Returns how far it got: nowhere, if more is needed. */
  private beginFrame(bytes: Buffer, view: DataView, at: number): number {
    if (bytes.length - at < 2) return at;
    const opcode = bytes[at] & 0x0f;
    const isFinal = (bytes[at] & FINAL) !== 0;
    const shortSize = bytes[at + 1] & ~MASKED;
    if ((bytes[at] & RESERVED) !== 0) throw new WebSocketError('a frame uses an extension');
    if ((bytes[at + 1] & MASKED) === 0) throw new WebSocketError('a frame is not masked');
    const start = at + 2 + (shortSize === SIZE_IN_16_BITS ? 2 : shortSize === SIZE_IN_64_BITS ? 8 : 0) + MASK_BYTES;
    if (start > bytes.length) return at;
    const mask = view.getInt32(start - MASK_BYTES);

    if (opcode >= Opcode.close && opcode <= Opcode.pong) {
      if (!isFinal || shortSize > MAX_CONTROL_BYTES) throw new WebSocketError('a control frame is split or too long');
      if (start + shortSize > bytes.length) return at;
      unmask(view, start, start, shortSize, mask);
      if (opcode === Opcode.ping) this.pinged(Buffer.from(bytes.subarray(start, start + shortSize)));
      this.isClosed = opcode === Opcode.close;
      return start + shortSize;
    }
    if (opcode === Opcode.text) throw new WebSocketError('AMQP needs binary messages', CloseCode.unsupportedData);
    if (opcode !== (this.isInMessage ? Opcode.continuation : Opcode.binary)) {
      throw new WebSocketError(`an unexpected frame with opcode ${opcode}`);
    }
    if (shortSize < SIZE_IN_16_BITS) this.missingBytes = shortSize;
    else if (shortSize === SIZE_IN_16_BITS) this.missingBytes = view.getUint16(at + 2);
    else this.missingBytes = view.getUint32(at + 2) * 2 ** 32 + view.getUint32(at + 6);
    if (this.missingBytes > Number.MAX_SAFE_INTEGER) throw new WebSocketError('a frame has an impossible size');
    this.isInMessage = !isFinal;
    this.mask = mask;
    return start;
  }
}
