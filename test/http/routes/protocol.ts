import { once } from 'node:events';
import net from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { openChannel, range, send as sendAll } from '../../support/client.ts';
import { addUser, apiOf, basic, EVERYTHING, letter, send } from '../fixture.ts';

const LOGIN = `Host: localhost\r\nAuthorization: ${basic('guest:guest')}\r\n`;

export function protocolTests({ backend, broker, api, newVhost }) {
  async function open() {
    const socket = net.connect(broker.httpPort, '127.0.0.1').on('error', () => {});
    onTestFinished(() => void socket.destroy());
    let received = '';
    await once(
      socket.on('data', (chunk) => (received += chunk)),
      'connect',
    );
    return { socket, statuses: () => [...received.matchAll(/HTTP\/1\.1 (\d+)/g)].map(([, code]) => Number(code)) };
  }

  test('the chosen server is the one that answers', async () => {
    const [node] = await api.get('nodes');
    expect(node.http_server).toBe(backend === 'uws' ? 'uWebSockets.js' : 'node:http');
  });

  test('HEAD gives the length and no body, and another method is told which are allowed', async () => {
    const [head, get] = [await api.call('HEAD', 'whoami'), await api.call('GET', 'whoami')];
    expect([head.status, head.text, head.headers['content-length']]).toEqual([200, '', `${get.text.length}`]);
    const refused = await api.call('POST', 'queues/%2F/q', {});
    expect([refused.status, refused.headers.allow]).toEqual([405, 'HEAD, GET, PUT, DELETE']);
  });

  test('a malformed path or body is refused, and says why', async () => {
    expect(await api.status('GET', 'queues/%2F/%ff')).toBe(400);
    expect(await api.status('PUT', 'queues/%2F//', {})).toBe(404);
    expect((await api.call('PUT', 'queues/%2F/q', '{"a"')).body).toEqual({ error: 'bad_request', reason: 'not_json' });
    expect(await api.status('PUT', 'queues/%2F/q', '[1]')).toBe(400);
    expect(await api.status('PUT', `queues/%2F/${'q'.repeat(256)}`, {})).toBe(400);
    const deep = `{"arguments":{"a":${'['.repeat(50_000)}${']'.repeat(50_000)}}}`;
    expect((await api.call('PUT', 'queues/%2F/q', deep)).body.reason).toMatch(/nested/);
  });

  test('a body over the limit gets a 413, whether or not it says its length', async () => {
    const large = JSON.stringify(letter('q', 'x'.repeat(1024 * 1024)));
    const route = 'exchanges/%2F/amq.default/publish';
    expect(await api.status('POST', route, large)).toBe(413);
    const headers = { authorization: basic('guest:guest'), 'transfer-encoding': 'chunked' };
    expect((await send(broker.httpUrl, `/api/${route}`, { method: 'POST', headers }, large)).status).toBe(413);
  });

  test('a large body waits for a slow login, and then arrives whole', async () => {
    const { vhost } = await newVhost();
    await api.put(`users/${vhost}`, { tags: 'management', password: 'slow' });
    await api.put(`permissions/${vhost}/${vhost}`, { configure: '', write: '.*', read: '' });
    await api.put(`queues/${vhost}/q`);
    const payload = '0123456789'.repeat(50_000);
    const headers = { authorization: basic(`${vhost}:slow`) };
    const answer = await api.call('POST', `exchanges/${vhost}/amq.default/publish`, letter('q', payload), headers);
    expect(answer.body).toEqual({ routed: true });
    expect((await api.get(`queues/${vhost}/q/messages`)).messages[0].payload === payload).toBe(true);
  });

  test('a body of too many values is refused, and marks inside a string are no values', async () => {
    const { vhost } = await newVhost();
    const answer = await api.call('PUT', `queues/${vhost}/q`, { unused: new Array(140_000).fill(0) });
    expect([answer.status, answer.body.reason]).toEqual([400, 'the body has more than 131072 values']);
    await api.put(`queues/${vhost}/q`, { first: '\\', unused: `"${',[{'.repeat(140_000)}` });
  });

  test("a user's large bodies are read eight at a time, while its small ones and other users go on", async () => {
    const { vhost } = await newVhost();
    const { login } = await addUser(api, 'management', { [vhost]: EVERYTHING });
    const body = JSON.stringify({ unused: 'x'.repeat(70_000) });
    const head = `HTTP/1.1\r\nHost: localhost\r\nAuthorization: ${basic(login)}\r\nContent-Length: ${body.length}\r\n\r\n`;
    const [last, ...slow] = await Promise.all(range(9).map(open));
    for (const { socket } of slow) socket.write(`PUT /api/queues/${vhost}/slow ${head}`);
    await apiOf(broker, login).put(`queues/${vhost}/small`);
    last.socket.write(`PUT /api/queues/${vhost}/last ${head}${body}`);
    await api.put(`queues/${vhost}/other`, body);
    expect([last.statuses(), await api.status('GET', `queues/${vhost}/last`)]).toEqual([[], 404]);
    slow[0].socket.destroy();
    await expect.poll(last.statuses).toEqual([201]);
  });

  test("a user's large answers are made eight at a time, and one that is left unread keeps its place", async () => {
    const { vhost, url } = await newVhost();
    const { login } = await addUser(api, 'management', { [vhost]: EVERYTHING });
    await api.put(`queues/${vhost}/q`);
    await api.put(`queues/${vhost}/empty`);
    // As JSON this is 12 MB, which is more than the kernel holds for a client.
    await sendAll(
      await openChannel({ url }),
      'q',
      range(4).map(() => Buffer.alloc(500_000)),
    );
    const ask = (queue) =>
      `GET /api/queues/${vhost}/${queue}/messages HTTP/1.1\r\nHost: localhost\r\nAuthorization: ${basic(login)}\r\n\r\n`;
    const [last, ...stalled] = await Promise.all(range(9).map(open));
    for (const { socket } of stalled) {
      socket.write(ask('q'));
      await new Promise((resolve) => socket.once('data', () => resolve(socket.pause())));
    }
    last.socket.write(ask('empty'));
    await api.get(`queues/${vhost}/q/messages?count=1`);
    expect(last.statuses()).toEqual([]);
    stalled[0].socket.resume();
    await expect.poll(last.statuses).toEqual([200]);
  });

  // uWebSockets.js closes a connection that sends a request ahead.
  test.runIf(backend === 'node')(
    'requests sent ahead take effect in order, and a flood of them is cut off',
    async () => {
      const { vhost } = await newVhost();
      const [orderly, flooding] = [await open(), await open()];
      const request = (method) => `${method} /api/queues/${vhost}/q HTTP/1.1\r\n${LOGIN}\r\n`;
      orderly.socket.write(['PUT', 'GET', 'DELETE', 'GET'].map(request).join(''));
      await expect.poll(orderly.statuses).toEqual([201, 200, 204, 404]);
      flooding.socket.write(request('GET').repeat(200));
      await expect.poll(() => flooding.socket.closed).toBe(true);
      expect(flooding.statuses().length).toBeLessThan(200);
    },
  );

  test('a request that is cut short does nothing, and one whose body is refused does not spoil the next', async () => {
    const { vhost } = await newVhost();
    const cut = await open();
    cut.socket.end(`PUT /api/queues/${vhost}/cut HTTP/1.1\r\n${LOGIN}Content-Length: 10\r\n\r\n{}`);
    await once(cut.socket, 'close');
    const { socket, statuses } = await open();
    socket.write(`PUT /api/queues/${vhost}/q HTTP/1.1\r\nHost: localhost\r\nContent-Length: 200000\r\n\r\n`);
    await expect.poll(statuses).toEqual([401]);
    await new Promise((resolve) => socket.write('x'.repeat(200_000), resolve));
    socket.write(`GET /api/queues/${vhost}/cut HTTP/1.1\r\n${LOGIN}\r\n`);
    await expect.poll(statuses).toEqual([401, 404]);
  });

  test('clients that hang up or talk nonsense harm nobody', async () => {
    const requests = [
      `GET /api/connections HTTP/1.1\r\n${LOGIN}\r\n`.repeat(3),
      '\x16\x03\x01 nonsense\r\n\r\n',
      'GET',
    ];
    for (const request of requests) {
      const { socket } = await open();
      await new Promise((resolve) => socket.write(request, resolve));
      socket.resetAndDestroy();
    }
    expect(await api.get('healthchecks/node')).toEqual({ status: 'ok' });
  });

  test("other programs' cookies do not make a request too large", async () => {
    expect((await api.call('GET', 'whoami', undefined, { cookie: `a=${'b'.repeat(10_000)}` })).status).toBe(200);
  });

  test('the dashboard is served with strict headers and a validator, and nothing beside it is', async () => {
    const { status, headers, text } = await send(broker.httpUrl, '/');
    expect([status, headers['content-type']]).toEqual([200, 'text/html; charset=utf-8']);
    expect(text).toContain('<html');
    expect(headers['content-security-policy']).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
    expect((await send(broker.httpUrl, '/', { headers: { 'if-none-match': headers.etag } })).status).toBe(304);
    for (const outside of ['/../src/index.js', '/%2e%2e/src/index.js', '/../../package.json', '/metrics'])
      expect((await send(broker.httpUrl, outside)).status).toBe(404);
  });
}
