import { constants } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { createServer as createTlsServer, type TLSSocket, type Server as TlsServer } from 'node:tls';
import { Arrival, type LobbyContext, type Server } from './arrival.ts';
import type { OpenSocket } from './connection-set.ts';
import { socketUnder } from './endpoints.ts';
import { entranceOf, KEEP_ALIVE_MS, type Port } from './listeners.ts';
import { http } from './node-http.ts';
import { tlsDetailsOf } from './tls-details.ts';
import type { TlsOptions } from './tls-files.ts';
import { answerUpgrade } from './websocket-upgrade.ts';

const MAX_LOGGED_ORIGIN_CHARS = 200;

const isPlain = (listener: Port): boolean => listener === 'amqpPort' || listener === 'redisPort';

/**
 * Takes a worker's new sockets through the PROXY header, TLS and the WebSocket upgrade, as far as each needs them, and
 * on to the server of their protocol. Only TLS keeps a socket from being read into the shared buffer and written directly.
 */
export class Lobby {
  /** Neither server listens: each is given sockets that are already open. */
  private tls: TlsServer | undefined;
  private readonly http = http.createServer();
  /** By the socket that was given to one of the two. */
  private readonly arrivals = new WeakMap<Socket, Arrival>();

  /** `closed` is called once for each socket that never reaches a server. */
  constructor(
    private readonly worker: LobbyContext,
    private readonly servers: { readonly amqp: Server; readonly resp: Server },
    private readonly closed: () => void,
  ) {
    this.http.on('upgrade', (request, _, head) => this.upgrade(request, head));
    this.http.on('request', (request) => this.upgrade(request, undefined));
  }

  /** For the handshakes from now on. Open connections keep what they have. Called before the first `accept`. */
  useTls(options: TlsOptions | undefined): void {
    if (options === undefined) return;
    const server = createTlsServer({ ...options, secureOptions: constants.SSL_OP_NO_RENEGOTIATION });
    server.on('secureConnection', (socket) => this.secured(socket));
    server.on('tlsClientError', (error, socket) => this.failedTls(socket, error));
    this.tls = server;
  }

  accept(openDescriptor: OpenSocket, label: string): void {
    const { listener, isProxied } = entranceOf(label);
    const open: OpenSocket = (onread) => openDescriptor(onread).setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);
    if (isPlain(listener) && !isProxied) {
      this.serverOf(listener).accept(open);
      return;
    }
    const arrival = new Arrival(open, listener, this.worker, this.closed);
    if (isProxied) arrival.awaitProxyHeader(() => this.begin(arrival));
    else if (!arrival.socket.destroyed) this.begin(arrival);
  }

  private serverOf(listener: Port): Server {
    return listener === 'redisPort' || listener === 'redisTlsPort' ? this.servers.resp : this.servers.amqp;
  }

  private begin(arrival: Arrival): void {
    const { listener, socket } = arrival;
    if (isPlain(listener)) arrival.handOn(this.serverOf(listener), socket);
    else if (listener === 'websocketPort' && !this.worker.settings.websocketTls) this.awaitUpgrade(arrival, socket);
    else this.awaitTls(arrival);
  }

  private awaitTls(arrival: Arrival): void {
    arrival.step = 'TLS handshake';
    this.arrivals.set(arrival.socket, arrival);
    (this.tls as TlsServer).emit('connection', arrival.socket);
  }

  private arrivalUnder(socket: TLSSocket): Arrival {
    return this.arrivals.get(socketUnder(socket) as Socket) as Arrival;
  }

  private secured(socket: TLSSocket): void {
    const arrival = this.arrivalUnder(socket);
    // Where a certificate is optional, a bad one is still refused, so that its owner learns of it.
    if (!socket.authorized && socket.authorizationError && socket.getPeerX509Certificate() !== undefined) {
      arrival.refuse(`the client's certificate is not valid: ${socket.authorizationError}`);
      return;
    }
    arrival.endpoints = { ...arrival.endpoints, tls: tlsDetailsOf(socket, this.worker.settings.tlsLoginName) };
    if (arrival.listener === 'websocketPort') this.awaitUpgrade(arrival, socket);
    else arrival.handOn(this.serverOf(arrival.listener), socket);
  }

  private failedTls(socket: TLSSocket, error: Error & { code?: string; reason?: string }): void {
    const arrival = this.arrivalUnder(socket);
    if (socket.authorizationError) arrival.warn(`the client's certificate is not valid: ${socket.authorizationError}`);
    // A balancer's health check connects and hangs up.
    else if (error.code !== 'ECONNRESET') arrival.warn(error.reason ?? error.message);
    socket.destroy();
  }

  private awaitUpgrade(arrival: Arrival, socket: Socket): void {
    arrival.step = 'WebSocket upgrade';
    this.arrivals.set(socket, arrival);
    this.http.emit('connection', socket);
  }

  /** `head` is what followed a request that asked for an upgrade. */
  private upgrade(request: IncomingMessage, head: Buffer | undefined): void {
    const { socket, headers } = request;
    if (!socket.writable) return;
    const arrival = this.arrivals.get(socket) as Arrival;
    const { response, refusal } = answerUpgrade(request, head !== undefined, this.worker.settings.allowedOrigins);
    socket.write(response);
    if (refusal !== undefined) {
      if (head !== undefined) arrival.warn(refusal, { origin: headers.origin?.slice(0, MAX_LOGGED_ORIGIN_CHARS) });
      socket.on('error', () => {}).destroySoon();
      return;
    }
    arrival.endpoints = { ...arrival.endpoints, isWebSocket: true };
    arrival.handOn(this.servers.amqp, socket, head);
  }
}
