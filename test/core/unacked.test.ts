import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Unacked } from '../../src/amqp/unacked.ts';
import { range } from '../support/client.ts';

const actions = fc.constantFrom('add', 'add', 'one', 'one', 'run', 'multiple', 'stray', 'shrink');
const step = fc.tuple(actions, fc.nat(1000), fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 90 })));

test('Unacked gives back what a list would, and refuses any other tag', async () => {
  const property = fc.property(fc.array(step, { maxLength: 200, size: 'max' }), (steps) => {
    const unacked = new Unacked<string>();
    const list: { tag: number; entry: string }[] = [];
    let nextTag = 2 ** 32 - 100;
    const take = (tag: number, multiple: boolean, length = 1) => {
      const entries: string[] = [];
      const takeRun = (holder, seq, count) => entries.push(...range(count, seq).map((n) => holder + n));
      if (multiple) unacked.takeThrough(tag, takeRun);
      else unacked.take(tag, length, takeRun);
      return entries;
    };
    const removed = (start: number, count: number) => list.splice(start, count).map(({ entry }) => entry);
    for (const [action, pick, count] of steps) {
      const index = pick % list.length;
      if (action === 'add') {
        // Deliveries that need no ack leave gaps in the tags.
        nextTag += pick % 3;
        const [holder, seq] = ['ab'[pick % 2], pick % 7];
        unacked.add(nextTag, seq, count, holder);
        list.push(...range(count).map((n) => ({ tag: nextTag + n, entry: holder + (seq + n) })));
        nextTag += count;
      } else if (action === 'shrink') unacked.shrink();
      else if (action === 'stray') {
        const tag = nextTag + 1 - count;
        const isKnown = list.some((item) => item.tag === tag);
        expect(unacked.has(tag)).toBe(isKnown);
        if (!isKnown) expect(() => take(tag, pick % 2 === 0)).toThrow(`unknown delivery tag ${tag}`);
      } else if (action === 'run' && list.length > 0) {
        const { tag } = list[index];
        const length = range(count).filter((n) => list[index + n]?.tag === tag + n).length;
        if (length === count) expect(take(tag, false, count)).toEqual(removed(index, count));
        else {
          // Those before the first unknown tag are settled, as by single acks.
          expect(() => take(tag, false, count)).toThrow(`unknown delivery tag ${tag + length}`);
          removed(index, length);
        }
      } else if (list.length > 0) {
        const isMultiple = action === 'multiple';
        expect(take(list[index].tag, isMultiple)).toEqual(isMultiple ? removed(0, index + 1) : removed(index, 1));
      }
      expect(unacked.size).toBe(list.length);
      if (list.length > 0) expect(unacked.oldestTag).toBe(list[0].tag);
    }
    expect(take(0, true)).toEqual(removed(0, list.length));
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
