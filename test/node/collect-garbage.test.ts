import { getHeapStatistics } from 'node:v8';
import { expect, test } from 'vitest';
import { MiB } from '../../src/config/units.ts';
import { collectGarbage } from '../../src/node/collect-garbage.ts';

test('right after a collection, the figure that the memory alarm goes by leaves out dead buffers', () => {
  const buffers = Array.from({ length: 10 }, () => Buffer.alloc(8 * MiB));
  collectGarbage();
  const heldBytes = getHeapStatistics().external_memory;
  buffers.length = 0;
  collectGarbage();
  expect(heldBytes - getHeapStatistics().external_memory).toBeGreaterThan(72 * MiB);
});
