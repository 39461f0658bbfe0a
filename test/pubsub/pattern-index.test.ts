import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Glob } from '../../src/pubsub/glob.ts';
import { PatternIndex } from '../../src/pubsub/pattern-index.ts';

const itemOf = (pattern, id = 0) => ({ id, pattern, glob: new Glob(Buffer.from(pattern, 'latin1')) });

function match(index, channel) {
  const found = [];
  index.match(Buffer.from(`ab${channel}ab`, 'latin1'), 2, 2 + channel.length, found);
  return found.sort((a, b) => a.id - b.id);
}

test('through any adds and removes, the index finds what trying every pattern finds', async () => {
  const text = (parts, maxLength) => fc.string({ unit: fc.constantFrom(...parts), maxLength });
  const patterns = fc.array(text(['a', 'b', 'abab', '\0', '\xff', '*', '*', '?', '[ab]'], 5), { minLength: 20 });
  const step = fc.tuple(fc.nat(), fc.constantFrom('add', 'add', 'delete'), text(['a', 'b', 'abab', '\0', '\xff'], 5));
  const property = fc.property(patterns, fc.array(step, { minLength: 100 }), (texts, steps) => {
    const items = texts.map(itemOf);
    const index = new PatternIndex();
    const present = new Set();
    for (const [choice, change, channel] of steps) {
      const item = items[choice % items.length];
      present[change](item);
      index[change === 'add' ? 'add' : 'remove'](item);
      const bytes = Buffer.from(channel, 'latin1');
      const expected = items.filter((each) => present.has(each) && each.glob.matches(bytes, 0, bytes.length));
      expect(match(index, channel).map(({ id }) => id)).toEqual(expected.map(({ id }) => id));
      expect(index.size).toBe(present.size);
    }
  });
  await fc.assert(property, { seed: 91, numRuns: 150 });
});

test.each([
  ['prefix', (n) => `${n}.user.*`, '123.user.login'],
  ['suffix', (n) => `*.user.${n}`, 'eu.user.123'],
  ['middle', (n) => `user.*.${n}.*`, 'user.eu.123.login'],
  ['short literals', (n) => `user.*${(n / 100) | 0}:*:${n % 100}`, 'user.1:eu:23'],
])('of 10,000 patterns that differ in their %s, few are tried', (_, patternOf, channel) => {
  const items = Array.from({ length: 10_000 }, (_, n) => itemOf(patternOf(n), n));
  const index = new PatternIndex();
  for (const item of items) index.add(item);
  const tries = vi.spyOn(Glob.prototype, 'matches');
  const found = match(index, channel);
  const tryCount = tries.mock.calls.length;
  tries.mockRestore();
  expect(found).toEqual([items[123]]);
  expect(tryCount).toBeLessThan(300);

  for (const item of items) if (item.id !== 123) index.remove(item);
  expect(match(index, channel)).toEqual([items[123]]);
});

test('a pattern is found once, however often its literal occurs, and after what was found before', () => {
  const index = new PatternIndex();
  const item = itemOf('*aaaa*');
  index.add(item);
  const found = ['earlier'];
  index.match(Buffer.alloc(100, 'a'), 0, 100, found);
  expect(found).toEqual(['earlier', item]);
});
