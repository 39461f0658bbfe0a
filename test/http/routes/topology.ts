import { expect, test } from 'vitest';
import { openChannel } from '../../support/client.ts';
import { addUser, apiOf, letter, path } from '../fixture.ts';

export function topologyTests({ broker, api, newVhost }) {
  test('a queue declared over HTTP is the same queue to an AMQP client, whatever its name', async () => {
    const { vhost, url } = await newVhost();
    const name = 'a/b c?"<é>%+';
    const route = path`queues/${vhost}/${name}`;
    const settings = { durable: true, arguments: { 'x-max-length': 5, note: { list: [1.5, 'two', null, true] } } };
    expect([await api.status('PUT', route, settings), await api.status('PUT', route, settings)]).toEqual([201, 204]);
    await (await openChannel({ url })).assertQueue(name, { maxLength: 5 });
    expect(await api.get(route)).toMatchObject({
      name,
      vhost,
      type: 'classic',
      node: 'burrow',
      messages: 0,
      ...settings,
    });
    expect((await api.call('PUT', route, { durable: false })).body.reason).toMatch(/^inequivalent arg 'durable'/);
    expect([await api.status('DELETE', route), await api.status('DELETE', route)]).toEqual([204, 404]);
  });

  test("AMQP's checks hold: arguments, reserved names, conditions and exclusive queues", async () => {
    const { vhost, url } = await newVhost();
    await (await openChannel({ url })).assertQueue('private', { exclusive: true });
    await api.put(`queues/${vhost}/full`);
    await api.post(`bindings/${vhost}/e/amq.direct/q/full`);
    await api.post(`exchanges/${vhost}/amq.default/publish`, letter('full'));
    for (const [method, route, body, status] of [
      ['PUT', `queues/${vhost}/q`, { arguments: { 'x-message-ttl': 'soon' } }, 400],
      ['PUT', `queues/${vhost}/amq.q`, {}, 401],
      ['PUT', `exchanges/${vhost}/e`, { type: 'nonsense' }, 400],
      ['DELETE', `exchanges/${vhost}/amq.direct`, undefined, 401],
      ['DELETE', `queues/${vhost}/full?if-empty=true`, undefined, 400],
      ['DELETE', `queues/${vhost}/private`, undefined, 400],
      ['GET', `queues/${vhost}/private/messages`, undefined, 400],
      ['POST', `bindings/${vhost}/e/amq.direct/q/private`, {}, 400],
      ['POST', `bindings/${vhost}/e/amq.direct/q/missing`, {}, 404],
    ])
      expect(await api.status(method, route, body), `${method} ${route}`).toBe(status);
    await api.delete(`queues/${vhost}/full/contents`);
    await api.delete(`queues/${vhost}/full?if-empty=true`);
  });

  test('a name that AMQP would clean to nothing makes no queue', async () => {
    const { vhost } = await newVhost();
    expect(await api.status('PUT', `queues/${vhost}/%0A`, {})).toBe(400);
    expect(await api.get(`queues/${vhost}`)).toEqual([]);
  });

  test('permissions and limits decide as they do over AMQP, and a change counts at once', async () => {
    const { vhost } = await newVhost();
    const { name, login } = await addUser(api, 'management', {
      [vhost]: { configure: '^mine', write: '^mine', read: '^mine' },
    });
    const user = apiOf(broker, login);
    await user.put(`queues/${vhost}/mine`);
    await api.put(`queues/${vhost}/theirs`);
    expect((await user.call('PUT', `queues/${vhost}/other`, {})).body.reason).toMatch(
      /^configure access to queue 'other'/,
    );
    expect(await user.status('DELETE', `queues/${vhost}/theirs`)).toBe(401);
    expect(await user.status('DELETE', `queues/${vhost}/theirs/contents`)).toBe(401);
    expect(await user.status('POST', `bindings/${vhost}/e/amq.topic/q/mine`, {})).toBe(401);
    await api.put(`permissions/${vhost}/${name}`, { configure: '.*', write: '.*', read: '.*' });
    await user.post(`bindings/${vhost}/e/amq.topic/q/mine`, {});
    await api.put(`vhost-limits/${vhost}/max-queues`, { value: 2 });
    expect((await user.call('PUT', `queues/${vhost}/other`, {})).body.reason).toMatch(/queue limit/);
  });

  test('each binding can be found and deleted at the place that its creation gave', async () => {
    const { vhost } = await newVhost();
    await api.put(`queues/${vhost}/q`);
    await api.put(`exchanges/${vhost}/e`, { type: 'topic' });
    const bodies = [
      {},
      { routing_key: '~' },
      { routing_key: 'a.#/b c+%' },
      { routing_key: 'k' },
      { routing_key: 'k', arguments: { a: 1 } },
    ];
    for (const [kind, destination] of [
      ['q', 'q'],
      ['e', 'amq.fanout'],
    ]) {
      const base = `bindings/${vhost}/e/e/${kind}/`;
      const places = [];
      for (const body of bodies) places.push((await api.call('POST', base + destination, body)).headers.location);
      expect(await api.get(`exchanges/${vhost}/e/bindings/source`)).toHaveLength(bodies.length);
      for (const [at, place] of places.entries()) {
        expect(await api.get(base + place)).toMatchObject({ source: 'e', destination, routing_key: '', ...bodies[at] });
        await api.delete(base + place);
        expect(await api.get(base + destination)).toHaveLength(bodies.length - at - 1);
      }
    }
    expect(await api.get(`queues/${vhost}/q/bindings`)).toMatchObject([
      { source: '', routing_key: 'q', properties_key: 'q' },
    ]);
  });
}
