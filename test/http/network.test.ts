import { expect, test } from 'vitest';
import { chain, ownNetwork } from '../network/fixture.ts';
import { apiOf } from './fixture.ts';

test('the network is listed, and a neighbour can be released only once its link is down', async () => {
  const { brokers } = await ownNetwork(chain('a', 'b'));
  const api = apiOf(brokers.a);
  await expect.poll(() => api.get('network')).toMatchObject({ name: 'a', links: [{ name: 'b', up: true }] });
  expect(await api.status('DELETE', 'network/brokers/b')).toBe(400);
  expect(await api.status('DELETE', 'network/brokers/unknown')).toBe(404);
  await brokers.b.kill();
  await expect.poll(() => api.get('network')).toMatchObject({ links: [{ up: false }] });
  expect(await api.delete('network/brokers/b')).toEqual({ rerouted: 0, dropped: 0 });
});
