import * as fc from 'fast-check';
import { expect } from 'vitest';
import { encodeTable } from '../../src/codec/field-table.ts';
import { createMatcher } from '../../src/routing/matchers/index.ts';

export function binding(routingKey, args = {}, destination = 'queue') {
  return { routingKey, arguments: new Map(Object.entries(args)), destination };
}

export function matcherWith(type, bindings, exchangeArguments = {}) {
  const matcher = createMatcher(type, new Map(Object.entries(exchangeArguments)));
  for (const each of bindings) matcher.add(each);
  return matcher;
}

/** `headers` is an object of fields or their encoding. Padding shows up a read outside a range. */
export function matchesOf(matcher, key, headers) {
  const bytes = Buffer.from(`a.${key}.a`);
  const entries = Buffer.isBuffer(headers) ? headers : encodeTable(new Map(Object.entries(headers ?? {})));
  const found = [];
  matcher.match(
    {
      bytes,
      keyStart: 2,
      keyEnd: bytes.length - 2,
      headerBytes: Buffer.from([9, ...entries, 9]),
      headersStart: headers ? 1 : -1,
      headersEnd: 1 + entries.length,
    },
    { add: (each) => found.push(each) },
  );
  return found;
}

/** Binds and unbinds at random, and after each change compares the matcher with `accepts`. */
export async function expectAgreement(type, bindings, messages, accepts) {
  const changes = fc.array(fc.tuple(fc.nat(), fc.boolean(), messages), { maxLength: 120, size: 'max' });
  await fc.assert(
    fc.property(fc.array(bindings, { minLength: 1, maxLength: 40, size: 'max' }), changes, (drawn, steps) => {
      const pool = drawn.map((each, index) => ({ ...each, destination: `${index}` }));
      const matcher = matcherWith(type, []);
      const bound = new Set();
      const names = (list) => list.map((each) => each.destination).sort();
      for (const [pick, binds, message] of steps) {
        const chosen = pool[pick % pool.length];
        matcher[binds ? 'add' : 'remove'](chosen);
        bound[binds ? 'add' : 'delete'](chosen);
        const expected = [...bound].filter((each) => accepts(each, message));
        expect(names(matchesOf(matcher, message.key, message.headers))).toEqual(names(expected));
      }
    }),
    { seed: 91, numRuns: 150 },
  );
}
