import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Glob, PatternError } from '../../src/pubsub/glob.ts';

fc.configureGlobal({ seed: 91, numRuns: 3000 });

const globOf = (pattern) => new Glob(Buffer.from(pattern, 'latin1'));

/** The bytes around the channel would often match, if they were read. */
const matches = (pattern, channel) =>
  globOf(pattern).matches(Buffer.from(`ab${channel}ab`, 'latin1'), 2, 2 + channel.length);

test.each([
  ['news.*', ['news.', 'news.a.b'], ['news', 'xnews.a']],
  ['a*a', ['aa', 'aba'], ['a']],
  ['*', ['a'], ['']],
  ['**', ['a'], ['']],
  ['', [''], ['a']],
  ['h?llo', ['hello', 'h\0llo'], ['hllo', 'Hello']],
  ['\\*\\?', ['*?'], ['a?', '*a']],
  ['a\\', ['a\\'], ['a']],
  ['[ab', ['a', 'b'], ['[ab', 'ab']],
  ['[a*', ['a', '*'], ['ab']],
  ['[', [], ['[', '']],
  ['[^', ['a', '^'], ['']],
  ['[]', [], [']', '[]']],
  ['[^]', ['a', ']'], ['']],
  ['[^a-c]', ['d', '^'], ['b']],
  ['[!a]', ['!', 'a'], ['b']],
  ['[c-a]', ['a', 'b', 'c'], ['-', 'd']],
  ['[a-]', [']', '_', 'a'], ['-']],
  ['[a-', ['a', '-'], ['b']],
  ['[\\]]', [']'], ['\\']],
  ['[\\a-c]', ['a', '-', 'c'], ['b']],
  ['[a\\', ['a', '\\'], ['b']],
  ['[\x80-\xff]', ['\x80', '\xe0'], ['\x7f']],
  ['[a-\xff]', ['\xff', '\0', 'a'], ['b', '\xfe']],
])('%j matches %j and not %j, as in Redis', (pattern, matching, others) => {
  expect([...matching, ...others].filter((channel) => matches(pattern, channel))).toEqual(matching);
});

test('a pattern with over 1,000 stars before its end matches nothing, as in Redis', () => {
  const channel = 'a'.repeat(2000);
  expect(matches(`${'**a'.repeat(1000)}*`, channel)).toBe(true);
  expect(matches('*a'.repeat(1001), channel)).toBe(false);
});

const AS_REGEXP = { '*': '.*', '?': '.', '\\*': '\\*' };
const naiveMatch = (tokens, channel) =>
  new RegExp(`^${tokens.map((token) => AS_REGEXP[token] ?? token).join('')}$`).test(channel);
const listOf = (values, minLength, maxLength) =>
  fc.array(fc.constantFrom(...values), { minLength, maxLength, size: 'max' });

test.each([[['a', 'a', 'b', '*']], [['a', 'b', '*', '*', '?', '[ab]', '[^a]', '\\*']]])(
  'patterns made of %j agree with a backtracking matcher',
  async (alphabet) => {
    const property = fc.property(listOf(alphabet, 0, 9), listOf('aaabb*', 1, 14), (tokens, letters) => {
      expect(matches(tokens.join(''), letters.join(''))).toBe(naiveMatch(tokens, letters.join('')));
    });
    await fc.assert(property);
  },
);

test.each([[[]], [['?', '[ab]']]])('a long segment with wildcards %j is found among near misses', async (wildcards) => {
  const property = fc.property(listOf([...'aaaab', ...wildcards], 1, 256), fc.nat(), fc.nat(), (segment, cut, flip) => {
    const letters = segment.map((token) => (wildcards.includes(token) ? 'a' : token));
    const falseStart = letters.slice(0, cut % letters.length);
    const at = flip % (2 * letters.length);
    if (at < letters.length) letters[at] = letters[at] === 'a' ? 'b' : 'a';
    const [tokens, channel] = [['*', ...segment, '*'], [...falseStart, ...letters].join('')];
    expect(matches(tokens.join(''), channel)).toBe(naiveMatch(tokens, channel));
  });
  await fc.assert(property, { numRuns: 500 });
});

test.each([
  ['many stars', `${'*a'.repeat(500)}*b*`],
  ['a long literal', `*${'a'.repeat(100_000)}b*`],
  ['the longest segment with wildcards', `*${'a?'.repeat(127)}[ac]b*`],
])('a pattern with %s gives an answer on the longest channel', (_, pattern) => {
  const channel = 'a'.repeat(256 * 1024 - 1);
  expect(matches(pattern, `${channel}a`)).toBe(false);
  expect(matches(pattern, `${channel}b`)).toBe(true);
});

test('only a segment with wildcards between two stars is limited in length', () => {
  const tooLong = `?${'a'.repeat(256)}`;
  expect(() => globOf(`*${tooLong}*`)).toThrow(PatternError);
  expect(() => globOf(`*${'[ab]'.repeat(257)}*`)).toThrow(/at most 256 bytes.* 257/);
  expect(matches(`${tooLong}*${tooLong}`, 'a'.repeat(600))).toBe(true);
});
