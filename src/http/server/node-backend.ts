import { once } from 'node:events';
import type { Server as HttpServer, IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { finished, pipeline } from 'node:stream/promises';
import { endpointsOf } from '../../transport/endpoints.ts';
import { http } from '../../transport/node-http.ts';
import type { TlsOptions } from '../../transport/tls-files.ts';
import { type Backend, type Handler, isWhole, type Request, type Server, type ServerOptions } from './backend.ts';
import { Body } from './body.ts';

/** The same as uWebSockets.js has built in, for a connection that is idle or slow with its headers. */
const IDLE_TIMEOUT_MS = 10_000;
const LIMITS = {
  headersTimeout: IDLE_TIMEOUT_MS,
  keepAliveTimeout: IDLE_TIMEOUT_MS,
  handshakeTimeout: IDLE_TIMEOUT_MS,
  requestTimeout: 120_000,
  connectionsCheckingInterval: 2000,
};
/** For a client that stops sending its body or reading the answer. */
const STALL_TIMEOUT_MS = 60_000;
const MAX_PIPELINED = 64;

const pipelinedCounts = new WeakMap<Socket, number>();

/**
 * Node hands over every request that a client sends ahead, at once and without limit. This resolves when those before
 * it are answered, and never if the connection closes first.
 */
function turnOf({ socket }: IncomingMessage, outgoing: ServerResponse): Promise<void> {
  const count = (step: number) => pipelinedCounts.set(socket, (pipelinedCounts.get(socket) ?? 0) + step).get(socket);
  if ((count(1) as number) > MAX_PIPELINED) socket.destroy();
  return new Promise((resolve) => {
    outgoing.once('socket', () => {
      count(-1);
      resolve();
    });
  });
}

function readBody(incoming: IncomingMessage, limitBytes: number): Promise<Buffer> {
  const body = new Body(limitBytes, incoming.headers['content-length']);
  if (incoming.destroyed) body.abort();
  incoming.on('data', (chunk) => body.add(chunk));
  incoming.on('end', () => body.end());
  incoming.on('close', () => body.abort());
  return body.read();
}

async function listen(server: HttpServer, options: ServerOptions, handler: Handler): Promise<Server> {
  server.on('request', async (incoming, outgoing) => {
    if (outgoing.socket === null) await turnOf(incoming, outgoing);
    const { url = '', method = '' } = incoming;
    const mark = url.indexOf('?');
    const response = await handler({
      method,
      path: mark < 0 ? url : url.slice(0, mark),
      query: mark < 0 ? '' : url.slice(mark + 1),
      headers: incoming.headers as Request['headers'],
      remoteAddress: () => endpointsOf(incoming.socket).address,
      readBody: () => readBody(incoming, options.maxBodyBytes()),
      untilAnswered: () => finished(outgoing).catch(() => {}),
    });
    const { status, headers, body = '' } = response;
    if (status === 204 || status === 304) outgoing.writeHead(status, headers).end();
    else if (method === 'HEAD' && !isWhole(body)) outgoing.writeHead(status, headers).end();
    else if (isWhole(body))
      outgoing.writeHead(status, { ...headers, 'content-length': Buffer.byteLength(body) }).end(body);
    // A failure has destroyed the socket, which is all that can be done once the headers are out.
    else await pipeline(body, outgoing.writeHead(status, headers)).catch(() => {});
  });
  server.maxConnections = options.maxConnections;
  server.setTimeout(STALL_TIMEOUT_MS);
  if (options.feed !== undefined) options.feed(server);
  else await once(server.listen({ host: options.host, port: options.port }), 'listening');
  // An accept fails when descriptors run out, and the next may not.
  server.on('error', () => {});
  const port = (server.address() as AddressInfo | null)?.port ?? options.port;
  return { port, close: () => server.close().closeAllConnections() };
}

export const nodeBackend: Backend = (options, handler) => listen(http.createServer(LIMITS), options, handler);

export interface TlsServer extends Server {
  /** For the connections to come. */
  setTls(tls: TlsOptions): void;
}

/** uWebSockets.js cannot change its certificate, check a revocation list or refuse TLS 1.2, so Node serves all TLS. */
export async function listenWithTls(options: ServerOptions, tls: TlsOptions, handler: Handler): Promise<TlsServer> {
  const { createServer } = await import('node:https');
  // A certificate names no user here, so a browser is not made to ask for one that is optional.
  const server = createServer({ ...LIMITS, ...tls, requestCert: tls.rejectUnauthorized });
  return { ...(await listen(server, options, handler)), setTls: (next) => server.setSecureContext(next) };
}
