import { expect, test } from 'vitest';
import { drain, openChannel, range, textsOf } from '../../support/client.ts';
import { connectRedis } from '../../support/redis.ts';
import { addUser, apiOf, EVERYTHING, letter } from '../fixture.ts';

export function messageTests({ broker, api, newVhost }) {
  async function withQueue(settings = {}) {
    const { vhost, url } = await newVhost();
    await api.put(`queues/${vhost}/q`, { durable: true, ...settings });
    const publish = (body, as = api) => as.call('POST', `exchanges/${vhost}/amq.default/publish`, body);
    const take = (ackmode, more = {}) =>
      api.post(`queues/${vhost}/q/get`, { count: 10, ackmode, encoding: 'auto', ...more });
    return { vhost, url, publish, take };
  }
  const payloads = (messages) => messages.map(({ payload }) => payload);

  test('every property and a binary body reach an AMQP consumer, and come back from a get', async () => {
    const { url, publish, take } = await withQueue();
    const headers = { count: 1, deep: { list: ['é', 2.5] } };
    const properties = {
      content_type: 'a/b',
      delivery_mode: 2,
      priority: 3,
      timestamp: 5,
      user_id: 'guest',
      message_id: 'm',
      headers,
    };
    expect((await publish({ ...letter('q', 'AP8=', properties), payload_encoding: 'base64' })).body).toEqual({
      routed: true,
    });
    expect(await take('ack_requeue_true')).toEqual([
      {
        exchange: '',
        routing_key: 'q',
        properties,
        payload: 'AP8=',
        payload_encoding: 'base64',
        payload_bytes: 2,
        redelivered: false,
        message_count: 0,
      },
    ]);
    const [message] = await drain(await openChannel({ url }), 'q');
    expect([...message.content]).toEqual([0, 255]);
    expect(message.properties).toMatchObject({
      contentType: 'a/b',
      deliveryMode: 2,
      priority: 3,
      timestamp: 5,
      headers,
    });
  });

  test('publishes that travel together each get their own answer', async () => {
    const { url, publish } = await withQueue();
    const kinds = [(n) => letter('q', `é${n}`), () => letter('nowhere'), () => letter('q', '', { user_id: 'other' })];
    const answers = await Promise.all(range(90).map((n) => publish(kinds[n % 3](n))));
    expect(answers.map(({ status, body }) => body.routed ?? status)).toEqual(
      range(90).map((n) => [true, false, 400][n % 3]),
    );
    const texts = textsOf(await drain(await openChannel({ url }), 'q'));
    expect(texts.sort()).toEqual(
      range(30)
        .map((n) => `é${3 * n}`)
        .sort(),
    );
  });

  test('a message that is malformed, too large or turned away is refused, and not queued', async () => {
    const { publish, take } = await withQueue({ arguments: { 'x-max-length': 1, 'x-overflow': 'reject-publish' } });
    for (const [body, reason] of [
      [{ ...letter('q'), properties: undefined }, /key_missing,properties/],
      [{ ...letter('q', 'a*b'), payload_encoding: 'base64' }, /not base64/],
      [letter('q', '', { priority: 256 }), /priority/],
      [letter('q', '', { message_id: 'm'.repeat(256) }), /message_id/],
      [letter('q', '', { expiration: 'soon' }), /invalid expiration/],
      [letter('k'.repeat(256)), /routing_key/],
      [letter('q', 'x'.repeat(600_000)), /larger than configured max size/],
    ])
      expect((await publish(body)).body).toEqual({ error: 'bad_request', reason: expect.stringMatching(reason) });
    await publish(letter('q', ''));
    expect((await publish(letter('q', 'second'))).body.reason).toMatch(/queue limits/);
    expect(payloads(await take('ack_requeue_false'))).toEqual(['']);
  });

  test('write, topic and read permissions guard publishes, gets, browsing and redrives', async () => {
    const { vhost, publish } = await withQueue();
    const { name, login } = await addUser(api, 'management', {
      [vhost]: { configure: '', write: '^amq.topic$', read: '' },
    });
    await api.put(`topic-permissions/${vhost}/${name}`, { exchange: 'amq.topic', write: '^{username}\\.', read: '' });
    const user = apiOf(broker, login);
    expect((await publish(letter('q'), user)).body.reason).toMatch(/^403 ACCESS_REFUSED - write access/);
    const toTopic = (key) => user.status('POST', `exchanges/${vhost}/amq.topic/publish`, letter(key));
    expect([await toTopic(`${name}.a`), await toTopic('other.a')]).toEqual([200, 400]);
    const reads = async () => [
      await user.status('POST', `queues/${vhost}/q/get`, { count: 1, ackmode: 'ack_requeue_true', encoding: 'auto' }),
      await user.status('GET', `queues/${vhost}/q/messages`),
      await user.status('POST', `queues/${vhost}/q/redrive`),
    ];
    expect(await reads()).toEqual([401, 401, 401]);
    await api.put(`permissions/${vhost}/${name}`, { ...EVERYTHING, write: '' });
    expect(await reads()).toEqual([200, 200, 401]);
  });

  test('a publish to amq.pubsub reaches a Redis subscriber, whose channel is listed', async () => {
    const subscriber = await connectRedis(broker.redisPort);
    await subscriber.call('SUBSCRIBE', 'news');
    await api.post('exchanges/%2F/amq.pubsub/publish', letter('news'));
    expect(await subscriber.next()).toEqual(['message', 'news', 'hello']);
    expect(await api.get('pubsub/channels')).toEqual([{ name: 'news', kind: 'channel', subscribers: 1 }]);
    subscriber.socket.destroy();
  });

  test('browsing pages through a queue and changes nothing, and cut text stays text', async () => {
    const { vhost, publish, take } = await withQueue();
    for (const text of ['zero', 'one', 'tw€', 'three']) await publish(letter('q', text));
    const page = await api.get(`queues/${vhost}/q/messages?offset=1&count=2&truncate=4`);
    expect(page).toMatchObject({
      total: 4,
      messages: [
        { position: 1, payload: 'one' },
        { position: 2, payload: 'tw', payload_bytes: 5 },
      ],
    });
    expect((await take('ack_requeue_false')).map(({ redelivered }) => redelivered)).toEqual([
      false,
      false,
      false,
      false,
    ]);
    expect(await take('ack_requeue_false')).toEqual([]);
  });

  test('a redrive sends dead letters back to the queue in which they died', async () => {
    const { vhost, publish, take } = await withQueue({
      arguments: { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' },
    });
    await api.put(`queues/${vhost}/dead`);
    for (const text of ['a', 'b']) await publish(letter('q', text));
    await take('reject_requeue_false');
    await expect.poll(async () => (await api.get(`queues/${vhost}/dead`)).messages).toBe(2);
    expect(await api.post(`queues/${vhost}/dead/redrive`, { count: 1 })).toEqual({ moved: 1, skipped: 0, refused: 0 });
    expect(payloads(await take('ack_requeue_false'))).toEqual(['a']);
  });

  test('publishes that arrive together each get their own fate, and their own rights', async () => {
    const { vhost, publish, take } = await withQueue();
    await api.put(`queues/${vhost}/full`, { arguments: { 'x-max-length': 0, 'x-overflow': 'reject-publish' } });
    const reader = apiOf(broker, (await addUser(api, 'management', { [vhost]: { ...EVERYTHING, write: '' } })).login);
    const kinds = [
      [() => publish(letter('q', 'kept')), /"routed":true/],
      [() => publish(letter('q', 'bad', { expiration: 'soon' })), /invalid expiration/],
      [() => publish(letter('nowhere')), /"routed":false/],
      [() => publish(letter('full')), /Check queue limits/],
      [() => publish(letter('q', 'forbidden'), reader), /ACCESS_REFUSED/],
    ] as const;
    const all = range(10).flatMap(() => kinds);
    // The second time, the connections are open and the requests come in one burst.
    for (const _ of range(2)) {
      const answers = await Promise.all(all.map(async ([send]) => (await send()).text));
      expect(answers).toEqual(all.map(([, answer]) => expect.stringMatching(answer)));
    }
    expect(payloads(await take('ack_requeue_false', { count: 99 }))).toEqual(new Array(20).fill('kept'));
  });

  test('an exchange counts what is published to it by any way in, and each queue that it reaches', async () => {
    const { vhost, url } = await withQueue();
    await api.put(`queues/${vhost}/second`);
    for (const queue of ['q', 'second'])
      await api.post(`bindings/${vhost}/e/amq.direct/q/${queue}`, { routing_key: 'both' });
    const channel = await openChannel({ url });
    for (const key of ['both', 'both', 'both', 'none']) channel.publish('amq.direct', key, Buffer.from('x'));
    await channel.waitForConfirms();
    await api.post(`exchanges/${vhost}/amq.direct/publish`, letter('both'));
    const counted = (await api.get(`exchanges/${vhost}`)).filter(({ message_stats }) => message_stats);
    expect(counted).toMatchObject([{ name: 'amq.direct', message_stats: { publish_in: 5, publish_out: 8 } }]);
    expect(counted[0].message_stats.publish_in_details.rate).toBeGreaterThan(0);
  });

  test('a busy queue is listed with the same counts and rates as it is shown with', async () => {
    const { vhost, publish, take } = await withQueue();
    for (const text of 'abc') await publish(letter('q', text));
    await take('ack_requeue_false', { count: 1 });
    const [[listed], shown] = [await api.get(`queues/${vhost}`), await api.get(`queues/${vhost}/q`)];
    const withSigns = (stats) => JSON.stringify(stats, (key, value) => (key === 'rate' ? Math.sign(value) : value));
    expect(withSigns(listed.message_stats)).toBe(withSigns(shown.message_stats));
    expect(listed).toMatchObject({ messages: 2, message_stats: { publish: 3, get_no_ack: 1, deliver_get: 1 } });
  });

  test('64-bit integers keep every digit, in headers, arguments and definitions', async () => {
    const { vhost, publish } = await withQueue();
    const table = '{"ids":[9007199254740993,-9223372036854775808,9223372036854775807],"text":"12345678901234567"}';
    await publish(`{"routing_key":"q","payload":"","payload_encoding":"string","properties":{"headers":${table}}}`);
    expect((await api.call('GET', `queues/${vhost}/q/messages`)).text).toContain(table);
    const policy = '{"name":"p","pattern":"","definition":{"max-length":9223372036854775807}}';
    await api.post(`definitions/${vhost}`, `{"queues":[{"name":"ids","arguments":${table}}],"policies":[${policy}]}`);
    expect((await api.call('GET', `definitions/${vhost}`)).text).toContain(table);
    await api.put(`policies/${vhost}/p`, policy);
  });

  test('delayed messages are listed by when they are due, and can be cancelled', async () => {
    const { vhost } = await withQueue();
    const exchange = `exchanges/${vhost}/later`;
    await api.put(exchange, { type: 'x-delayed-message', arguments: { 'x-delayed-type': 'fanout' } });
    for (const hours of [3, 1, 2])
      await api.post(`${exchange}/publish`, letter('', `${hours}`, { headers: { 'x-delay': hours * 3_600_000 } }));
    const { messages } = await api.get(`${exchange}/delayed`);
    expect(payloads(messages)).toEqual(['1', '2', '3']);
    expect(messages[0].due_at - messages[0].arrived_at).toBe(3_600_000);
    expect(await api.delete(`${exchange}/delayed/${messages[1].id}`)).toEqual({ cancelled: 1 });
    expect(await api.status('DELETE', `${exchange}/delayed/${messages[1].id}`)).toBe(404);
    await expect.poll(async () => (await api.get(exchange)).messages_delayed).toBe(2);
    expect(await api.delete(`${exchange}/delayed`)).toEqual({ cancelled: 2 });
    expect(await api.status('GET', `exchanges/${vhost}/amq.direct/delayed`)).toBe(400);
  });

  test('a user who may write only some topics cannot cancel the delayed messages of others', async () => {
    const { vhost } = await newVhost();
    const { name, login } = await addUser(api, 'management', { [vhost]: EVERYTHING });
    const exchange = `exchanges/${vhost}/later`;
    await api.put(exchange, { type: 'x-delayed-message', arguments: { 'x-delayed-type': 'topic' } });
    await api.post(`${exchange}/publish`, letter('theirs', '', { headers: { 'x-delay': 3_600_000 } }));
    const allow = (write) => api.put(`topic-permissions/${vhost}/${name}`, { exchange: 'later', write, read: '.*' });
    await allow('^mine$');
    expect(await apiOf(broker, login).status('DELETE', `${exchange}/delayed`)).toBe(401);
    await allow('.*');
    expect(await apiOf(broker, login).delete(`${exchange}/delayed`)).toEqual({ cancelled: 1 });
  });
}
