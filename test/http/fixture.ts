import http from 'node:http';
import https from 'node:https';
import { text as readText } from 'node:stream/consumers';
import { afterAll, expect } from 'vitest';
import { RABBITMQ_SHA256 } from '../../src/auth/passwords.ts';
import { chooseBackend, UWS } from '../../src/http/server/choose.ts';
import { type BrokerOptions, startBroker } from '../support/broker.ts';
import { uniqueName } from '../support/client.ts';

/** uWebSockets.js is on GitHub only, so it is tested where someone has installed it. */
export const BACKENDS = chooseBackend('auto').name === UWS ? ['uws', 'node'] : ['node'];
export const EVERYTHING = { configure: '.*', write: '.*', read: '.*' };

export const basic = (login: string) => `Basic ${Buffer.from(login).toString('base64')}`;

/** Encodes each name as one segment. */
export const path = (parts: TemplateStringsArray, ...names: unknown[]) =>
  String.raw({ raw: parts }, ...names.map((name) => encodeURIComponent(`${name}`)));

export const letter = (routingKey: string, payload = 'hello', properties = {}) => ({
  routing_key: routingKey,
  properties,
  payload,
  payload_encoding: 'string',
});

/** Unlike `fetch`, it sends any header as given, and leaves the path alone. */
export async function send(url: string, target: string, options: https.RequestOptions = {}, body?: string | Buffer) {
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    const client = url.startsWith('https') ? https : http;
    client
      .request(url, { path: target, ...options }, resolve)
      .on('error', reject)
      .end(body);
  });
  const text = await readText(response);
  const isJson = text !== '' && response.headers['content-type'] === 'application/json';
  return { status: response.statusCode, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
}

export type Api = ReturnType<typeof apiOf>;

/** The API of Leveret or of RabbitMQ. A body that is a string is sent as it is. */
export function apiOf(broker: { httpUrl: string }, login = 'guest:guest', extraHeaders = {}) {
  const call = (method: string, route: string, body?: unknown, headers = {}) => {
    const json = typeof body === 'string' ? body : JSON.stringify(body);
    const content =
      json === undefined ? {} : { 'content-type': 'application/json', 'content-length': Buffer.byteLength(json) };
    const all = { authorization: basic(login), ...content, ...extraHeaders, ...headers };
    return send(broker.httpUrl, `/api/${route}`, { method, headers: all }, json);
  };
  /** Expects success, and gives the body. */
  const ok = (method: string) => async (route: string, body?: unknown) => {
    const answer = await call(method, route, body);
    expect(answer.status, `${method} ${route}: ${answer.text}`).toBeLessThan(300);
    return answer.body;
  };
  const status = async (method: string, route: string, body?: unknown) => (await call(method, route, body)).status;
  return { call, status, get: ok('GET'), put: ok('PUT'), post: ok('POST'), delete: ok('DELETE') };
}

/** Its password is `secret`, under a quick hash. `vhosts` gives its permissions in each. */
export async function addUser(admin: Api, tags: string, vhosts: Record<string, object> = {}) {
  const name = uniqueName('user');
  await admin.put(`users/${name}`, { tags, password: 'secret', hashing_algorithm: RABBITMQ_SHA256 });
  for (const [vhost, rights] of Object.entries(vhosts)) await admin.put(path`permissions/${vhost}/${name}`, rights);
  return { name, login: `${name}:secret` };
}

/** A broker for a whole `describe` block. */
export async function startOn(backend: string, options: BrokerOptions = {}) {
  const broker = await startBroker({ ...options, env: { LEVERET_HTTP_BACKEND: backend, ...options.env } });
  afterAll(() => broker.dispose());
  const api = apiOf(broker);
  return {
    broker,
    api,
    /** One of the test's own, and its AMQP address. */
    async newVhost() {
      const vhost = uniqueName('vhost');
      await api.put(`vhosts/${vhost}`);
      return { vhost, url: `${broker.url}/${vhost}` };
    },
  };
}
