/** Keeps web pages from other origins out. A browser lends them the user's network, and at times the user's login. */
import { forbidden, HttpError } from './errors.ts';
import type { Request, Response, ResponseHeaders } from './server/backend.ts';

/** What an HTML form can send. */
const FORM_TYPE = /^\s*(text\/plain|application\/x-www-form-urlencoded|multipart\/form-data)/i;
const LOOPBACK_HOST = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i;

export const PREFLIGHT: Response = {
  status: 204,
  headers: {
    'access-control-allow-headers': 'authorization, content-type, x-reason',
    'access-control-allow-methods': 'GET, HEAD, PUT, POST, DELETE',
    'access-control-max-age': '600',
  },
};

/** `Sec-Fetch-Site` comes first, as it stays true behind a proxy that rewrites `Host`. */
function isForeign({ headers }: Request): boolean {
  const { origin, host, 'sec-fetch-site': site } = headers;
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  return origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`;
}

/** Throws unless the request may go on. Gives the headers that let a page from an allowed origin read the answer. */
export function checkOrigin(request: Request, allowed: readonly string[]): ResponseHeaders | undefined {
  if (!isForeign(request)) return undefined;
  const { origin } = request.headers;
  if (origin === undefined || !(allowed.includes(origin) || allowed.includes('*')))
    throw forbidden('a page from another origin may not use the API, unless it is in http.allowed_origins');
  return { 'access-control-allow-origin': origin, 'access-control-expose-headers': 'location', vary: 'origin' };
}

/** An old browser posts a form to any origin and does not say from which. Scripts use these types for JSON too. */
export function checkNotForm({ method, headers }: Request): void {
  if (
    method === 'POST' &&
    headers['user-agent']?.startsWith('Mozilla/') &&
    FORM_TYPE.test(headers['content-type'] ?? '')
  )
    throw new HttpError(415, 'unsupported_media_type', 'the content type must be application/json');
}

/**
 * Whether a request that came over loopback was also meant for it. It was not if a proxy passed it on, if a page has
 * pointed its own domain name at 127.0.0.1, or if the page is let in only because all origins are.
 */
export function isMeantForLoopback(request: Request, allowed: readonly string[]): boolean {
  const { host = 'localhost', origin = '', 'x-forwarded-for': forwardedFor } = request.headers;
  return forwardedFor === undefined && LOOPBACK_HOST.test(host) && (!isForeign(request) || allowed.includes(origin));
}
