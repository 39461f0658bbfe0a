import { http } from '../../transport/node-http.ts';
import { type Backend, type Handler, HEADER_NAMES, type HeaderName, isWhole, type Response } from './backend.ts';
import { Body } from './body.ts';

/** The part of uWebSockets.js that is used. It is optional, so its own types may be missing. */
interface UwsResponse {
  onAborted(handler: () => void): void;
  onData(handler: (chunk: ArrayBuffer, isLast: boolean) => void): void;
  getRemoteAddress(): ArrayBuffer;
  pause(): void;
  resume(): void;
  cork(write: () => void): void;
  writeStatus(status: string): void;
  writeHeader(name: string, value: string): void;
  /** False if some of it had to be kept for later. */
  write(piece: string | Buffer): boolean;
  onWritable(handler: () => boolean): void;
  end(body?: string | Buffer): void;
  endWithoutBody(): void;
  close(): void;
}

interface UwsRequest {
  getCaseSensitiveMethod(): string;
  getUrl(): string;
  getQuery(): string | undefined;
  getHeader(name: string): string;
}

export interface Uws {
  App(): {
    any(pattern: string, handler: (response: UwsResponse, request: UwsRequest) => void): void;
    /** `change` is 1 for a connection that has opened, and -1 for one that has closed. */
    filter(handler: (socket: UwsResponse, change: number) => void): void;
    listen(host: string, port: number, options: number, done: (socket: object | false) => void): void;
    close(): void;
  };
  us_socket_local_port(socket: object): number;
}

/** Otherwise a second broker would share the port, and get half of the requests. */
const EXCLUSIVE_PORT = 1;
/** Reading stops at about this much of a body that nobody has asked for yet. */
const UNASKED_BYTES = 64 * 1024;

/** The library's own text form writes a mapped IPv4 address as IPv6. */
function addressOf(response: UwsResponse): string {
  const bytes = new Uint8Array(response.getRemoteAddress());
  const isMapped = bytes.length === 16 && bytes.subarray(0, 12).every((byte, at) => byte === (at < 10 ? 0 : 0xff));
  if (bytes.length === 4 || isMapped) return `${bytes.at(-4)}.${bytes.at(-3)}.${bytes.at(-2)}.${bytes.at(-1)}`;
  if (bytes.length === 0) return '';
  const groups = Buffer.from(bytes).toString('hex').match(/..../g) as string[];
  return new URL(`http://[${groups.join(':')}]`).hostname.slice(1, -1);
}

/** One request and its answer. The library throws if `outgoing` is touched once it is aborted or ended. */
class Exchange {
  private isAborted = false;
  private isPaused = false;
  private wake: (() => void) | undefined;
  private answered: (() => void) | undefined;

  constructor(
    private readonly outgoing: UwsResponse,
    private readonly body: Body,
  ) {
    outgoing.onAborted(() => {
      this.isAborted = true;
      body.abort();
      this.wake?.();
      this.answered?.();
    });
    outgoing.onData((chunk, isLast) => {
      // The chunk's memory is taken back on return.
      if (chunk.byteLength > 0) body.add(Buffer.from(new Uint8Array(chunk)));
      if (isLast) body.end();
      else if (!body.isWanted && !this.isPaused && body.sizeBytes > UNASKED_BYTES) {
        this.isPaused = true;
        outgoing.pause();
      }
    });
  }

  remoteAddress(): string {
    return this.isAborted ? '' : addressOf(this.outgoing);
  }

  readBody(): Promise<Buffer> {
    this.resume();
    return this.body.read();
  }

  async untilAnswered(): Promise<void> {
    if (!this.isAborted) await new Promise<void>((resolve) => (this.answered = resolve));
  }

  send({ status, headers, body = '' }: Response, isHead: boolean): void {
    const { outgoing } = this;
    this.body.abort();
    this.resume();
    if (this.isAborted) return;
    outgoing.cork(() => {
      outgoing.writeStatus(`${status} ${http.STATUS_CODES[status]}`);
      for (const name in headers) outgoing.writeHeader(name, headers[name]);
      // Given the length itself, `endWithoutBody` leaves the connection unable to take another request.
      if (isHead && isWhole(body)) outgoing.writeHeader('content-length', `${Buffer.byteLength(body)}`);
      if (isHead || status === 204 || status === 304) {
        outgoing.endWithoutBody();
        this.answered?.();
      }
      // `end` keeps what the socket does not take, and never says when that has gone.
      else if (isWhole(body) && this.answered === undefined) outgoing.end(body);
      else
        this.stream(isWhole(body) ? [body] : body)
          .catch(() => this.isAborted || outgoing.close())
          .then(this.answered);
    });
  }

  private resume(): void {
    if (this.isPaused && !this.isAborted) this.outgoing.resume();
    this.isPaused = false;
  }

  private async stream(pieces: AsyncIterable<string | Buffer> | (string | Buffer)[]): Promise<void> {
    const { outgoing } = this;
    for await (const piece of pieces) {
      if (this.isAborted) return;
      let isTaken = true;
      outgoing.cork(() => {
        isTaken = outgoing.write(piece);
      });
      if (!isTaken) await this.writable();
    }
    if (!this.isAborted) outgoing.cork(() => outgoing.end());
  }

  private writable(): Promise<void> {
    return new Promise((resolve) => {
      this.wake = resolve;
      this.outgoing.onWritable(() => {
        resolve();
        return true;
      });
    });
  }
}

/** `incoming` is valid only until this returns. */
function serve(outgoing: UwsResponse, incoming: UwsRequest, handler: Handler, maxBodyBytes: number): void {
  const method = incoming.getCaseSensitiveMethod();
  const headers: Partial<Record<HeaderName, string>> = {};
  for (const name of HEADER_NAMES) headers[name] = incoming.getHeader(name) || undefined;
  const exchange = new Exchange(outgoing, new Body(maxBodyBytes, headers['content-length']));
  void handler({
    method,
    path: incoming.getUrl(),
    query: incoming.getQuery() ?? '',
    headers,
    remoteAddress: () => exchange.remoteAddress(),
    readBody: () => exchange.readBody(),
    untilAnswered: () => exchange.untilAnswered(),
  }).then((response) => exchange.send(response, method === 'HEAD'));
}

export const uwsBackend =
  (uws: Uws): Backend =>
  async ({ host, port, maxConnections, maxBodyBytes }, handler) => {
    const app = uws.App();
    let connectionCount = 0;
    // biome-ignore lint/suspicious/useIterableCallbackReturn: this is no array's filter
    app.filter((socket, change) => {
      connectionCount += change;
      if (change > 0 && connectionCount > maxConnections) socket.close();
    });
    app.any('/*', (outgoing, incoming) => serve(outgoing, incoming, handler, maxBodyBytes()));
    const socket = await new Promise<object | false>((resolve) => app.listen(host, port, EXCLUSIVE_PORT, resolve));
    if (socket === false) throw new Error('uWebSockets.js cannot listen');
    return { port: uws.us_socket_local_port(socket), close: () => app.close() };
  };
