import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { textField } from '../../src/codec/field-table.ts';
import { isExchangeType } from '../../src/routing/matchers/index.ts';
import { binding, expectAgreement, matcherWith, matchesOf } from './matching.ts';

const keys = fc.constantFrom('', 'a', 'é', '#');
const bindings = keys.map((key) => binding(key));
const messages = fc.record({ key: keys });

/** Everything that can be reached from a value, counting objects and array slots. */
function footprint(value, seen = new Set()) {
  if (typeof value !== 'object' || value === null || seen.has(value) || ArrayBuffer.isView(value)) return 0;
  seen.add(value);
  const parts = value instanceof Map ? [...value].flat() : Object.values(value);
  return parts.reduce((sum, part) => sum + footprint(part, seen), 1 + (Array.isArray(value) ? value.length : 0));
}

describe('exchange types', () => {
  it('direct matches the same key only', async () => {
    await expectAgreement('direct', bindings, messages, ({ routingKey }, { key }) => routingKey === key);
  });

  it('fanout matches every binding', async () => {
    await expectAgreement('fanout', bindings, messages, () => true);
  });

  it('are known by their exact names', () => {
    expect(['topic', 'Topic', 'constructor', ''].filter(isExchangeType)).toEqual(['topic']);
    expect(() => matcherWith('Topic', [])).toThrow("unknown exchange type 'Topic'");
  });

  it.each([
    ['direct', (n) => binding(`a.${n}`)],
    ['fanout', () => binding('')],
    ['topic', (n) => binding(`#.*.${n}.#`)],
    [
      'headers',
      (n) => binding('', { 'x-match': textField(n % 2 ? 'all' : 'any'), a: textField('1'), [n]: textField('1') }),
    ],
    ['x-consistent-hash', (n) => binding(`${n + 1}`, {}, `queue-${n}`)],
  ])('%s keeps nothing of removed bindings', (type, bindingFor) => {
    const many = Array.from({ length: 200 }, (_, n) => bindingFor(n));
    const matcher = matcherWith(type, many);
    expect(matchesOf(matcher, 'a.2', { a: textField('1'), 1: textField('1') })).not.toEqual([]);
    for (const each of many) matcher.remove(each);
    expect(footprint(matcher)).toBe(footprint(matcherWith(type, [])));
  });
});
