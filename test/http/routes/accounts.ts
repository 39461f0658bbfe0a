import amqp from 'amqplib';
import { expect, test } from 'vitest';
import { connect, uniqueName } from '../../support/client.ts';
import { addUser, apiOf, EVERYTHING, letter } from '../fixture.ts';

export function accountTests({ broker, api, newVhost }) {
  test('a new password is stored under a slow hash, works over AMQP too, and is in no answer or log line', async () => {
    const [name, password] = [uniqueName('user'), 'pä:ss-word'];
    expect(await api.status('PUT', `users/${name}`, { password, tags: 'management, monitoring' })).toBe(201);
    expect(await api.get('users/without-permissions')).toContainEqual(expect.objectContaining({ name }));
    await api.put(`permissions/%2F/${name}`, EVERYTHING);
    expect(await apiOf(broker, `${name}:${password}`).get('whoami')).toMatchObject({
      name,
      tags: ['management', 'monitoring'],
    });
    await connect(broker, {}, { credentials: amqp.credentials.plain(name, password) });
    const user = await api.get(`users/${name}`);
    expect(user.hashing_algorithm).toMatch(/scrypt/);
    expect(JSON.stringify([user, broker.logs])).not.toContain('ss-word');
    await api.post('users/bulk-delete', { users: [name, 'nobody'] });
    expect(await api.status('GET', `users/${name}`)).toBe(404);
  });

  test('a wrong password is refused, and a user that is malformed is not made', async () => {
    const { name } = await addUser(api, 'management');
    expect((await apiOf(broker, `${name}:wrong`).call('GET', 'whoami')).body.error).toBe('not_authorized');
    for (const body of [
      { password: 'p' },
      { tags: 1 },
      { tags: '', password_hash: 'short' },
      { tags: '', password: 'p', hashing_algorithm: 'rot13' },
    ])
      expect(await api.status('PUT', 'users/malformed', body)).toBe(400);
    expect(await api.status('GET', 'users/malformed')).toBe(404);
  });

  test('a vhost keeps its description, gives its maker every right, and takes all that it has with it', async () => {
    const { vhost } = await newVhost();
    expect(
      await api.status('PUT', `vhosts/${vhost}`, { description: 'd', tags: 'a,b', default_queue_type: 'quorum' }),
    ).toBe(204);
    expect(await api.get(`vhosts/${vhost}`)).toMatchObject({
      description: 'd',
      tags: ['a', 'b'],
      default_queue_type: 'quorum',
    });
    expect(await api.get(`vhosts/${vhost}/permissions`)).toEqual([{ vhost, user: 'guest', ...EVERYTHING }]);
    await api.put(`queues/${vhost}/q`, { durable: true });
    await api.delete(`vhosts/${vhost}`);
    expect(await api.status('GET', `queues/${vhost}/q`)).toBe(404);
    expect((await api.get('queues')).filter((queue) => queue.vhost === vhost)).toEqual([]);
  });

  test('permissions, topic permissions and limits read back as set, until they are cleared', async () => {
    const { vhost } = await newVhost();
    const { name: user } = await addUser(api, '');
    const topic = { exchange: 'amq.topic', write: '^a', read: '^b' };
    for (const [route, body, listing, shown] of [
      [`permissions/${vhost}/${user}`, EVERYTHING, `users/${user}/permissions`, { vhost, user, ...EVERYTHING }],
      [`topic-permissions/${vhost}/${user}`, topic, `users/${user}/topic-permissions`, { vhost, user, ...topic }],
      [
        `vhost-limits/${vhost}/max-queues`,
        { value: 3 },
        `vhost-limits/${vhost}`,
        { vhost, value: { 'max-queues': 3 } },
      ],
      [
        `user-limits/${user}/max-channels`,
        { value: '4' },
        `user-limits/${user}`,
        { user, value: { 'max-channels': 4 } },
      ],
    ]) {
      await api.put(route, body);
      expect(await api.get(listing)).toEqual([shown]);
      await api.delete(route);
      expect(await api.get(listing)).toEqual([]);
    }
    expect(await api.status('PUT', `permissions/${vhost}/${user}`, { ...EVERYTHING, read: '(' })).toBe(400);
  });

  test('policies change a live queue, show on it, and name what they cannot do', async () => {
    const { vhost } = await newVhost();
    await api.put(`queues/${vhost}/q`);
    await api.put(`policies/${vhost}/p`, { pattern: '^q', definition: { 'max-length': 9, 'message-ttl': 600_000 } });
    await api.put(`operator-policies/${vhost}/op`, { pattern: '', definition: { 'max-length': 1 } });
    for (const text of ['a', 'b']) await api.post(`exchanges/${vhost}/amq.default/publish`, letter('q', text));
    const effective = { 'max-length': 1, 'message-ttl': 600_000 };
    await expect
      .poll(() => api.get(`queues/${vhost}/q`))
      .toMatchObject({ messages: 1, policy: 'p', operator_policy: 'op', effective_policy_definition: effective });
    for (const definition of [{ 'ha-mode': 'all' }, { 'max-length': [1] }]) {
      const { status, body } = await api.call('PUT', `policies/${vhost}/p`, { pattern: '', definition });
      expect([status, body.reason]).toEqual([400, expect.stringContaining(Object.keys(definition)[0])]);
    }
    await api.delete(`policies/${vhost}/p`);
    expect((await api.get(`queues/${vhost}`))[0].policy).toBeUndefined();
  });

  test('the cluster is named after the node until it is given a name', async () => {
    expect(await api.get('cluster-name')).toEqual({ name: 'burrow' });
    await api.put('cluster-name', { name: 'warren' });
    expect((await api.get('overview')).cluster_name).toBe('warren');
  });

  test.each(['tracing', 'protected_from_deletion'])('a vhost that asks for %s is refused by name', async (feature) => {
    const { status, body } = await api.call('PUT', `vhosts/${feature}`, { [feature]: true });
    expect([status, body.reason]).toEqual([400, expect.stringContaining(feature)]);
    expect(await api.status('PUT', `vhosts/${feature}`, { [feature]: false })).toBe(201);
  });
}
