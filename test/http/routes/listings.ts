import { beforeAll, expect, test, vi } from 'vitest';
import { range } from '../../support/client.ts';
import { addUser, apiOf, EVERYTHING, letter } from '../fixture.ts';

const COUNT = 2500;
const nameOf = (n: number) => `Q${String(n).padStart(4, '0')}`;

export function listingTests({ broker, api, newVhost }) {
  let vhost: string;
  const queues = (query: string) => api.get(`queues/${vhost}?${query}`);
  const names = (items) => items.map(({ name }) => name);

  beforeAll(async () => {
    ({ vhost } = await newVhost());
    const definitions = range(COUNT)
      .reverse()
      .map((n) => ({ name: nameOf(n), durable: true, auto_delete: false, arguments: {} }));
    await api.post(`definitions/${vhost}`, { queues: definitions });
    for (const n of [7, 7, 7, 2000, 2000, 30])
      await api.post(`exchanges/${vhost}/amq.default/publish`, letter(nameOf(n)));
    await vi.waitUntil(async () => (await api.get(`vhosts/${vhost}`)).messages === 6, { timeout: 20_000 });
    return () => api.delete(`vhosts/${vhost}`);
  });

  test('a long listing comes whole and by name, and follows changes', async () => {
    expect(names(await queues(''))).toEqual(range(COUNT).map(nameOf));
    await api.delete(`queues/${vhost}/Q0001`);
    await api.put(`queues/${vhost}/A`);
    expect(names((await queues('page=1&page_size=3')).items)).toEqual(['A', 'Q0000', 'Q0002']);
    await api.put(`queues/${vhost}/Q0001`, { durable: true });
    await api.delete(`queues/${vhost}/A`);
    expect(names((await queues('page=1&page_size=3')).items)).toEqual(['Q0000', 'Q0001', 'Q0002']);
  });

  test('a listed queue says what the queue itself does, also just after a change', async () => {
    const listed = async () => (await queues('page=1&name=Q0030')).items[0];
    const { message_stats: stats, ...fields } = await listed();
    expect(await api.get(`queues/${vhost}/Q0030`)).toMatchObject({
      ...fields,
      message_stats: { publish: stats.publish },
    });
    await api.put(`policies/${vhost}/p`, { pattern: '^Q0030$', definition: { 'max-length': 9 } });
    expect(await listed()).toMatchObject({ policy: 'p', effective_policy_definition: { 'max-length': 9 } });
    await api.post(`queues/${vhost}/Q0030/get`, { count: 1, ackmode: 'ack_requeue_true', encoding: 'auto' });
    await expect.poll(listed).toMatchObject({ message_stats: { get: 1 } });
  });

  test('pages count what matches, and one out of range is refused', async () => {
    const { items, ...counts } = await queues('page=3&page_size=4&name=q001');
    expect(names(items)).toEqual(['Q0018', 'Q0019']);
    expect(counts).toEqual({
      filtered_count: 10,
      item_count: 2,
      page: 3,
      page_count: 3,
      page_size: 4,
      total_count: COUNT,
    });
    expect((await queues('page=1&name=nothing')).items).toEqual([]);
    for (const query of ['page=4&page_size=4&name=q001', 'page=0', 'page=x', 'page=1&page_size=501'])
      expect(await api.status('GET', `queues/${vhost}?${query}`), query).toBe(400);
  });

  test('any field sorts, and columns trim', async () => {
    for (const sort of ['messages', 'message_stats.publish'])
      expect(
        await queues(`page=1&page_size=2&sort=${sort}&sort_reverse=true&columns=name,message_stats.publish`),
      ).toMatchObject({
        items: [
          { name: 'Q0007', message_stats: { publish: 3 } },
          { name: 'Q2000', message_stats: { publish: 2 } },
        ],
      });
    expect((await queues('page=1&page_size=1&columns=name,missing,__proto__.x&sort=constructor')).items).toEqual([
      { name: 'Q0000' },
    ]);
  });

  test("KEDA's search finds its queues, with their depths and rates", async () => {
    const { items, page_count } = await queues(
      'page=1&use_regex=true&pagination=false&name=%5EQ(0007%7C2000)%24&page_size=100',
    );
    expect(page_count).toBe(1);
    const rate = { publish_details: { rate: expect.any(Number) } };
    expect(items).toMatchObject(
      [3, 2].map((messages) => ({
        messages,
        messages_ready: messages,
        messages_unacknowledged: 0,
        message_stats: rate,
      })),
    );
  });

  test("a listing of everything leaves out the vhosts that are not the user's", async () => {
    const [{ vhost: own }, { vhost: other }] = [await newVhost(), await newVhost()];
    for (const name of [own, other]) {
      await api.put(`queues/${name}/q`);
      await api.put(`policies/${name}/p`, { pattern: 'x', definition: { 'max-length': 1 } });
      await api.put(`vhost-limits/${name}/max-queues`, { value: 9 });
    }
    const member = apiOf(broker, (await addUser(api, 'policymaker', { [own]: EVERYTHING })).login);
    for (const listing of ['queues', 'exchanges', 'bindings', 'policies', 'vhost-limits', 'parameters'])
      expect([...new Set((await member.get(listing)).map((item) => item.vhost))], listing).toEqual([own]);
    expect(names(await member.get('vhosts'))).toEqual([own]);
    expect((await member.get('overview')).object_totals).toMatchObject({ queues: 1, connections: 0 });
  });

  test('an expression that would backtrack for ever is answered, and an invalid one is refused', async () => {
    const { vhost: other } = await newVhost();
    await api.put(`queues/${other}/${'a'.repeat(200)}!`);
    const search = (name) => api.call('GET', `queues/${other}?page=1&use_regex=true&name=${encodeURIComponent(name)}`);
    expect((await search('^(a+)+$')).body.items).toEqual([]);
    expect((await search('(')).status).toBe(400);
  });
}
