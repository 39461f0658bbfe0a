import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { CloseCode, frameHeader, Opcode, WebSocketError, WebSocketReader } from '../codec/websocket-frames.ts';

type Done = (error?: Error | null) => void;

/** The bytes that an open WebSocket carries, with the back-pressure of its socket in both directions. */
export class WebSocketStream extends Duplex {
  private readonly reader = new WebSocketReader((payload) => this.answerPing(payload));
  private isPonging = false;
  private latestPing: Buffer | undefined;

  constructor(private readonly socket: Socket) {
    super({ allowHalfOpen: false });
    // The socket stays writable until what the client sent before hanging up has been read from this stream.
    socket.allowHalfOpen = true;
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    socket.on('end', () => this.push(null));
    socket.on('error', (error) => this.destroy(error));
    socket.on('close', () => this.destroy());
  }

  override _read(): void {
    this.socket.resume();
  }

  /** All that was written together becomes one message. So a message holds whole AMQP frames, which clients rely on. */
  override _writev(writes: { chunk: Buffer }[], done: Done): void {
    this.send(
      Opcode.binary,
      writes.map(({ chunk }) => chunk),
      done,
    );
  }

  override _final(done: Done): void {
    this.sendClose(CloseCode.normal);
    this.socket.end(done);
  }

  override _destroy(error: Error | null, done: Done): void {
    if (error instanceof WebSocketError) this.sendClose(error.code, error.message);
    else this.sendClose(CloseCode.normal);
    this.socket.destroy();
    done(error);
  }

  private receive(chunk: Buffer): void {
    if (this.reader.isClosed || this.destroyed) return;
    let payload: Buffer;
    try {
      payload = this.reader.read(chunk);
    } catch (error) {
      if (!(error instanceof WebSocketError)) throw error;
      this.destroy(error);
      return;
    }
    if (payload.length > 0 && !this.push(payload)) this.socket.pause();
    if (this.reader.isClosed) this.push(null);
  }

  /** One pong is on its way at a time, so a client that pings without reading makes the broker hold nothing. */
  private answerPing(payload: Buffer): void {
    this.latestPing = this.isPonging ? payload : undefined;
    if (this.isPonging || !this.socket.writable) return;
    this.isPonging = true;
    this.send(Opcode.pong, [payload], () => {
      this.isPonging = false;
      if (this.latestPing !== undefined) this.answerPing(this.latestPing);
    });
  }

  private sendClose(code: number, reason = ''): void {
    if (this.socket.writable) this.send(Opcode.close, [Buffer.from([code >> 8, code]), Buffer.from(reason)]);
  }

  private send(opcode: number, parts: Buffer[], done?: Done): void {
    const { socket } = this;
    const sizeBytes = parts.reduce((sum, part) => sum + part.length, 0);
    socket.cork();
    socket.write(frameHeader(opcode, sizeBytes));
    parts.forEach((part, index) => {
      socket.write(part, index === parts.length - 1 ? done : undefined);
    });
    socket.uncork();
  }
}
