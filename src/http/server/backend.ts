/** All that the routes know of an HTTP server, so that they are written once for both back ends. */
import type { Server as NetServer } from 'node:net';

/** The request headers that anything here reads. */
export const HEADER_NAMES = [
  'accept-encoding',
  'authorization',
  'content-length',
  'content-type',
  'host',
  'if-none-match',
  'origin',
  'sec-fetch-site',
  'transfer-encoding',
  'user-agent',
  'x-forwarded-for',
  'x-reason',
] as const;

export type HeaderName = (typeof HEADER_NAMES)[number];

export interface Request {
  readonly method: string;
  /** Still percent-encoded, as is the query, which has no question mark. */
  readonly path: string;
  readonly query: string;
  readonly headers: Readonly<Partial<Record<HeaderName, string>>>;
  /** Empty if the client has gone. */
  remoteAddress(): string;
  /** Until this is called little of the body is held, so a stranger cannot fill the memory. Rejects with an HttpError. */
  readBody(): Promise<Buffer>;
  /** Resolves once the answer has left the process, or the client has gone. It is called before the answer is given. */
  untilAnswered(): Promise<void>;
}

export type ResponseHeaders = Readonly<Record<string, string>>;

export type Content = string | Buffer | AsyncIterable<string | Buffer>;

export const isWhole = (body: Content): body is string | Buffer => typeof body === 'string' || Buffer.isBuffer(body);

export interface Response {
  readonly status: number;
  readonly headers: ResponseHeaders;
  /** Pieces are asked for as the client takes them, so a long listing is never in memory whole. */
  readonly body?: Content;
}

/** Never rejects. */
export type Handler = (request: Request) => Promise<Response>;

export interface ServerOptions {
  readonly host: string;
  readonly port: number;
  /** One more is closed at once. */
  readonly maxConnections: number;
  maxBodyBytes(): number;
  /** In a cluster the port is the door's. Node's server is then given to this, to be fed sockets, and does not listen. */
  readonly feed?: ((server: NetServer) => void) | undefined;
}

export interface Server {
  readonly port: number;
  /** Closes the listener and every socket before it returns. */
  close(): void;
}

/** Rejects if the port cannot be had. */
export type Backend = (options: ServerOptions, handler: Handler) => Promise<Server>;
