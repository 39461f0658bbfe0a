import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Runs } from '../../src/storage/runs.ts';
import { range } from '../support/client.ts';

const push = fc.record({
  gap: fc.oneof(fc.constant(0), fc.nat(200), fc.integer({ min: 2 ** 30, max: 2 ** 42 })),
  count: fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 150 })),
});
const take = fc.record({ most: fc.integer({ min: 1, max: 200 }) });

test('Runs holds what a list would, in runs that are as long as they can be', async () => {
  const property = fc.property(fc.array(fc.oneof(push, take), { maxLength: 150, size: 'max' }), (steps) => {
    const runs = new Runs();
    const list: number[] = [];
    let next = 0;
    for (const step of steps) {
      if ('gap' in step) {
        runs.push(next + step.gap, step.count);
        list.push(...range(step.count, next + step.gap));
        next += step.gap + step.count;
      } else if (list.length > 0) {
        const runLength = list.findLastIndex((seq, index) => seq === list[0] + index) + 1;
        expect([runs.first, runs.firstCount]).toEqual([list[0], runLength]);
        runs.take(list.splice(0, Math.min(step.most, runLength)).length);
      }
      const visited: number[] = [];
      runs.forEach((seq, count) => void visited.push(seq, seq + count - 1));
      const firsts = list.filter((seq, index) => list[index - 1] !== seq - 1);
      const lasts = list.filter((seq, index) => list[index + 1] !== seq + 1);
      expect([runs.size, visited]).toEqual([list.length, firsts.flatMap((first, index) => [first, lasts[index]])]);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
