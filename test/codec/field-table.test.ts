import { createRequire } from 'node:module';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { AmqpError } from '../../src/codec/errors.ts';
import {
  arrayField,
  booleanField,
  canonicalTable,
  decodeTable,
  encodeTable,
  fieldsEqual,
  integerField,
  integerOf,
  tableField,
  textField,
  textOf,
} from '../../src/codec/field-table.ts';
import { checkTable, decodeField, findField, MAX_TABLE_DEPTH } from '../../src/codec/table-scan.ts';

// amqplib does not export its codec, so it is loaded from beside the entry point.
const amqplibCodec = createRequire(createRequire(import.meta.url).resolve('amqplib'))('./lib/codec.js');

fc.configureGlobal({ seed: 91, numRuns: 200 });

const bytes = fc.uint8Array({ maxLength: 12 }).map((array) => Buffer.from(array));
const typed = (type, value) => value.map((item) => ({ type, value: item }));
const signed = (bits) => fc.integer({ min: -(2 ** (bits - 1)), max: 2 ** (bits - 1) - 1 });
const unsigned = (bits) => fc.integer({ min: 0, max: 2 ** bits - 1 });
const long = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
const { tables } = fc.letrec((tie) => ({
  tables: fc
    .array(fc.tuple(fc.string({ unit: 'binary', maxLength: 5 }), tie('fields')), { maxLength: 5 })
    .map((entries) => new Map(entries)),
  fields: fc.oneof(
    { maxDepth: 3 },
    typed('t', fc.boolean()),
    typed('b', signed(8)),
    typed('B', unsigned(8)),
    typed('s', signed(16)),
    typed('u', unsigned(16)),
    typed('I', signed(32)),
    typed('i', unsigned(32)),
    typed('f', fc.float()),
    typed('d', fc.double()),
    typed('l', long),
    typed('L', long),
    typed('T', fc.bigInt({ min: 0n, max: 2n ** 64n - 1n })),
    typed(
      'D',
      fc.tuple(unsigned(8), unsigned(32)).map(([scale, digits]) => ({ scale, digits })),
    ),
    typed('S', bytes),
    typed('x', bytes),
    typed('V', fc.constant(null)),
    typed('A', fc.array(tie('fields'), { maxLength: 3 })),
    typed('F', tie('tables')),
  ),
}));

const tableOf = (entries) => new Map(Object.entries(entries));

function outcome(read) {
  try {
    read();
    return 'accepted';
  } catch (error) {
    return error instanceof AmqpError ? error.reply : error;
  }
}

function verdictOn(input, end = input.length) {
  const verdict = outcome(() => decodeTable(input, 0, end));
  expect(outcome(() => checkTable(input, 0, end))).toBe(verdict);
  return verdict;
}

describe('the field table codec', () => {
  it('keeps every type and value, even when the input is then reused', async () => {
    await fc.assert(
      fc.property(tables, (table) => {
        const input = new Uint8Array([1, ...encodeTable(table), 2]);
        const decoded = decodeTable(input, 1, input.length - 1);
        input.fill(0);
        expect([...decoded]).toEqual([...table]);
      }),
    );
  });

  it('keeps names that are not UTF-8', async () => {
    await fc.assert(
      fc.property(fc.uint8Array({ maxLength: 255, size: 'max' }), (name) => {
        const entry = Buffer.from([name.length, ...name, 0x56]);
        expect(encodeTable(decodeTable(entry))).toEqual(entry);
      }),
    );
  });

  it.each([
    [true, booleanField(true)],
    [-5, { type: 'b', value: -5 }],
    [
      { '!': 'uint8', value: 200 },
      { type: 'B', value: 200 },
    ],
    [-300, { type: 's', value: -300 }],
    [
      { '!': 'uint16', value: 60_000 },
      { type: 'u', value: 60_000 },
    ],
    [-70_000, { type: 'I', value: -70_000 }],
    [
      { '!': 'uint32', value: 4e9 },
      { type: 'i', value: 4e9 },
    ],
    [-1e11, integerField(-1e11)],
    [
      { '!': 'float', value: 0.5 },
      { type: 'f', value: 0.5 },
    ],
    [0.1, { type: 'd', value: 0.1 }],
    [
      { '!': 'timestamp', value: 17e8 },
      { type: 'T', value: 1_700_000_000n },
    ],
    [
      { '!': 'decimal', value: { places: 2, digits: 314 } },
      { type: 'D', value: { scale: 2, digits: 314 } },
    ],
    ['héllo', textField('héllo')],
    [Buffer.from([255]), { type: 'x', value: Buffer.from([255]) }],
    [null, { type: 'V', value: null }],
    [['a', { b: false }], arrayField([textField('a'), tableField(tableOf({ b: booleanField(false) }))])],
  ])('agrees with amqplib on %j', (value, field) => {
    const scratch = Buffer.alloc(64);
    const theirs = scratch.subarray(4, amqplibCodec.encodeTable(scratch, { key: value }, 0));
    expect(encodeTable(tableOf({ key: field }))).toEqual(theirs);
    expect(decodeTable(theirs)).toEqual(tableOf({ key: field }));
  });

  it('refuses a table that is cut anywhere but between entries', async () => {
    await fc.assert(
      fc.property(tables, (table) => {
        const entries = [...table];
        const boundaries = entries.map((_, count) => encodeTable(new Map(entries.slice(0, count))).length);
        const input = encodeTable(table);
        for (let end = 0; end < input.length; end++) {
          const expected = boundaries.includes(end) ? 'accepted' : 'FRAME_ERROR';
          expect(verdictOn(input, end)).toBe(expected);
          expect(verdictOn(input.subarray(0, end))).toBe(expected);
        }
      }),
      { numRuns: 50 },
    );
  });

  it('checks and decodes a damaged table alike, with no error but FRAME_ERROR', async () => {
    await fc.assert(
      fc.property(tables, fc.nat(), unsigned(8), (table, position, byte) => {
        const input = encodeTable(tableOf({ outer: tableField(table) }));
        input[position % input.length] = byte;
        expect(['accepted', 'FRAME_ERROR']).toContain(verdictOn(input));
      }),
      { numRuns: 1000 },
    );
  });

  it.each(['S', 'x', 'A', 'F'])('does not believe a 4 GiB length on type %s', (type) => {
    expect(verdictOn(Buffer.from(`\x01k${type}\xff\xff\xff\xff`, 'latin1'))).toBe('FRAME_ERROR');
  });

  it.each([
    ['tables', (field) => tableField(tableOf({ k: field }))],
    ['arrays', (field) => arrayField([field])],
  ])('limits the nesting of %s', (_, wrap) => {
    let field = booleanField(true);
    for (let depth = 1; depth < MAX_TABLE_DEPTH; depth++) field = wrap(field);
    expect(verdictOn(encodeTable(tableOf({ k: field })))).toBe('accepted');
    expect(verdictOn(encodeTable(tableOf({ k: wrap(field) })))).toBe('FRAME_ERROR');
  });
});

describe('scanning a table in place', () => {
  it('finds each field, and no other', async () => {
    await fc.assert(
      fc.property(tables, (table) => {
        const input = encodeTable(table);
        const find = (name) => findField(input, 0, input.length, Buffer.from(name));
        for (const [name, field] of table) expect(decodeField(input, find(name), input.length)).toEqual(field);
        expect(find('not a generated name')).toBe(-1);
      }),
    );
  });

  it('takes the first of two entries with one name, as decoding does', () => {
    const input = Buffer.from('\x01kb\x01\x01kb\x02');
    expect(findField(input, 0, input.length, Buffer.from('k'))).toBe(2);
    expect(integerOf(decodeTable(input).get('k'))).toBe(1);
  });
});

describe('comparing fields', () => {
  it('ignores the width of a number but not its kind', () => {
    expect(fieldsEqual({ type: 'b', value: 7 }, integerField(7))).toBe(true);
    expect(fieldsEqual({ type: 'f', value: 0.5 }, { type: 'd', value: 0.5 })).toBe(true);
    expect(fieldsEqual({ type: 'd', value: 7 }, integerField(7))).toBe(false);
    expect(fieldsEqual(textField('7'), integerField(7))).toBe(false);
    expect(fieldsEqual(integerField(2n ** 60n), integerField(2n ** 60n + 1n))).toBe(false);
    expect(fieldsEqual(integerField(7), undefined)).toBe(false);
  });

  it('reads text and integers from those types only', () => {
    const fields = [
      textField('7'),
      { type: 'u', value: 7 },
      { type: 'd', value: 7 },
      { type: 'T', value: 7n },
      undefined,
    ];
    expect(fields.map(textOf)).toEqual(['7', undefined, undefined, undefined, undefined]);
    expect(fields.map(integerOf)).toEqual([undefined, 7, undefined, undefined, undefined]);
  });

  it('identifies a table by its entries, in any order', async () => {
    await fc.assert(
      fc.property(tables, (table) => {
        expect(canonicalTable(new Map([...table].reverse()))).toBe(canonicalTable(table));
        expect(canonicalTable(table) === '').toBe(table.size === 0);
      }),
    );
  });

  it('cannot be made to confuse a string with further entries', () => {
    const two = canonicalTable(tableOf({ a: textField('1'), b: textField('2') }));
    expect(canonicalTable(tableOf({ a: textField('1","b"=S"2') }))).not.toBe(two);
  });
});
