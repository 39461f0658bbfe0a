import { randomBytes, randomInt } from 'node:crypto';
import type { Socket } from 'node:net';
import { frameHeader, Opcode } from '../../src/codec/websocket-frames.ts';
import type { Endpoint } from './endpoint.ts';
import { readTarget } from './inbox.ts';

const MASKED = 0x80;
const MASK_BYTES = 4;
/** A multiple of four, so that a payload can be masked by words. */
const HEADER_ROOM = 16;
const SIZE_IN_16_BITS = 126;
const SIZE_IN_64_BITS = 127;

/** A WebSocket client as a stream of bytes: it frames what is written, and takes the frames off what has been read. */
export class WebSocketCarrier {
  /** The answer to the upgrade, until it is whole. */
  private answer: string | undefined = '';
  private readonly waiting: Buffer[] = [];
  private readonly header = Buffer.alloc(10);
  private headerBytes = 0;
  private dueBytes = 0;

  constructor(
    private readonly socket: Socket,
    { host, port }: Endpoint,
  ) {
    const lines = ['GET /ws HTTP/1.1', `Host: ${host}:${port}`, 'Connection: Upgrade', 'Upgrade: websocket'];
    lines.push(`Sec-WebSocket-Key: ${randomBytes(16).toString('base64')}`, 'Sec-WebSocket-Version: 13');
    socket.write(`${lines.join('\r\n')}\r\nSec-WebSocket-Protocol: amqp\r\n\r\n`);
  }

  write(bytes: Buffer, done?: () => void): void {
    if (this.answer === undefined) this.socket.write(framed(bytes), done);
    else this.waiting.push(bytes);
  }

  /** Moves the payloads of a read together, and gives their size. */
  unframe(sizeBytes: number): number {
    if (this.answer !== undefined) return this.takeAnswer(sizeBytes);
    let kept = 0;
    for (let at = 0; at < sizeBytes;) {
      if (this.dueBytes === 0) {
        this.takeHeaderByte(readTarget[at++]);
        continue;
      }
      const count = Math.min(this.dueBytes, sizeBytes - at);
      if ((this.header[0] & 15) <= Opcode.binary) {
        readTarget.copyWithin(kept, at, at + count);
        kept += count;
      }
      at += count;
      this.dueBytes -= count;
    }
    return kept;
  }

  /** An AMQP server says nothing more until its client has. */
  private takeAnswer(sizeBytes: number): number {
    const answer = this.answer + readTarget.toString('latin1', 0, sizeBytes);
    this.answer = answer.includes('\r\n\r\n') ? undefined : answer;
    if (this.answer !== undefined) return 0;
    if (!answer.startsWith('HTTP/1.1 101')) throw new Error(`the upgrade got ${JSON.stringify(answer.split('\r')[0])}`);
    for (const bytes of this.waiting.splice(0)) this.write(bytes);
    return 0;
  }

  private takeHeaderByte(byte: number): void {
    const { header } = this;
    header[this.headerBytes++] = byte;
    const size = header[1];
    if (this.headerBytes < (size === SIZE_IN_64_BITS ? 10 : size === SIZE_IN_16_BITS ? 4 : 2)) return;
    this.dueBytes =
      this.headerBytes === 10 ? header.readUInt32BE(6) : this.headerBytes === 4 ? header.readUInt16BE(2) : size;
    this.headerBytes = 0;
  }
}

function framed(payload: Buffer): Buffer {
  const wordCount = (payload.length + 3) >> 2;
  const bytes = Buffer.allocUnsafe(HEADER_ROOM + 4 * wordCount);
  bytes.set(payload, HEADER_ROOM);
  const words = new Int32Array(bytes.buffer, bytes.byteOffset + HEADER_ROOM - MASK_BYTES, 1 + wordCount);
  const mask = randomInt(2 ** 32) | 0;
  words[0] = mask;
  for (let word = 1; word <= wordCount; word++) words[word] ^= mask;
  const header = frameHeader(Opcode.binary, payload.length);
  header[1] |= MASKED;
  const start = HEADER_ROOM - MASK_BYTES - header.length;
  bytes.set(header, start);
  return bytes.subarray(start, HEADER_ROOM + payload.length);
}
