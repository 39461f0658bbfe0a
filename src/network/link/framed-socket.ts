import { readSync } from 'node:fs';
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { SocketWriter } from '../../transport/socket-writer.ts';
import { Control, FrameReader, HEADER_BYTES, writeHeader } from './frames.ts';

/** The largest frame before the peer has proved itself. */
const STRANGER_FRAME_BYTES = 2048;
const GATHER_BYTES = 64 * 1024;
/** A larger frame is written from where it lies. */
const SMALL_FRAME_BYTES = 16 * 1024;
const STREAM_CHUNK_BYTES = 64 * 1024;
const READ_AHEAD_BYTES = 512 * 1024;
/** How long a closed socket may take to send its last frames. */
const LINGER_MS = 2000;
const MAX_REASON_LENGTH = 400;

export const NOT_A_LINK = 'the peer does not speak the link protocol';

export interface FrameHandler {
  frame(type: number, payload: Buffer): void;
  drained(): void;
  closed(reason: string): void;
}

/** Frames over a connected socket. The handshake has it first, and then the wire. */
export class FramedSocket {
  sentBytes = 0;
  receivedBytes = 0;
  isPaused = false;
  isClosed = false;
  readonly isTls: boolean;
  private readonly reader: FrameReader;
  private readonly writer: SocketWriter;
  private gathered = Buffer.allocUnsafeSlow(2 * STRANGER_FRAME_BYTES);
  private gatheredBytes = 0;
  private ahead: Buffer | undefined;
  private isTrusted = false;

  constructor(
    private readonly socket: Socket,
    private handler: FrameHandler,
  ) {
    this.isTls = socket instanceof TLSSocket;
    this.writer = new SocketWriter(socket, () => {
      if (!this.isClosed) this.handler.drained();
    });
    this.reader = new FrameReader(STRANGER_FRAME_BYTES, {
      frame: (type, payload) => this.take(type, payload),
      oversized: (sizeBytes) => this.refuseSize(sizeBytes),
    });
    socket.on('data', (chunk: Buffer) => {
      this.read(chunk);
      if (chunk.length >= STREAM_CHUNK_BYTES && this.isTrusted && !this.isTls) this.readAhead();
    });
    socket.on('error', (error) => this.abort(error.message));
    socket.on('close', () => this.abort('the peer closed the connection'));
    socket.resume();
  }

  get backlogBytes(): number {
    return this.socket.writableLength;
  }

  /** Lifts the limits that hold for a stranger. The very next frame goes to `handler`. */
  trust(handler: FrameHandler, maxFrameBytes: number): void {
    this.flush();
    this.handler = handler;
    this.isTrusted = true;
    this.reader.maxBytes = Math.max(maxFrameBytes, STRANGER_FRAME_BYTES);
    this.gathered = Buffer.allocUnsafeSlow(GATHER_BYTES);
  }

  send(type: number, pieces: Uint8Array[]): void {
    if (this.isClosed) return;
    let sizeBytes = 0;
    for (const piece of pieces) sizeBytes += piece.length;
    const isSmall = sizeBytes <= SMALL_FRAME_BYTES;
    if (this.gatheredBytes + HEADER_BYTES + (isSmall ? sizeBytes : 0) > this.gathered.length) this.flush();
    writeHeader(this.gathered, this.gatheredBytes, type, sizeBytes);
    this.gatheredBytes += HEADER_BYTES;
    this.sentBytes += HEADER_BYTES + sizeBytes;
    if (!isSmall) {
      this.write(pieces);
      return;
    }
    for (const piece of pieces) {
      // `set` would copy shared memory a byte at a time.
      this.gathered.fill(piece, this.gatheredBytes, this.gatheredBytes + piece.length);
      this.gatheredBytes += piece.length;
    }
  }

  flush(): void {
    if (this.gatheredBytes > 0 && !this.isClosed) this.write([]);
  }

  pause(): void {
    if (this.isClosed) return;
    this.isPaused = true;
    this.socket.pause();
  }

  /** Frames come again from the next tick on, and never during this call. */
  resume(): void {
    this.isPaused = false;
    this.socket.resume();
  }

  /** Sends what is waiting, and then `toldReason`. */
  close(reason: string, toldReason = reason): void {
    if (this.isClosed) return;
    this.send(Control.goodbye, [Buffer.from(toldReason.slice(0, MAX_REASON_LENGTH))]);
    this.flush();
    this.isClosed = true;
    // Unread input would turn the close into a reset, which may overtake the goodbye.
    this.socket.resume().end().unref();
    setTimeout(() => this.socket.destroy(), LINGER_MS).unref();
    this.handler.closed(reason);
  }

  abort(reason: string): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.socket.destroy();
    this.handler.closed(reason);
  }

  private write(rest: Uint8Array[]): void {
    this.writer.writePieces([this.gathered.subarray(0, this.gatheredBytes), ...rest], undefined);
    this.gatheredBytes = 0;
  }

  private read(chunk: Buffer): void {
    if (this.isClosed) return;
    const usedBytes = this.reader.read(chunk);
    this.receivedBytes += usedBytes;
    if (usedBytes < chunk.length && !this.isClosed) this.socket.unshift(chunk.subarray(usedBytes));
  }

  /**
   * The stream reads little at a time, each into new memory. A busy socket is read past it at half the cost. That needs
   * the stream to hold nothing, which keeps the order, and means that no rest of the last such read is waiting in it.
   */
  private readAhead(): void {
    const { socket } = this;
    if (this.isPaused || this.isClosed || socket.readableLength > 0) return;
    this.ahead ??= Buffer.allocUnsafeSlow(READ_AHEAD_BYTES);
    let sizeBytes = 0;
    try {
      sizeBytes = readSync((socket as unknown as { _handle: { fd: number } })._handle.fd, this.ahead);
    } catch {
      // The socket is empty or broken. The stream finds out which.
    }
    this.read(this.ahead.subarray(0, sizeBytes));
  }

  private take(type: number, payload: Buffer): boolean {
    if (type === Control.goodbye) this.abort(`the peer said: ${payload.toString().slice(0, MAX_REASON_LENGTH)}`);
    else this.handler.frame(type, payload);
    return !this.isPaused && !this.isClosed;
  }

  private refuseSize(sizeBytes: number): void {
    if (this.isTrusted) this.close(`a frame of ${sizeBytes} bytes is over the limit of ${this.reader.maxBytes}`);
    else this.abort(NOT_A_LINK);
  }
}
