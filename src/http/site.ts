import { Turns } from '../auth/turns.ts';
import type { User } from '../catalog/users.ts';
import { AmqpError } from '../codec/errors.ts';
import { routes } from './api/index.ts';
import type { Caller } from './caller.ts';
import { checkNotForm, checkOrigin, PREFLIGHT } from './cross-origin.ts';
import { dashboardFile } from './dashboard-files.ts';
import { fromAmqp, HttpError, notFound, wrongMethod } from './errors.ts';
import { type Call, Reply, type Route } from './route.ts';
import { Router } from './router.ts';
import type { Handler, Request, Response, ResponseHeaders } from './server/backend.ts';
import type { Services } from './services.ts';

const API = '/api/';
const NO_BODY = Buffer.alloc(0);
const NO_QUERY = new URLSearchParams();
const METRICS_PATH = /^\/metrics(\/per-object|\/detailed)?\/?$/;

const SMALL_BODY_BYTES = 64 * 1024;
/** A user's further bulky requests wait unread, so the memory that they take does not grow with its connections. */
const MAX_BULKY_PER_USER = 8;

const isBulky = (route: Route, { headers }: Request): boolean =>
  route.isBulky || Number(headers['content-length']) > SMALL_BODY_BYTES || headers['transfer-encoding'] !== undefined;

const JSON_HEADERS: ResponseHeaders = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'content-type': 'application/json',
  'x-content-type-options': 'nosniff',
};

const respond = ({ status, json, headers }: Reply): Response => ({
  status,
  headers: headers === undefined ? JSON_HEADERS : { ...JSON_HEADERS, ...headers },
  body: json,
});

/** What the HTTP port and the metrics port answer. Nothing that a request causes ends the thread. */
export class Site {
  private readonly router = new Router(routes);
  private readonly turns = new WeakMap<User, Turns>();

  constructor(private readonly services: Services) {}

  readonly http: Handler = async (request) => {
    let cors: ResponseHeaders | undefined;
    let response: Response;
    try {
      if (!request.path.startsWith(API)) return dashboardFile(request);
      cors = checkOrigin(request, this.services.settings.allowedOrigins);
      response = cors !== undefined && request.method === 'OPTIONS' ? PREFLIGHT : await this.call(request);
    } catch (error) {
      response = this.refusal(request, error);
    }
    return cors === undefined ? response : { ...response, headers: { ...response.headers, ...cors } };
  };

  readonly metrics: Handler = async (request) => {
    try {
      if (!METRICS_PATH.test(request.path)) throw notFound();
      if (request.method !== 'GET' && request.method !== 'HEAD') throw wrongMethod(['GET']);
      const { metricsText, METRICS_CONTENT_TYPE } = await import('./metrics.ts');
      this.services.catchUp();
      const body = metricsText(this.services, request.path, new URLSearchParams(request.query));
      return { status: 200, headers: { ...JSON_HEADERS, 'content-type': METRICS_CONTENT_TYPE }, body };
    } catch (error) {
      return this.refusal(request, error);
    }
  };

  private async call(request: Request): Promise<Response> {
    const { services } = this;
    const method = request.method === 'HEAD' ? 'GET' : request.method;
    const match = this.router.match(method, request.path.slice(API.length));
    if (match === undefined) throw notFound();
    const { route, params } = match;
    if (route === undefined) throw wrongMethod(match.methods);
    checkNotForm(request);
    services.catchUp();
    const caller = await services.callers.identify(request);
    caller.check(route.rule, params.vhost);
    if (!isBulky(route, request)) return this.answer(route, params, caller, request);
    const turns = this.turns.get(caller.user) ?? new Turns(MAX_BULKY_PER_USER);
    this.turns.set(caller.user, turns);
    const { promise, resolve, reject } = Promise.withResolvers<Response>();
    // An answer that the client leaves unread takes memory too, so the turn lasts until it has gone.
    void turns.run(caller.name, () =>
      Promise.all([request.untilAnswered(), this.answer(route, params, caller, request).then(resolve, reject)]),
    );
    return promise;
  }

  private async answer(route: Route, params: Call['params'], caller: Caller, request: Request): Promise<Response> {
    const { services } = this;
    const body = route.method === 'GET' ? NO_BODY : await request.readBody();
    // A body can be drawn out, or a turn waited for, for longer than the sender keeps its rights.
    services.catchUp();
    caller.check(route.rule, params.vhost);
    const query = request.query === '' ? NO_QUERY : new URLSearchParams(request.query);
    const result = await route.handle({ services, caller, request, params, query, body });
    return respond(result instanceof Reply ? result : new Reply(200, JSON.stringify(result)));
  }

  private refusal({ method, path }: Request, cause: unknown): Response {
    const known = cause instanceof AmqpError ? fromAmqp(cause) : cause instanceof HttpError ? cause : undefined;
    if (known === undefined) this.services.log('error', { method, path, err: cause }, 'an HTTP request failed');
    const { status, error, reason, headers } = known ?? new HttpError(500, 'internal_error', "see the broker's log");
    return respond(new Reply(status, JSON.stringify({ error, reason }), headers));
  }
}
