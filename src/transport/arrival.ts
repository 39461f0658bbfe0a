import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { type ProxyHeader, ProxyHeaderError, readProxyHeader } from '../codec/proxy-header.ts';
import type { Timer } from '../queue/clock.ts';
import type { WorkerContext } from './context.ts';
import { type Endpoints, endpointsOf, hostAndPort, setEndpoints, unmapped } from './endpoints.ts';
import type { Listener } from './listeners.ts';

export type LobbyContext = Pick<WorkerContext, 'settings' | 'clock' | 'log'>;

/** A connection that has layers to get through before its protocol begins, and one deadline for all of them. */
export class Arrival {
  endpoints: Endpoints;
  /** What it is waiting for, for the log. */
  step = 'PROXY header';
  private header = Buffer.alloc(0);
  private isWaiting = true;
  private readonly deadline: Timer;

  /** `closed` is called if the socket closes before it is handed on. */
  constructor(
    readonly socket: Socket,
    readonly listener: Listener,
    private readonly worker: LobbyContext,
    closed: () => void,
  ) {
    this.endpoints = endpointsOf(socket);
    this.deadline = worker.clock.setTimer(worker.settings.handshakeTimeoutMs, () => this.refuse('it timed out'));
    // A broken socket also closes, which is all that matters here.
    socket.on('error', () => {});
    socket.on('close', () => {
      this.deadline.cancel();
      if (this.isWaiting) closed();
    });
  }

  /** Returns what follows the PROXY header once that is whole. The chunk may be reused as soon as the call returns. */
  takeProxyHeader(chunk: Buffer): Buffer | undefined {
    const bytes = Buffer.concat([this.header, chunk]);
    let header: ProxyHeader | undefined;
    try {
      header = readProxyHeader(bytes);
    } catch (error) {
      if (!(error instanceof ProxyHeaderError)) throw error;
      this.refuse(`an address among the trusted proxies sent ${error.message}`);
    }
    this.header = header === undefined ? bytes : Buffer.alloc(0);
    if (header === undefined) return undefined;
    // A client that the proxy does not name must not pass for the proxy, which may be on loopback.
    const client = header.client ?? { ...this.endpoints, address: '', port: 0 };
    const [address, localAddress] = [client.address, client.localAddress].map(unmapped);
    this.endpoints = { ...client, address, localAddress, proxy: this.endpoints.address };
    return bytes.subarray(header.sizeBytes);
  }

  /** Ends the wait, with the outermost layer as the connection's socket. Returns false if it has closed meanwhile. */
  handOn(outermost: Duplex): boolean {
    if (this.socket.destroyed || outermost.destroyed) return false;
    this.isWaiting = false;
    this.deadline.cancel();
    setEndpoints(outermost, this.endpoints);
    return true;
  }

  warn(reason: string, fields?: object): void {
    const peer = hostAndPort(this.endpoints.address, this.endpoints.port);
    this.worker.log('warn', { peer, reason, ...fields }, `refused a connection at its ${this.step}`);
  }

  refuse(reason: string): void {
    this.warn(reason);
    this.socket.destroy();
  }
}
