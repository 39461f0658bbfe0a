import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { matchesName } from '../../src/config/name-pattern.ts';
import { queueSettingsFor } from '../../src/config/queue-settings.ts';

function matchesByDefinition([first, ...rest], words) {
  if (first === undefined) return words.length === 0;
  if (first === '#') return [...words, ''].some((_, skipped) => matchesByDefinition(rest, words.slice(skipped)));
  return words.length > 0 && (first === '*' || first === words[0]) && matchesByDefinition(rest, words.slice(1));
}

test('* is one word and # any number of them', async () => {
  const wordsOf = (...words) => fc.array(fc.constantFrom(...words), { minLength: 1, maxLength: 6 });
  await fc.assert(
    fc.property(wordsOf('a', 'b', '*', '#'), wordsOf('a', 'b', '#'), (pattern, name) => {
      expect(matchesName(pattern.join('.'), name.join('.'))).toBe(matchesByDefinition(pattern, name));
    }),
    { seed: 1, numRuns: 3000 },
  );
  expect(['#', '*', 'a'].map((pattern) => matchesName(pattern, ''))).toEqual([true, false, false]);
});

test('a pattern of many # gives its answer', () => {
  expect(matchesName(`${'#.a.'.repeat(50)}b`, `${'a.'.repeat(120)}c`)).toBe(false);
});

test('each field comes from the most specific block that sets it, whatever the order of the blocks', () => {
  const rules = [
    { match: 'a.b.c', redistributionDelayMs: 0 },
    { match: 'a.*.c', redistributionDelayMs: 1, hasConduitSubscriptions: false },
    { match: 'a.#.c', redistributionDelayMs: 2, hasConduitSubscriptions: true },
    { match: '#', redistributionDelayMs: -1, decreasesNetworkPriority: false },
  ];
  for (const order of [rules, rules.toReversed()]) {
    expect(['a.b.c', 'a.x.c', 'a.c', 'z'].map((name) => Object.values(queueSettingsFor(order, name)))).toEqual([
      [0, false, false],
      [1, false, false],
      [2, false, true],
      [-1, false, true],
    ]);
  }
});

test('of two blocks that are equally specific, the later wins', () => {
  const rules = ['a.*', '*.b'].map((match, index) => ({ match, redistributionDelayMs: index }));
  expect(queueSettingsFor(rules, 'a.b').redistributionDelayMs).toBe(1);
  expect(queueSettingsFor(rules, 'c').redistributionDelayMs).toBe(5000);
});
