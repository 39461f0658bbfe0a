import { expect, test } from 'vitest';
import { chain, ownNetwork } from '../network/fixture.ts';
import { commandFor } from './fixture.ts';

test('a neighbour can be released only once its link is down', async () => {
  const network = await ownNetwork(chain('a', 'b'), { workers: 1 });
  const { run, ok, json } = commandFor(network.brokers.b);
  const [status, early] = await Promise.all([ok('network status'), run('network release a')]);
  expect(status).toMatch(/This broker is b\.[\s\S]*\n {2}a +up /);
  expect(early.code).toBe(1);

  await network.cut('a', 'b');
  expect(await ok('network release a')).toBe('a released: 0 messages rerouted, 0 dropped\n');
  expect((await json('network')).links).toEqual([]);
});
