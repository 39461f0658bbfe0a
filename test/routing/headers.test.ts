import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { arrayField, booleanField, integerField, textField, textOf } from '../../src/codec/field-table.ts';
import { checkBinding } from '../../src/routing/matchers/index.ts';
import { binding, expectAgreement, matcherWith, matchesOf } from './matching.ts';

const VOID = { type: 'V', value: null };
const MODES = ['all', 'any', 'all-with-x', 'any-with-x'];

/** Fields are equal exactly when they are in the same row. */
const EQUAL_FIELDS = [
  [VOID],
  [textField('1'), { type: 'x', value: Buffer.from('1') }],
  [...[...'bBsuIifd'].map((type) => ({ type, value: 1 })), ...[...'lLT'].map((type) => ({ type, value: 1n }))],
  [{ type: 'b', value: -1 }, integerField(-1)],
  [{ type: 'd', value: -0 }, integerField(0)],
  [
    { type: 'd', value: 1.5 },
    { type: 'f', value: 1.5 },
  ],
  [integerField(2n ** 62n), { type: 'd', value: 2 ** 62 }],
  [integerField(2n ** 62n + 1n)],
  [{ type: 'T', value: 2n ** 64n - 1n }],
  [booleanField(true)],
  [booleanField(false)],
  [textField('t\x01')],
  [arrayField([textField('1')])],
];
const rowOf = (field) => EQUAL_FIELDS.findIndex((row) => row.includes(field));

const fields = fc.oneof(...EQUAL_FIELDS.slice(0, 4).map((row) => fc.constantFrom(...row)));
const tables = fc.dictionary(fc.constantFrom('a', 'b', 'c', 'x-a'), fields, { maxKeys: 4 });

function accepts(args, headers = {}) {
  const mode = textOf(args.get('x-match')) ?? 'all';
  const results = [...args]
    .filter(([name]) => name !== 'x-match' && (mode.includes('with-x') || !name.startsWith('x-')))
    .map(([name, field]) => name in headers && (field === VOID || rowOf(field) === rowOf(headers[name])));
  return mode.startsWith('any') ? results.includes(true) : !results.includes(false);
}

describe('a headers exchange', () => {
  it('agrees with testing every binding as bindings come and go', async () => {
    await expectAgreement(
      'headers',
      fc
        .tuple(tables, fc.constantFrom(undefined, ...MODES))
        .map(([args, mode]) => binding('', mode ? { ...args, 'x-match': textField(mode) } : args)),
      fc.record({ key: fc.constant(''), headers: fc.option(tables, { nil: undefined }) }),
      (bound, { headers }) => accepts(bound.arguments, headers),
    );
  });

  it('compares values whatever their wire type, and takes void to mean present', () => {
    const all = EQUAL_FIELDS.flat();
    const matcher = matcherWith(
      'headers',
      all.map((field) => binding('', { a: field })),
    );
    for (const field of all) {
      const matched = matchesOf(matcher, '', { a: field }).map((each) => all.indexOf(each.arguments.get('a')));
      const expected = [VOID, ...EQUAL_FIELDS[rowOf(field)]].map((each) => all.indexOf(each));
      expect(new Set(matched)).toEqual(new Set(expected));
    }
  });

  it('reads only the first of two headers with one name', () => {
    const [one, two] = [1, 2].map((value) => binding('', { a: integerField(value) }));
    expect(matchesOf(matcherWith('headers', [one, two]), '', Buffer.from('\x01ab\x01\x01ab\x01\x01ab\x02'))).toEqual([
      one,
    ]);
  });

  it('takes a binding with as many conditions as a frame can hold', () => {
    const args = Object.fromEntries(Array.from({ length: 15_000 }, (_, index) => [`h${index}`, VOID]));
    expect(matchesOf(matcherWith('headers', [binding('', args)]), '', args)).toHaveLength(1);
  });

  it('refuses any x-match but the four modes', () => {
    const check = (field) => () => checkBinding('headers', '', new Map([['x-match', field]]));
    for (const mode of MODES) expect(check(textField(mode))).not.toThrow();
    expect(check(textField('some'))).toThrow(
      'PRECONDITION_FAILED - Invalid x-match field value <<"some">>; expected all, any, all-with-x, or any-with-x',
    );
    expect(check(integerField(1))).toThrow(
      'PRECONDITION_FAILED - Invalid x-match field type long (value 1); expected longstr',
    );
  });
});
