import { readFileSync } from 'node:fs';

/** What RabbitMQ 3.10 wrote for a small broker. The user `app` has the password `secret`. */
export const SAMPLE_FILE = new URL('rabbitmq-3.json', import.meta.url).pathname;
export const sample = () => JSON.parse(readFileSync(SAMPLE_FILE, 'utf8'));

/** Calls either broker's HTTP API as guest. A body that is not bytes, text or a form is sent as JSON. */
export async function call({ httpUrl }: { httpUrl: string }, method: string, path: string, body?: unknown) {
  const isForm = body instanceof FormData;
  const response = await fetch(`${httpUrl}/api${path}`, {
    method,
    headers: {
      authorization: `Basic ${btoa('guest:guest')}`,
      ...(isForm ? {} : { 'content-type': 'application/json' }),
    },
    body: isForm || typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
  });
  const text = await response.text();
  return { status: response.status, headers: response.headers, json: text === '' ? undefined : JSON.parse(text) };
}

export const exported = async (broker, path = '') => (await call(broker, 'GET', `/definitions${path}`)).json;
export const load = (broker, file: unknown, path = '') => call(broker, 'POST', `/definitions${path}`, file);
