/** AMQP's bytes in WebSocket frames, on a socket that has been upgraded. Back-pressure is the socket's own, both ways. */
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { CloseCode, frameHeader, Opcode, WebSocketError, WebSocketReader } from '../codec/websocket-frames.ts';
import type { Region } from '../shared-memory/region.ts';
import { SocketWriter } from './socket-writer.ts';

/** Takes what has been read, and may overwrite it. Returns false to pause the socket. */
export type Take = (chunk: Buffer) => boolean;

function sendControl(socket: Duplex, opcode: number, payload: Buffer, done?: () => void): void {
  if (socket.writable) socket.write(Buffer.concat([frameHeader(opcode, payload.length), payload]), done);
}

const sendClose = (socket: Duplex, code: number, reason = ''): void =>
  sendControl(socket, Opcode.close, Buffer.from([code >> 8, code, ...Buffer.from(reason)]));

/** One pong is on its way at a time, so a client that pings without reading makes the broker hold nothing. */
function pingAnswerer(socket: Socket): (payload: Buffer) => void {
  let isSending = false;
  let latest: Buffer | undefined;
  return function answer(payload) {
    latest = isSending ? payload : undefined;
    if (isSending) return;
    isSending = true;
    sendControl(socket, Opcode.pong, payload, () => {
      isSending = false;
      if (latest !== undefined) answer(latest);
    });
  };
}

/** Passes on the payload of the frames that the result is given. `refused` is told of a client that breaks the rules. */
export function unframed(socket: Socket, take: Take, refused: (reason: string) => void): Take {
  const reader = new WebSocketReader(pingAnswerer(socket));
  return (chunk) => {
    if (reader.isClosed || socket.destroyed) return true;
    try {
      const readsOn = take(reader.read(chunk));
      if (!reader.isClosed) return readsOn;
      sendClose(socket, CloseCode.normal);
      socket.destroySoon();
    } catch (error) {
      if (!(error instanceof WebSocketError)) throw error;
      sendClose(socket, error.code, error.message);
      refused(error.message);
    }
    return true;
  };
}

/** Makes each write one message. A message therefore holds whole AMQP frames, which browser clients rely on. */
export class WebSocketWriter extends SocketWriter {
  override write(region: Region, start: number, end: number): void {
    this.writePieces([region.slice(start, end)], undefined);
  }

  override writePieces(pieces: Uint8Array[], lasting: ArrayBufferLike | undefined): void {
    const sizeBytes = pieces.reduce((sum, piece) => sum + piece.length, 0);
    const message = [frameHeader(Opcode.binary, sizeBytes), ...pieces];
    // A pong may be waiting in the socket, half sent.
    if (this.socket.writableLength > 0) this.queue(message, lasting);
    else super.writePieces(message, lasting);
    this.hasWritten = true;
  }

  override end(): void {
    sendClose(this.socket, CloseCode.normal);
    super.end();
  }

  override destroy(): void {
    sendClose(this.socket, CloseCode.normal);
    super.destroy();
  }
}
