import { expect, test } from 'vitest';
import { routes } from '../../../src/http/api/index.ts';
import { addUser, apiOf, send } from '../fixture.ts';

export function guardTests({ broker, api, newVhost }) {
  const statusWith = async (headers, login = 'guest:guest') => apiOf(broker, login, headers).status('GET', 'whoami');

  test('every route needs a login', async () => {
    for (const { method, path } of routes)
      expect((await send(broker.httpUrl, `/api${path}`, { method })).status, path).toBe(401);
  });

  test.for([
    { origin: 'https://evil.example' },
    { origin: 'null' },
    { origin: 'http://127.0.0.1:1' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site', origin: 'http://127.0.0.1:1' },
  ])('a request with %j is refused, even with a right password', async (headers) => {
    const answer = await api.call('PUT', 'vhosts/planted', {}, headers);
    expect([answer.status, answer.headers['access-control-allow-origin']]).toEqual([403, undefined]);
    expect(await api.status('GET', 'vhosts/planted')).toBe(404);
  });

  test("the broker's own page is let in, also behind a proxy that rewrites the host", async () => {
    expect(await statusWith({ origin: broker.httpUrl })).toBe(200);
    const { login } = await addUser(api, 'management');
    expect(await statusWith({ origin: 'https://mq.example', 'sec-fetch-site': 'same-origin' }, login)).toBe(200);
  });

  test('an allowed origin passes the preflight and can read answers, but gets no ambient login', async () => {
    const headers = { origin: 'https://friend.example', 'sec-fetch-site': 'cross-site' };
    const preflight = await send(broker.httpUrl, '/api/whoami', { method: 'OPTIONS', headers });
    expect(preflight.status).toBe(204);
    expect(preflight.headers['access-control-allow-headers']).toContain('authorization');
    const answer = await api.call('GET', 'whoami', undefined, headers);
    expect([answer.status, answer.headers['access-control-allow-origin']]).toEqual([200, headers.origin]);
    expect(answer.headers['access-control-allow-credentials']).toBeUndefined();
  });

  test('guest is refused under a rebound domain name and through a proxy, where other users are not', async () => {
    const { login } = await addUser(api, 'management');
    const rebound = { host: `evil.example:${broker.httpPort}`, 'sec-fetch-site': 'same-origin' };
    for (const headers of [rebound, { host: 'localhost.evil.example' }, { 'x-forwarded-for': '192.0.2.1' }])
      expect([await statusWith(headers), await statusWith(headers, login)]).toEqual([401, 200]);
    expect(await statusWith({ host: `localhost:${broker.httpPort}` })).toBe(200);
  });

  test("a browser's form is refused, and curl's default content type is not", async () => {
    const { vhost } = await newVhost();
    await api.put(`queues/${vhost}/q`);
    const post = async (agent, type) =>
      (await api.call('POST', `bindings/${vhost}/e/amq.direct/q/q`, {}, { 'user-agent': agent, 'content-type': type }))
        .status;
    expect(await post('Mozilla/5.0', 'text/plain')).toBe(415);
    expect(await post('curl/8', 'application/x-www-form-urlencoded')).toBe(201);
  });

  test("only a request that is not a page's own is challenged for a password", async () => {
    const challenge = async (headers) =>
      (await send(broker.httpUrl, '/api/whoami', { headers })).headers['www-authenticate'];
    expect(await challenge({})).toMatch(/^Basic /);
    expect(await challenge({ 'sec-fetch-site': 'same-origin' })).toBeUndefined();
  });

  test('a token works until logout, a new password or the end of its user, and cannot be forged or renewed', async () => {
    const { name, login } = await addUser(api, 'management');
    const open = async (as = login) => (await apiOf(broker, as).post('session')).token;
    const holder = (token) => apiOf(broker, '', { authorization: `Bearer ${token}` });
    const [first, second] = [await open(), await open()];
    expect((await holder(first).get('whoami')).name).toBe(name);
    expect(await holder(first).status('POST', 'session')).toBe(400);
    expect(await holder(first.replace(/^[^.]+/, 'Z3Vlc3Q')).status('GET', 'whoami')).toBe(401);
    await holder(first).delete('session');
    expect([await holder(first).status('GET', 'whoami'), await holder(second).status('GET', 'whoami')]).toEqual([
      401, 200,
    ]);

    const changed = { tags: 'management', password: 'other', hashing_algorithm: 'rabbit_password_hashing_sha256' };
    await api.put(`users/${name}`, changed);
    expect(await holder(second).status('GET', 'whoami')).toBe(401);
    const third = await open(`${name}:other`);
    const same = await api.get(`users/${name}`);
    await api.delete(`users/${name}`);
    await api.put(`users/${name}`, same);
    expect(await holder(third).status('GET', 'whoami')).toBe(401);
  });
}
