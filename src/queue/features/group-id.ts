import { createHash } from 'node:crypto';
import { integerOf } from '../../codec/field-table.ts';
import { MessageParts } from '../../codec/message.ts';
import { decodeField, fieldEnd, findField, SIZED_FIELD_PREFIX_BYTES } from '../../codec/table-scan.ts';
import type { Region } from '../../shared-memory/region.ts';

const GROUP_HEADER = Buffer.from('x-group-id');
/** A longer id is known by its digest, so that a publisher cannot choose what a group costs. */
const MAX_ID_BYTES = 64;
const BYTES_TYPES = [...Buffer.from('Sx')];
const parts = new MessageParts();

/** Undefined unless the header is a string, bytes or an integer. An integer is the same group as its digits. */
export function groupIdOf(region: Region, offset: number): string | undefined {
  const { bytes } = region;
  const { headersStart, headersEnd } = parts.open(region, offset).properties;
  parts.close();
  const at = headersStart < 0 ? -1 : findField(bytes, headersStart, headersEnd, GROUP_HEADER);
  if (at < 0) return undefined;
  if (!BYTES_TYPES.includes(bytes[at])) {
    const field = decodeField(bytes, at, headersEnd);
    return integerOf(field) === undefined ? undefined : String(field.value);
  }
  const [start, end] = [at + SIZED_FIELD_PREFIX_BYTES, fieldEnd(bytes, at, headersEnd)];
  if (end - start > MAX_ID_BYTES) return createHash('sha256').update(region.slice(start, end)).digest('binary');
  return bytes.toString('latin1', start, end);
}
