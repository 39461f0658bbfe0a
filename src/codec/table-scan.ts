// Reads field tables where they lie. A table here is its entries, without the length prefix:
// each is a short string name, a type letter and a value.
import { isUtf8 } from 'node:buffer';
import { AmqpError } from './errors.ts';
import type { FieldTable, FieldValue } from './field-table.ts';

/** Levels of tables and arrays, counting the outermost table. It bounds every recursion over one. */
export const MAX_TABLE_DEPTH = 64;

/** From a type letter to the contents of a string, array or table: the letter and a 32-bit length. */
export const SIZED_FIELD_PREFIX_BYTES = 5;

/** Bytes of each fixed-width value, after its type letter. */
export const FIXED_FIELD_BYTES = {
  V: 0,
  t: 1,
  b: 1,
  B: 1,
  s: 2,
  u: 2,
  I: 4,
  i: 4,
  f: 4,
  D: 5,
  d: 8,
  l: 8,
  L: 8,
  T: 8,
} as const;

const SIZED = -1;
const UNKNOWN = -2;
const ARRAY_LETTER = 0x41;
const TABLE_LETTER = 0x46;

const widthByLetter = new Int8Array(256).fill(UNKNOWN);
for (const letter of 'SxAF') widthByLetter[letter.charCodeAt(0)] = SIZED;
for (const [letter, width] of Object.entries(FIXED_FIELD_BYTES)) {
  widthByLetter[letter.charCodeAt(0)] = width;
}

function malformed(reason: string): AmqpError {
  return new AmqpError('FRAME_ERROR', `malformed field table: ${reason}`);
}

/** Where the value whose type letter is at `typeOffset` stops. Nested values are not checked. */
export function fieldEnd(bytes: Buffer, typeOffset: number, end: number): number {
  if (typeOffset >= end) throw malformed('a name has no value');
  const width = widthByLetter[bytes[typeOffset]];
  if (width === UNKNOWN) throw malformed(`unknown field type ${bytes[typeOffset]}`);
  let next = typeOffset + 1 + width;
  if (width === SIZED) {
    next = typeOffset + SIZED_FIELD_PREFIX_BYTES;
    if (next <= end) next += readLength(bytes, typeOffset + 1);
  }
  if (next > end) throw malformed('a value runs past the end');
  return next;
}

/** An unsigned 32-bit length, without the range checks of `readUInt32BE`. */
export function readLength(bytes: Buffer, at: number): number {
  return ((bytes[at] << 24) | (bytes[at + 1] << 16) | (bytes[at + 2] << 8) | bytes[at + 3]) >>> 0;
}

/** Where the name of the entry at `entryOffset` stops, which is the offset of its type letter. */
export function nameEnd(bytes: Buffer, entryOffset: number): number {
  return entryOffset + 1 + bytes[entryOffset];
}

export function isNamed(bytes: Buffer, entryOffset: number, name: Uint8Array): boolean {
  if (bytes[entryOffset] !== name.length) return false;
  let same = 0;
  while (same < name.length && bytes[entryOffset + 1 + same] === name[same]) same++;
  return same === name.length;
}

/** The offset of the type letter of the first entry called `name`, or -1. */
export function findField(bytes: Buffer, start: number, end: number, name: Uint8Array): number {
  for (let at = start; at < end;) {
    const typeOffset = nameEnd(bytes, at);
    const next = fieldEnd(bytes, typeOffset, end);
    if (isNamed(bytes, at, name)) return typeOffset;
    at = next;
  }
  return -1;
}

/** Throws unless the whole table, nested values included, would decode. Returns the length of its shortest name. */
export function checkTable(bytes: Buffer, start: number, end: number): number {
  return checkValues(bytes, start, end, true, 1);
}

function checkDepth(depth: number): void {
  if (depth > MAX_TABLE_DEPTH) throw malformed(`nested more than ${MAX_TABLE_DEPTH} deep`);
}

function checkValues(bytes: Buffer, start: number, end: number, named: boolean, depth: number): number {
  checkDepth(depth);
  let shortest = 0xff;
  for (let at = start; at < end;) {
    shortest = Math.min(shortest, bytes[at]);
    const typeOffset = named ? nameEnd(bytes, at) : at;
    at = fieldEnd(bytes, typeOffset, end);
    const letter = bytes[typeOffset];
    if (letter === TABLE_LETTER || letter === ARRAY_LETTER) {
      const contents = typeOffset + SIZED_FIELD_PREFIX_BYTES;
      checkValues(bytes, contents, at, letter === TABLE_LETTER, depth + 1);
    }
  }
  return shortest;
}

/**
 * Names are not always UTF-8, and must survive a trip through a string. In one that is not, each
 * byte above 0x7f becomes a lone low surrogate, which `nameBytes` turns back into that byte.
 */
export function decodeName(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString('utf8', start, end);
  if (!text.includes('\ufffd')) return text;
  const raw = bytes.subarray(start, end);
  if (isUtf8(raw)) return text;
  return String.fromCharCode(...Array.from(raw, (byte) => (byte < 0x80 ? byte : 0xdc00 | byte)));
}

const ESCAPED_NAME = /^[\p{ASCII}\udc80-\udcff]*$/u;

/** The inverse of `decodeName`. */
export function nameBytes(name: string): Buffer {
  // Latin-1 keeps the low byte of each code unit.
  return Buffer.from(name, ESCAPED_NAME.test(name) ? 'latin1' : 'utf8');
}

/** The value whose type letter is at `typeOffset`. It shares no memory with `bytes`. */
export function decodeField(bytes: Buffer, typeOffset: number, end: number): FieldValue {
  return decodeValue(bytes, typeOffset, fieldEnd(bytes, typeOffset, end), 1);
}

/** The first of two entries with one name wins, as in `findField`. */
export function decodeEntries(bytes: Buffer, start: number, end: number, depth = 1): FieldTable {
  checkDepth(depth);
  const table: FieldTable = new Map();
  for (let at = start; at < end;) {
    const typeOffset = nameEnd(bytes, at);
    const next = fieldEnd(bytes, typeOffset, end);
    const name = decodeName(bytes, at + 1, typeOffset);
    const value = decodeValue(bytes, typeOffset, next, depth);
    if (!table.has(name)) table.set(name, value);
    at = next;
  }
  return table;
}

function decodeItems(bytes: Buffer, start: number, end: number, depth: number): FieldValue[] {
  checkDepth(depth);
  const items: FieldValue[] = [];
  for (let at = start; at < end;) {
    const next = fieldEnd(bytes, at, end);
    items.push(decodeValue(bytes, at, next, depth));
    at = next;
  }
  return items;
}

/** A copy outside Node's buffer pool, where a long-lived value would pin a whole slab. */
export function copyBytes(bytes: Buffer, start: number, end: number): Buffer {
  const copy = Buffer.alloc(end - start);
  bytes.copy(copy, 0, start, end);
  return copy;
}

/** `end` comes from `fieldEnd`, which has vouched for the letter and the length. */
function decodeValue(bytes: Buffer, typeOffset: number, end: number, depth: number): FieldValue {
  const type = String.fromCharCode(bytes[typeOffset]) as FieldValue['type'];
  const at = typeOffset + 1;
  const contents = typeOffset + SIZED_FIELD_PREFIX_BYTES;
  switch (type) {
    case 't':
      return { type, value: bytes[at] !== 0 };
    case 'b':
    case 's':
    case 'I':
      return { type, value: bytes.readIntBE(at, end - at) };
    case 'B':
    case 'u':
    case 'i':
      return { type, value: bytes.readUIntBE(at, end - at) };
    case 'f':
      return { type, value: bytes.readFloatBE(at) };
    case 'd':
      return { type, value: bytes.readDoubleBE(at) };
    case 'l':
    case 'L':
      return { type, value: bytes.readBigInt64BE(at) };
    case 'T':
      return { type, value: bytes.readBigUInt64BE(at) };
    case 'D':
      return { type, value: { scale: bytes[at], digits: bytes.readUInt32BE(at + 1) } };
    case 'S':
    case 'x':
      return { type, value: copyBytes(bytes, contents, end) };
    case 'A':
      return { type, value: decodeItems(bytes, contents, end, depth + 1) };
    case 'F':
      return { type, value: decodeEntries(bytes, contents, end, depth + 1) };
    case 'V':
      return { type, value: null };
  }
}
