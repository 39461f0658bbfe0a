import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Lane } from '../../src/queue/lane.ts';
import { range } from '../support/client.ts';

const step = fc.tuple(fc.constantFrom('push', 'take', 'restore'), fc.nat(40), fc.integer({ min: 1, max: 6 }));

test('a lane serves the lowest number first, and knows which messages have been out before', async () => {
  const property = fc.property(fc.array(step, { maxLength: 200, size: 'max' }), (steps) => {
    const lane = new Lane();
    const ready: number[] = [];
    const out: number[] = [];
    const delivered = new Set<number>();
    let next = 2 ** 32 - 50;
    for (const [action, pick, most] of steps) {
      if (action === 'push') {
        next += pick % 2;
        lane.fresh.push(next, most);
        ready.push(...range(most, next));
        next += most;
      } else if (action === 'take' && ready.length > 0) {
        const run = range(lane.runLength, lane.first);
        expect(run).toEqual(ready.slice(0, Math.max(1, run.length)));
        expect(run.map((seq) => delivered.has(seq))).toEqual(run.map(() => lane.isRedelivery));
        const taken = ready.splice(0, Math.min(most, run.length));
        lane.take(taken.length);
        out.push(...taken);
        for (const seq of taken) delivered.add(seq);
      } else if (action === 'restore' && out.length > 0) {
        const start = pick % out.length;
        let count = 1;
        while (count < most && out[start + count] === out[start] + count) count++;
        lane.restore(out[start], count);
        ready.push(...out.splice(start, count));
        ready.sort((a, b) => a - b);
      }
      expect(lane.isEmpty).toBe(ready.length === 0);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
