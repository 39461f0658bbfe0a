import type { Caller } from './caller.ts';
import type { Content, Request, ResponseHeaders } from './server/backend.ts';
import type { Services } from './services.ts';

/**
 * Who may call a route, as RabbitMQ has it. Each needs at least the `management` tag.
 * - `management`: no more. A listing then shows only what the caller may see.
 * - `viewer`: permissions in the path's vhost, or the `administrator` tag.
 * - `member`: permissions in the path's vhost, whatever the tags.
 * - `policymaker`: that tag and permissions in the path's vhost, or the `administrator` tag.
 * - `monitoring`, `administrator`: that tag.
 */
export type Rule = 'management' | 'viewer' | 'member' | 'policymaker' | 'monitoring' | 'administrator';

export interface Call {
  readonly services: Services;
  readonly caller: Caller;
  readonly request: Request;
  /** The path's `:name` segments, decoded. */
  readonly params: Readonly<Record<string, string>>;
  readonly query: URLSearchParams;
  /** Whole, and within the size limit. */
  readonly body: Buffer;
}

export class Reply {
  /** `json` is already serialised. */
  constructor(
    readonly status: number,
    readonly json?: Content,
    readonly headers?: ResponseHeaders,
  ) {}
}

const CREATED = new Reply(201);
export const NO_CONTENT = new Reply(204);

/** The answer to a PUT. */
export const stored = (isNew: boolean): Reply => (isNew ? CREATED : NO_CONTENT);

export const reply = (status: number, value: unknown, headers?: ResponseHeaders): Reply =>
  new Reply(status, JSON.stringify(value), headers);

export interface Route {
  readonly method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  /** After `/api`, such as `/queues/:vhost/:name`. */
  readonly path: string;
  readonly rule: Rule;
  /** Gives a Reply, or a value to be sent as JSON with status 200, or a promise of either. May throw an HttpError or an AmqpError. */
  readonly handle: (call: Call) => unknown;
  /** True if a small request can have megabytes for an answer. */
  readonly isBulky?: boolean;
}

export const route = (method: Route['method'], path: string, rule: Rule, handle: Route['handle']): Route => ({
  method,
  path,
  rule,
  handle,
});

export const bulky = (plain: Route): Route => ({ ...plain, isBulky: true });
