// The management API, as far as these tests need it. Everything happens in the vhost `/`.
import { expect, onTestFinished } from 'vitest';
import { uniqueName } from '../support/client.ts';

const authorization = `Basic ${btoa('guest:guest')}`;

export function managementOf(broker: { httpUrl: string }) {
  async function attempt(method: string, path: string, body?: object, headers = {}) {
    const options = { method, headers: { authorization, ...headers }, body: body && JSON.stringify(body) };
    const response = await fetch(`${broker.httpUrl}/api${path}`, options);
    const text = await response.text();
    return { status: response.status, json: text === '' ? undefined : JSON.parse(text) };
  }

  async function call(...request: Parameters<typeof attempt>) {
    const { status, json } = await attempt(...request);
    expect(status, JSON.stringify(json)).toBeLessThan(300);
    return json;
  }

  return {
    attempt,
    call,
    queue: (queue: string) => call('GET', `/queues/%2F/${queue}`),
    browse: (queue: string, query = '') => call('GET', `/queues/%2F/${queue}/messages?${query}`),
    redrive: (queue: string, request = {}) => call('POST', `/queues/%2F/${queue}/redrive`, request),
    /** Gives a function that sets the queue's policy or, without a definition, removes it. */
    policyOf(queue: string) {
      const path = `/policies/%2F/${uniqueName('policy')}`;
      onTestFinished(async () => void (await attempt('DELETE', path)));
      return (definition?: object) =>
        definition === undefined ? call('DELETE', path) : call('PUT', path, { pattern: `^${queue}$`, definition });
    },
  };
}

export const payloadsOf = ({ messages }: { messages: { payload: string }[] }) =>
  messages.map(({ payload }) => Number.parseInt(payload, 10));
