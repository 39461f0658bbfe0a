import { writeSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { Endpoint } from './endpoint.ts';
import { readTarget } from './inbox.ts';
import { WebSocketCarrier } from './websocket.ts';

export interface LinkListener {
  afterRead(): void;
  onFailure(error: Error): void;
}

interface Request<Reply> {
  readonly replyName: string;
  readonly timer: NodeJS.Timeout;
  resolve(reply: Reply): void;
  reject(error: Error): void;
}

/** A socket to a broker, in any protocol. It reads into the inbox, and its first failure ends it and its requests. */
export abstract class Link<Reply = unknown> {
  /** How long the socket is left unread after each read. */
  restMs = 0;
  protected readonly endpoint: Endpoint;
  private readonly timeoutMs: number;
  private readonly listener: LinkListener | undefined;
  private readonly socket: Socket;
  private readonly webSocket: WebSocketCarrier | undefined;
  /** At most one on each channel. */
  private readonly requests = new Map<number, Request<Reply>>();
  private ended: Error | undefined;

  constructor(endpoint: Endpoint, timeoutMs: number, listener?: LinkListener) {
    this.endpoint = endpoint;
    this.timeoutMs = timeoutMs;
    this.listener = listener;
    const onread = { buffer: readTarget, callback: (sizeBytes: number): boolean => this.onRead(sizeBytes) };
    const options = { host: endpoint.host, port: endpoint.port, ca: endpoint.ca, onread };
    this.socket = (endpoint.carrier === 'tls' ? connectTls(options) : connect(options))
      .setNoDelay()
      .on('error', (error) => this.fail(error))
      .on('close', () => this.fail(new Error('the broker dropped a connection')));
    this.webSocket = endpoint.carrier === 'websocket' ? new WebSocketCarrier(this.socket, endpoint) : undefined;
  }

  abstract open(): Promise<void>;
  abstract close(): Promise<void>;
  /** Takes what has just been read into the inbox. Throwing fails the link. */
  protected abstract read(sizeBytes: number): void;

  /** Gives whether the kernel took it all. If not, the bytes must stay as they are until `done` is called. */
  write(bytes: Buffer, done?: () => void): boolean {
    const takenBytes = this.writeAtOnce(bytes, bytes.length);
    if (takenBytes < bytes.length) this.queue(bytes.subarray(takenBytes), done);
    return takenBytes === bytes.length;
  }

  /** The bytes may change as soon as this returns. */
  protected writeBorrowed(bytes: Buffer, sizeBytes: number): void {
    const takenBytes = this.writeAtOnce(bytes, sizeBytes);
    if (takenBytes < sizeBytes) this.queue(Buffer.copyBytesFrom(bytes, takenBytes, sizeBytes - takenBytes));
  }

  destroy(reason: Error = new Error('the connection is closed')): void {
    this.ended ??= reason;
    this.socket.destroy();
    for (const { timer, reject } of this.requests.values()) {
      clearTimeout(timer);
      reject(this.ended);
    }
    this.requests.clear();
  }

  protected request(channel: number, bytes: Buffer, replyName: string): Promise<Reply> {
    if (this.ended) return Promise.reject(this.ended);
    return new Promise((resolve, reject) => {
      const giveUp = (): void => this.fail(new Error(`stalled: no ${replyName} in ${this.timeoutMs / 1000} s`));
      this.requests.set(channel, { replyName, resolve, reject, timer: setTimeout(giveUp, this.timeoutMs) });
      this.write(bytes);
    });
  }

  /** Ends the channel's request, which must be waiting for a reply of this name. */
  protected answer(channel: number, name: string, reply: Reply): void {
    const request = this.requests.get(channel);
    if (request?.replyName !== name) throw new Error(`the broker sent an unexpected ${name}`);
    this.requests.delete(channel);
    clearTimeout(request.timer);
    request.resolve(reply);
  }

  /** Goes past the stream, to save its bookkeeping and the tick for its callback. */
  private writeAtOnce(bytes: Buffer, sizeBytes: number): number {
    const { socket } = this;
    if (this.endpoint.carrier !== 'tcp' || socket.connecting || !socket.writable || socket.writableLength > 0) return 0;
    try {
      return writeSync((socket as unknown as { _handle: { fd: number } })._handle.fd, bytes, 0, sizeBytes);
    } catch {
      // The socket is full or broken, and its own write finds out which.
      return 0;
    }
  }

  private queue(bytes: Buffer, done?: () => void): void {
    if (!this.ended) (this.webSocket ?? this.socket).write(bytes, done);
  }

  private onRead(sizeBytes: number): boolean {
    try {
      this.read(this.webSocket?.unframe(sizeBytes) ?? sizeBytes);
    } catch (error) {
      this.fail(error as Error);
    }
    this.listener?.afterRead();
    if (this.restMs > 0) setTimeout(() => this.socket.resume(), this.restMs).unref();
    return this.restMs === 0;
  }

  private fail(error: Error): void {
    if (this.ended) return;
    this.destroy(error);
    this.listener?.onFailure(error);
  }
}
