import type { Socket } from 'node:net';
import { type ProxyHeader, ProxyHeaderError, readProxyHeader } from '../codec/proxy-header.ts';
import type { Timer } from '../queue/clock.ts';
import { type OnRead, type OpenSocket, readBuffer } from './connection-set.ts';
import type { WorkerContext } from './context.ts';
import { type Endpoints, endpointsOf, hostAndPort, setEndpoints, unmapped } from './endpoints.ts';
import type { Port } from './listeners.ts';
import { type Take, unframed } from './websocket.ts';

export type LobbyContext = Pick<WorkerContext, 'settings' | 'clock' | 'log'>;

export interface Server {
  accept(open: OpenSocket): void;
}

/** Gives a connection bytes in the way that the kernel gives it a plain socket's. */
const feeding =
  ({ buffer, callback }: OnRead): Take =>
  (chunk) => {
    let readsOn = true;
    for (let at = 0; at < chunk.length; at += buffer.length) readsOn = callback(chunk.copy(buffer, 0, at));
    return readsOn;
  };

/** A connection that has layers to get through before its protocol begins, and one deadline for all of them. */
export class Arrival {
  /** The kernel's. */
  readonly socket: Socket;
  endpoints: Endpoints;
  /** What it is at, for the log. */
  step = 'PROXY header';
  private isWaiting = true;
  private readonly deadline: Timer;
  /** Node's TLS and HTTP servers read the socket as a stream. */
  private take: Take = (chunk) => this.socket.push(Buffer.from(chunk));

  /** `closed` is called if the socket closes before it is handed on. */
  constructor(
    open: OpenSocket,
    readonly listener: Port,
    private readonly worker: LobbyContext,
    closed: () => void,
  ) {
    const buffer = readBuffer.bytes;
    this.socket = open({ buffer, callback: (sizeBytes) => this.take(buffer.subarray(0, sizeBytes)) });
    this.endpoints = endpointsOf(this.socket);
    this.deadline = worker.clock.setTimer(worker.settings.handshakeTimeoutMs, () => this.refuse('it timed out'));
    // A broken socket also closes, which is all that matters here.
    this.socket.on('error', () => {});
    this.socket.on('close', () => {
      this.deadline.cancel();
      if (this.isWaiting) closed();
    });
  }

  /** What follows the header goes to whatever `next` sets up. */
  awaitProxyHeader(next: () => void): void {
    const asStream = this.take;
    let bytes = Buffer.alloc(0);
    this.take = (chunk) => {
      bytes = Buffer.concat([bytes, chunk]);
      const header = this.readHeader(bytes);
      if (header === undefined) return true;
      // A client that the proxy does not name must not pass for the proxy, which may be on loopback.
      const client = header.client ?? { ...this.endpoints, address: '', port: 0 };
      const [address, localAddress] = [client.address, client.localAddress].map(unmapped);
      this.endpoints = { ...client, address, localAddress, proxy: this.endpoints.address };
      this.take = asStream;
      next();
      return bytes.length === header.sizeBytes || this.take(bytes.subarray(header.sizeBytes));
    };
  }

  endWait(socket: Socket): void {
    this.isWaiting = false;
    this.deadline.cancel();
    setEndpoints(socket, this.endpoints);
  }

  /** `socket` is the kernel's or the TLS socket over it, and `head` what has been read of the protocol already. */
  handOn(server: Server, socket: Socket, head?: Buffer): void {
    if (socket.destroyed || this.socket.destroyed) return;
    this.endWait(socket);
    this.step = 'WebSocket frames';
    server.accept((onread) => {
      const feed = feeding(onread);
      this.take = this.endpoints.isWebSocket ? unframed(socket, feed, (reason) => this.refuse(reason, socket)) : feed;
      return socket;
    });
    const read = (chunk: Buffer): unknown => this.take(chunk) || socket.pause();
    if (socket !== this.socket) socket.on('data', read);
    socket.resume();
    if (head !== undefined) read(head);
  }

  warn(reason: string, fields?: object): void {
    const peer = hostAndPort(this.endpoints.address, this.endpoints.port);
    this.worker.log('warn', { peer, reason, ...fields }, `refused a connection at its ${this.step}`);
  }

  refuse(reason: string, socket = this.socket): void {
    this.warn(reason);
    socket.destroy();
  }

  private readHeader(bytes: Buffer): ProxyHeader | undefined {
    try {
      return readProxyHeader(bytes);
    } catch (error) {
      if (!(error instanceof ProxyHeaderError)) throw error;
      this.refuse(`an address among the trusted proxies sent ${error.message}`);
      return undefined;
    }
  }
}
