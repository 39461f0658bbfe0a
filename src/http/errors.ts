import type { AmqpError } from '../codec/errors.ts';

/** A refusal, sent as RabbitMQ sends them: `{"error": ..., "reason": ...}`. */
export class HttpError extends Error {
  override readonly name = 'HttpError';

  constructor(
    readonly status: number,
    readonly error: string,
    readonly reason: string,
    readonly headers: Readonly<Record<string, string>> = {},
  ) {
    super(reason);
  }
}

export const badRequest = (reason: string): HttpError => new HttpError(400, 'bad_request', reason);
export const notAuthorised = (reason: string): HttpError => new HttpError(401, 'not_authorised', reason);
export const forbidden = (reason: string): HttpError => new HttpError(403, 'forbidden', reason);
export const notFound = (): HttpError => new HttpError(404, 'Object Not Found', 'Not Found');
export const unavailable = (reason: string): HttpError => new HttpError(503, 'unavailable', reason);

export const bodyTooLarge = (limitBytes: number): HttpError =>
  new HttpError(413, 'payload_too_large', `the body is larger than http.max_body, which is ${limitBytes} bytes`);

export const bodyCutShort = (): HttpError => badRequest('the body was cut short');

export function found<T>(value: T | undefined): T {
  if (value === undefined) throw notFound();
  return value;
}

export function wrongMethod(methods: Iterable<string>): HttpError {
  const allow = [...methods].flatMap((method) => (method === 'GET' ? ['HEAD', method] : method)).join(', ');
  return new HttpError(405, 'method_not_allowed', `this path takes ${allow}`, { allow });
}

export function fromAmqp({ reply, detail }: AmqpError): HttpError {
  if (reply === 'NOT_FOUND') return new HttpError(404, 'not_found', detail);
  if (reply === 'ACCESS_REFUSED') return notAuthorised(detail);
  return reply === 'RESOURCE_ERROR' || reply === 'CONNECTION_FORCED' ? unavailable(detail) : badRequest(detail);
}

/** RabbitMQ spells the error with a z for a bad login, and with an s for a missing right. */
export const badLogin = (reason = 'Not_Authorized', headers = {}): HttpError =>
  new HttpError(401, 'not_authorized', reason, headers);
