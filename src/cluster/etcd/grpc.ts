/**
 * gRPC's framing over node:http2. @grpc/grpc-js cannot be made to drop a connection to a silent server, so each attempt
 * on a paused member would keep one of the descriptors that the log needs.
 */
import type { ClientHttp2Session, ClientHttp2Stream, IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http2';
import { unescape as percentDecode } from 'node:querystring';

/** A flag for compression, which is never asked for, and the message's size. */
const PREFIX_BYTES = 5;

export const Code = { OK: 0, INVALID_ARGUMENT: 3, NOT_FOUND: 5, PERMISSION_DENIED: 7, OUT_OF_RANGE: 11 } as const;

export interface Method<Request, Response> {
  readonly path: string;
  encode(request: Request): Uint8Array;
  decode(bytes: Buffer): Response;
}

/** The server's own answer, as opposed to a failure of the connection. */
export class StatusError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** Starts a call with its first request. The caller ends the stream if there is no other. */
export function send<Request>(
  session: ClientHttp2Session,
  { path, encode }: Method<Request, unknown>,
  request: Request,
  metadata: OutgoingHttpHeaders,
): ClientHttp2Stream {
  const headers = { ':method': 'POST', ':path': path, 'content-type': 'application/grpc', te: 'trailers' };
  // `answers` gets an error that matters. One may also follow the last answer.
  const stream = session.request({ ...headers, ...metadata }).on('error', () => {});
  const message = encode(request);
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(message.length, 1);
  stream.write(Buffer.concat([prefix, message]));
  return stream;
}

/** Yields a call's answers, and throws unless it then ends well. */
export async function* answers<Response>(
  stream: ClientHttp2Stream,
  { decode }: Method<never, Response>,
): AsyncGenerator<Response> {
  // A call that has no answers has its status in the headers.
  const fields: IncomingHttpHeaders = {};
  for (const event of ['response', 'trailers']) stream.on(event, (headers) => Object.assign(fields, headers));
  let held = Buffer.alloc(0);
  for await (const chunk of stream) {
    held = Buffer.concat([held, chunk]);
    while (held.length >= PREFIX_BYTES) {
      const end = PREFIX_BYTES + held.readUInt32BE(1);
      if (held.length < end) break;
      yield decode(held.subarray(PREFIX_BYTES, end));
      held = held.subarray(end);
    }
  }
  const code = Number(fields['grpc-status']);
  if (Number.isNaN(code)) throw new Error('the connection ended before the answer');
  if (code !== Code.OK) throw new StatusError(code, percentDecode(String(fields['grpc-message'])));
}
