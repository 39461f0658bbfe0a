import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { binding, expectAgreement, matcherWith, matchesOf } from './matching.ts';

const wordsOf = (key) => (key === '' ? [] : key.split('.'));
const dotted = (...words) => fc.array(fc.constantFrom(...words), { maxLength: 5 }).map((drawn) => drawn.join('.'));

function accepts(pattern, words) {
  if (pattern.length === 0) return words.length === 0;
  const [first, ...rest] = pattern;
  if (first === '#') return accepts(rest, words) || (words.length > 0 && accepts(pattern, words.slice(1)));
  return words.length > 0 && (first === '*' || first === words[0]) && accepts(rest, words.slice(1));
}

describe('a topic exchange', () => {
  it('agrees with a backtracking matcher as bindings come and go', async () => {
    await expectAgreement(
      'topic',
      dotted('a', 'é', '', '*', '#', '#').map((pattern) => binding(pattern)),
      fc.record({ key: dotted('a', 'é', '', '*', '#') }),
      ({ routingKey }, { key }) => accepts(wordsOf(routingKey), wordsOf(key)),
    );
  });

  it.each([
    ['', '', 1],
    ['#', '', 1],
    ['*', '', 0],
    ['*.*', '.', 1],
    ['a.*', 'a.', 1],
    ['a.*', 'a', 0],
    ['a.#', 'a', 1],
    ['a.*.b', 'a..b', 1],
    ['a*', 'ab', 0],
    ['#.#', 'a.b.c', 1],
  ])('matches "%s" with "%s" %i times', (pattern, key, count) => {
    expect(matchesOf(matcherWith('topic', [binding(pattern)]), key)).toHaveLength(count);
  });

  it('finishes on a pattern that would take a backtracking matcher for ever', () => {
    const matcher = matcherWith('topic', [binding(`#.#.${'#.a.'.repeat(50)}#.b`)]);
    expect(matchesOf(matcher, `${'a.'.repeat(127)}c`)).toHaveLength(0);
    expect(matchesOf(matcher, `${'a.'.repeat(127)}b`)).toHaveLength(1);
  });
});
