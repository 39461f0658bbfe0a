/** Field tables as JSON, the way RabbitMQ's HTTP API and definitions files write them. */
import { isUtf8 } from 'node:buffer';
import { AmqpError } from './errors.ts';
import { integerJson } from './exact-json.ts';
import {
  arrayField,
  booleanField,
  decodeTable,
  type FieldTable,
  type FieldValue,
  integerField,
  MAX_TABLE_DEPTH,
  tableField,
  textField,
} from './field-table.ts';

const MAX_NAME_BYTES = 255;

const invalid = (detail: string): AmqpError => new AmqpError('PRECONDITION_FAILED', detail);

function fieldFromJson(value: unknown, depth: number): FieldValue {
  if (typeof value === 'string') return textField(value);
  if (typeof value === 'boolean') return booleanField(value);
  if (typeof value === 'number')
    return Number.isInteger(value) && Math.abs(value) < 2 ** 63 ? integerField(value) : { type: 'd', value };
  if (JSON.isRawJSON(value)) {
    const rounded = Number(value.rawJSON);
    const integer = Math.abs(rounded) <= 2 ** 63 ? BigInt(value.rawJSON) : undefined;
    return integer !== undefined && BigInt.asIntN(64, integer) === integer
      ? integerField(integer)
      : { type: 'd', value: rounded };
  }
  if (value === null) return { type: 'V', value: null };
  if (depth >= MAX_TABLE_DEPTH) throw invalid(`a table is nested more than ${MAX_TABLE_DEPTH} deep`);
  if (Array.isArray(value)) return arrayField(value.map((item) => fieldFromJson(item, depth + 1)));
  return tableField(tableFromJson(value as object, depth + 1));
}

/** Throws a PRECONDITION_FAILED for what a table cannot hold. */
export function tableFromJson(object: object, depth = 1): FieldTable {
  const table: FieldTable = new Map();
  for (const [name, value] of Object.entries(object)) {
    if (Buffer.byteLength(name) > MAX_NAME_BYTES) throw invalid(`a name in a table is over ${MAX_NAME_BYTES} bytes`);
    table.set(name.toWellFormed(), fieldFromJson(value, depth));
  }
  return table;
}

export function bytesToJson(value: Uint8Array): string {
  const bytes = Buffer.from(value.buffer, value.byteOffset, value.length);
  return isUtf8(bytes) ? bytes.toString() : `Not UTF-8, base64 is: ${bytes.toString('base64')}`;
}

function fieldToJson(field: FieldValue): unknown {
  switch (field.type) {
    case 'S':
    case 'x':
      return bytesToJson(field.value);
    case 'A':
      return field.value.map(fieldToJson);
    case 'F':
      return tableToJson(field.value);
    case 'D':
      return field.value.digits / 10 ** field.value.scale;
    default:
      return typeof field.value === 'bigint' ? integerJson(field.value) : field.value;
  }
}

export const tableToJson = (table: FieldTable): Record<string, unknown> =>
  Object.fromEntries(Array.from(table, ([name, field]) => [name.toWellFormed(), fieldToJson(field)]));

export const encodedTableToJson = (bytes: Uint8Array): Record<string, unknown> =>
  bytes.length === 0 ? {} : tableToJson(decodeTable(bytes));
