/** The HTTP API as the command line and the dashboard call it. This folder runs in Node and in a browser. */
import { parseJson } from '../codec/exact-json.ts';
import { valueIn } from './format.ts';
import { describeMissing } from './missing.ts';

/** The broker's refusal, or with status 0 the lack of any answer. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    /** The body of the refusal. */
    readonly answer: Record<string, unknown> = {},
  ) {
    super(message);
  }
}

/** The API spells it with a z for a bad login or token, and with an s for a missing right. */
export const isBadLogin = ({ answer }: ApiError): boolean => answer.error === 'not_authorized';

export type Query = Record<string, string | number | boolean | undefined>;
export type Method = 'GET' | 'PUT' | 'POST' | 'DELETE';

/** Builds a path in which each name is one segment, whatever it holds. */
export function path(parts: TemplateStringsArray, ...names: string[]): string {
  return String.raw({ raw: parts }, ...names.map(encodeURIComponent));
}

/** A listing of one vhost, or of all. */
export const within = (kind: string, vhost: string | undefined): string =>
  vhost === undefined ? kind : path`${kind}/${vhost}`;

export function withQuery(route: string, query: Query): string {
  const search = new URLSearchParams();
  for (const [key, value] of Object.entries(query)) if (value !== undefined) search.set(key, String(value));
  return search.size === 0 ? route : `${route}?${search}`;
}

export function basicAuthorization(user: string, password: string): string {
  return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`;
}

export interface Target {
  /** Ends in a slash. The API lies under it at `api/`. */
  readonly root: URL;
  readonly authorization: string;
  readonly timeoutMs: number;
}

export class Api {
  constructor(private readonly target: Target) {}

  get<T>(route: string, query: Query = {}): Promise<T> {
    return this.send('GET', withQuery(route, query));
  }

  /** Gives undefined for what does not exist. */
  async find<T>(route: string): Promise<T | undefined> {
    try {
      return await this.get<T>(route);
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) return undefined;
      throw error;
    }
  }

  async send<T = undefined>(method: Method, route: string, body?: unknown, headers = {}): Promise<T> {
    const text = await this.exchange(method, route, body === undefined ? undefined : JSON.stringify(body), headers);
    try {
      return (text === '' ? undefined : parseJson(text)) as T;
    } catch {
      throw new ApiError(0, `${this.target.root} does not answer like a broker's HTTP API`);
    }
  }

  /** JSON as it is written, both ways. A file is sent as bytes, so that the broker sees it if they are not UTF-8. */
  async exchange(method: Method, route: string, json?: string | Blob, headers = {}): Promise<string> {
    const { root, authorization, timeoutMs } = this.target;
    // URLs resolve these however they are encoded, which would aim the request at something else.
    if (/\/\.\.?(\/|\?|$)/.test(route)) throw new ApiError(400, 'the names "." and ".." cannot be used in a URL');
    let response: Response;
    let text: string;
    try {
      response = await fetch(new URL(`api/${route}`, root), {
        method,
        body: json,
        headers: { authorization, ...(json !== undefined && { 'content-type': 'application/json' }), ...headers },
        // Otherwise a browser answers a 401 with a login box of its own.
        credentials: 'omit',
        redirect: 'error',
        signal: AbortSignal.timeout(timeoutMs),
      });
      text = await response.text();
    } catch (error) {
      const { name, message, cause } = error as Error & { cause?: { message?: string; code?: string } };
      const why = name === 'TimeoutError' ? `nothing came in ${timeoutMs / 1000} s` : cause?.message || cause?.code;
      throw new ApiError(0, `no answer from ${root}: ${why ?? message}`);
    }
    if (!response.ok) throw refusal(route, response.status, text);
    return text;
  }
}

function refusal(route: string, status: number, text: string): ApiError {
  const answer: Record<string, unknown> = Object(valueIn(text));
  const reason = typeof answer.reason === 'string' ? answer.reason : `HTTP status ${status}`;
  // RabbitMQ's stock reasons say too little.
  if (reason === 'Not_Authorized') return new ApiError(status, 'the user name or the password is wrong', answer);
  const isMissing = /^(Not Found|\w+_not_found)$/.test(reason);
  return isMissing ? new ApiError(404, describeMissing(route), answer) : new ApiError(status, reason, answer);
}
