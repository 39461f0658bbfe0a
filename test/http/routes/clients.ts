import { once } from 'node:events';
import { expect, test } from 'vitest';
import { collect, connect, openChannel, range } from '../../support/client.ts';
import { addUser, apiOf, EVERYTHING, path } from '../fixture.ts';

export function clientTests({ broker, api, newVhost }) {
  test('a consumer shows on its connection, channel and queue, with what it holds', async () => {
    const { vhost, url } = await newVhost();
    const channel = await openChannel(await connect({ url }, {}, { clientProperties: { connection_name: 'billing' } }));
    await channel.assertQueue('q');
    await channel.prefetch(2);
    for (const n of range(5)) channel.sendToQueue('q', Buffer.from(`${n}`));
    await (await collect(channel, 'q', { noAck: false, consumerTag: 'tag' })).until(2);

    const [connection] = await api.get(`vhosts/${vhost}/connections`);
    expect(connection).toMatchObject({
      user: 'guest',
      channels: 1,
      port: broker.port,
      ssl: false,
      user_provided_name: 'billing',
    });
    const [{ name }] = await api.get(path`connections/${connection.name}/channels`);
    const consumer = {
      consumer_tag: 'tag',
      prefetch_count: 2,
      ack_required: true,
      queue: { name: 'q', vhost },
      channel_details: { name },
    };
    expect(await api.get(path`channels/${name}`)).toMatchObject({
      confirm: true,
      messages_unacknowledged: 2,
      consumer_details: [consumer],
    });
    expect(await api.get(`consumers/${vhost}`)).toMatchObject([consumer]);
    expect(await api.get(`queues/${vhost}/q/unacked`)).toMatchObject([
      { consumer_tag: 'tag', count: 2, channel_details: { name } },
    ]);
    const depths = { messages: 5, messages_ready: 3, messages_unacknowledged: 2 };
    await expect
      .poll(() => api.get(`queues/${vhost}/q`))
      .toMatchObject({
        ...depths,
        consumers: 1,
        consumer_details: [consumer],
        message_stats: { publish: 5, deliver_get: 2 },
      });
    expect(await api.get(`vhosts/${vhost}`)).toMatchObject(depths);
  });

  test("users see and close their own connections, monitors see all, and only administrators close others'", async () => {
    const { vhost } = await newVhost();
    const [owner, peer, monitor] = await Promise.all(
      ['management', 'management', 'monitoring'].map((tag) => addUser(api, tag, { [vhost]: EVERYTHING })),
    );
    const connection = await connect({ url: `amqp://${owner.login}@127.0.0.1:${broker.port}/${vhost}` });
    const as = ({ login }) => apiOf(broker, login);
    const seen = await Promise.all([owner, peer, monitor].map((user) => as(user).get(`vhosts/${vhost}/connections`)));
    expect(seen.map(({ length }) => length)).toEqual([1, 0, 1]);
    const route = path`connections/${seen[0][0].name}`;
    expect([await as(peer).status('GET', route), await as(monitor).status('DELETE', route)]).toEqual([401, 401]);
    expect(await as(peer).status('DELETE', `connections/username/${owner.name}`)).toBe(401);
    const closed = once(connection, 'close');
    await as(owner).call('DELETE', route, undefined, { 'x-reason': 'for a reason' });
    expect((await closed)[0].message).toMatch(/320.*for a reason/);
    await expect.poll(() => api.status('GET', route)).toBe(404);
  });

  test('the overview and the workers count what happens, with samples on request', async () => {
    const { url } = await newVhost();
    const before = await api.get('overview');
    const channel = await openChannel({ url });
    await channel.assertQueue('q');
    for (const n of range(7)) channel.sendToQueue('q', Buffer.from(`${n}`));
    await expect
      .poll(async () => (await api.get('overview')).queue_totals.messages - before.queue_totals.messages)
      .toBe(7);
    await expect.poll(async () => (await api.get('overview')).message_stats.publish_details.rate).toBeGreaterThan(0);
    const after = await api.get('overview?lengths_age=600&lengths_incr=5');
    expect(after.object_totals.queues).toBe(before.object_totals.queues + 1);
    expect(after.queue_totals.messages_details.samples[0]).toEqual({
      sample: expect.any(Number),
      timestamp: expect.any(Number),
    });
    const workers = await api.get('workers');
    expect(workers[0].queues + workers[1].queues).toBe(after.object_totals.queues);
  });

  test('health checks pass or fail by what the broker has', async () => {
    for (const [check, status] of Object.entries({
      'health/checks/alarms': 200,
      'health/checks/virtual-hosts': 200,
      'health/checks/ready-to-serve-clients': 200,
      [`health/checks/port-listener/${broker.port}`]: 200,
      'health/checks/port-listener/1': 503,
      'health/checks/protocol-listener/amqp091,redis': 200,
      'health/checks/protocol-listener/mqtt': 503,
      'health/checks/certificate-expiration/1/eons': 400,
      'aliveness-test/%2F': 200,
      'aliveness-test/missing': 404,
      network: 404,
    }))
      expect(await api.status('GET', check), check).toBe(status);
  });
}
