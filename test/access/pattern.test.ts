import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { compilePattern, expandVariables } from '../../src/auth/pattern.ts';

const compile = (source) => compilePattern(source, 'the pattern');

function attempt(make) {
  try {
    return make();
  } catch {
    return undefined;
  }
}

test.for([
  ['^(?!amq\\.).*', ['orders', 'amq', 'x.amq.y'], ['amq.direct']],
  ['^(?!amq\\.|celery).*$', ['orders'], ['amq.topic', 'celery.pidbox']],
  ['^(?!a)(?!b).+', ['c'], ['a', 'b', '']],
  ['^((?!secret).)*$', ['open', ''], ['top-secret', 'secret']],
  ['^(?!amq\\.).*|^amq\\.gen', ['orders', 'amq.gen-1'], ['amq.direct']],
  ['^(amq\\.gen.*|amq\\.default)$', ['amq.default'], ['amq.direct']],
  ['^(?![)|(]).*', ['a'], [')', '|']],
  ['^[a-z0-9.]{1,255}$', ['a.1'], ['A']],
  [`^(${Array.from({ length: 150 }, (_, n) => `orders\\.region-${n}`).join('|')})$`, ['orders.region-149'], ['orders']],
  ['(?i)^ORDERS', ['orders.new'], ['my.orders']],
])("RabbitMQ's usual expressions work (%#)", ([source, matching, others]) => {
  expect([...matching, ...others].filter(compile(source))).toEqual(matching);
});

test.for([
  ['(', 'missing closing )'],
  ['a(?!b)', 'look-ahead works only straight after the opening ^'],
  ['(?<!a)b', 'not a supported regular expression'],
  ['(a)\\1', 'not a supported regular expression'],
  ['(?i)^(?!a)|b', 'look-ahead'],
  ['^(?!a', 'not a supported regular expression'],
  ['[a-z]{1000}[0-9]{1000}'.repeat(3), 'too complex'],
  ['a'.repeat(9000), 'longer than 8192'],
])('an expression that cannot be run safely is refused with the reason (%#)', ([source, reason]) => {
  expect(() => compile(source)).toThrow(reason);
});

test('an expression that would backtrack for years gives its answer', () => {
  expect(compile('^(a+)+$')(`${'a'.repeat(254)}!`)).toBe(false);
  expect(compile('^(?!(a|aa)+$)')(`${'a'.repeat(254)}!`)).toBe(true);
});

test('whatever is accepted means what it does in a backtracking engine', async () => {
  const pieces = ['a', 'b', '.', '.*', '$', '|', '|^', '*', '(a|b)', '[|(]', '\\(', '(?!a)', '(?!a|b$)', '(?=.b)'];
  const nowhere = ['((?!ab).)*$', '(?:(?!b|^a).)+$', '((?!a)b(?!b).)*$'];
  const sources = fc.array(fc.constantFrom(...pieces, ...nowhere), { maxLength: 4 }).map((all) => `^${all.join('')}`);
  const texts = fc.array(fc.string({ unit: fc.constantFrom('a', 'b', '(', '\n'), maxLength: 4 }), { minLength: 8 });
  let lookAheads = 0;
  const agrees = (source, samples) => {
    const [matches, reference] = [attempt(() => compile(source)), attempt(() => new RegExp(source))];
    if (matches === undefined || reference === undefined) return;
    if (source.includes('(?!')) lookAheads++;
    expect(samples.map(matches)).toEqual(samples.map((text) => reference.test(text)));
  };
  await fc.assert(fc.property(sources, texts, agrees), { seed: 1, numRuns: 1500 });
  expect(lookAheads).toBeGreaterThan(100);
});

test("a user's name in a topic permission is text, not an expression", () => {
  const matches = compile(expandVariables('^{username}\\.{vhost}$', '.*|$&', '/'));
  expect(['.*|$&./', 'other./'].filter(matches)).toEqual(['.*|$&./']);
});
