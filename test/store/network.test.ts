import { expect, test } from 'vitest';
import { chain, ownNetwork } from '../network/fixture.ts';
import { check } from './commands.ts';

test('a check names the queues for other brokers by those brokers, and counts them in parcels', async () => {
  const { a } = (await ownNetwork(chain('a', 'b'), { workers: 1 })).brokers;
  await a.stop();
  const { code, output } = await check(a.dataDir);
  expect(output).toContain("partition 0's queue on the link to broker 'b': 0 parcels");
  expect(output).not.toContain("vhost ''");
  expect(code).toBe(0);
});
