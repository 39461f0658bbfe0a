// The basic class's content properties: 16 flag bits, then the value of each flagged property.
import { copy, type Region } from '../shared-memory/region.ts';
import { AmqpError } from './errors.ts';
import { decodeTable, encodeTable, type FieldTable } from './field-table.ts';
import { copyBytes, fieldEnd, isNamed, nameEnd, readLength } from './table-scan.ts';

/** Short strings stay bytes, because nothing obliges a publisher to put UTF-8 in them. */
export interface Properties {
  contentType?: Uint8Array;
  contentEncoding?: Uint8Array;
  headers?: FieldTable;
  deliveryMode?: number;
  priority?: number;
  correlationId?: Uint8Array;
  replyTo?: Uint8Array;
  expiration?: Uint8Array;
  messageId?: Uint8Array;
  timestamp?: bigint;
  type?: Uint8Array;
  userId?: Uint8Array;
  appId?: Uint8Array;
  clusterId?: Uint8Array;
}

/** In wire order, from the highest flag down. */
const KEYS = [
  'contentType',
  'contentEncoding',
  'headers',
  'deliveryMode',
  'priority',
  'correlationId',
  'replyTo',
  'expiration',
  'messageId',
  'timestamp',
  'type',
  'userId',
  'appId',
  'clusterId',
] as const;

const FLAGS = Object.fromEntries(KEYS.map((key, index) => [key, 0x8000 >>> index]));
const flagOf = (key: keyof Properties): number => FLAGS[key];

const HEADERS = flagOf('headers');
const DELIVERY_MODE = flagOf('deliveryMode');
const PRIORITY = flagOf('priority');
const REPLY_TO = flagOf('replyTo');
const EXPIRATION = flagOf('expiration');
const TIMESTAMP = flagOf('timestamp');
const USER_ID = flagOf('userId');
/** A fifteenth property and a second word of flags, neither of which the basic class has. */
const UNDEFINED_FLAGS = 0b11;

const FLAGS_BYTES = 2;
const TABLE_LENGTH_BYTES = 4;
const TIMESTAMP_BYTES = 8;

function malformed(reason: string): AmqpError {
  return new AmqpError('FRAME_ERROR', `malformed content properties: ${reason}`);
}

function readFlags(bytes: Buffer, start: number, end: number): number {
  if (end - start < FLAGS_BYTES) throw malformed('no property flags');
  const flags = (bytes[start] << 8) | bytes[start + 1];
  if (flags & UNDEFINED_FLAGS) throw malformed('unknown property flags');
  return flags;
}

function highestFlag(flags: number): number {
  return 1 << (31 - Math.clz32(flags));
}

function propertyEnd(flag: number, bytes: Buffer, at: number, end: number): number {
  let next: number;
  if (flag & (DELIVERY_MODE | PRIORITY)) next = at + 1;
  else if (flag === TIMESTAMP) next = at + TIMESTAMP_BYTES;
  else if (flag === HEADERS) next = at + TABLE_LENGTH_BYTES + readLength(bytes, at);
  else next = at + 1 + (at < end ? bytes[at] : 0);
  if (next > end) throw malformed('a property runs past the end');
  return next;
}

function checkConsumed(at: number, end: number): void {
  if (at !== end) throw malformed(`${end - at} bytes follow the last property`);
}

/**
 * Locates the properties that the broker acts on, without allocating. Offsets are into the scanned
 * buffer and leave out length prefixes; an absent property starts and ends at -1.
 */
export class PropertyView {
  deliveryMode = 0;
  priority = 0;
  headersStart = -1;
  headersEnd = -1;
  expirationStart = -1;
  expirationEnd = -1;
  userIdStart = -1;
  userIdEnd = -1;
  replyToStart = -1;
  replyToEnd = -1;

  /** `start` is at the flags. The entries inside the headers are left for `checkTable`. */
  scan(bytes: Buffer, start: number, end: number): void {
    this.deliveryMode = this.priority = 0;
    this.headersStart = this.expirationStart = this.userIdStart = this.replyToStart = -1;
    this.headersEnd = this.expirationEnd = this.userIdEnd = this.replyToEnd = -1;

    let flags = readFlags(bytes, start, end);
    let at = start + FLAGS_BYTES;
    while (flags !== 0) {
      const flag = highestFlag(flags);
      const next = propertyEnd(flag, bytes, at, end);
      if (flag === DELIVERY_MODE) {
        this.deliveryMode = bytes[at];
      } else if (flag === HEADERS) {
        this.headersStart = at + TABLE_LENGTH_BYTES;
        this.headersEnd = next;
      } else if (flag === PRIORITY) {
        this.priority = bytes[at];
      } else if (flag === REPLY_TO) {
        this.replyToStart = at + 1;
        this.replyToEnd = next;
      } else if (flag === EXPIRATION) {
        this.expirationStart = at + 1;
        this.expirationEnd = next;
      } else if (flag === USER_ID) {
        this.userIdStart = at + 1;
        this.userIdEnd = next;
      }
      flags ^= flag;
      at = next;
    }
    checkConsumed(at, end);
  }
}

/** Where a property's encoding starts, length prefix included, or -1. The properties have passed `scan`. */
export function findProperty(bytes: Buffer, start: number, end: number, key: keyof Properties): number {
  const wanted = flagOf(key);
  let flags = readFlags(bytes, start, end);
  if (!(flags & wanted)) return -1;
  let at = start + FLAGS_BYTES;
  for (let flag = highestFlag(flags); flag !== wanted; flag = highestFlag(flags)) {
    at = propertyEnd(flag, bytes, at, end);
    flags ^= flag;
  }
  return at;
}

/** Where the property that `findProperty` found at `at` ends. */
export function endOfProperty(bytes: Buffer, at: number, end: number, key: keyof Properties): number {
  return propertyEnd(flagOf(key), bytes, at, end);
}

/** `start` is at the flags. The result shares no memory with `bytes`. */
export function decodeProperties(bytes: Buffer, start: number, end: number): Properties {
  const flags = readFlags(bytes, start, end);
  const properties: Properties = {};
  let at = start + FLAGS_BYTES;
  for (const key of KEYS) {
    const flag = flagOf(key);
    if (!(flags & flag)) continue;
    const next = propertyEnd(flag, bytes, at, end);
    if (key === 'headers') properties[key] = decodeTable(bytes, at + TABLE_LENGTH_BYTES, next);
    else if (key === 'timestamp') properties[key] = bytes.readBigUInt64BE(at);
    else if (key === 'deliveryMode' || key === 'priority') properties[key] = bytes[at];
    else properties[key] = copyBytes(bytes, at + 1, next);
    at = next;
  }
  checkConsumed(at, end);
  return properties;
}

function unsigned(value: number, sizeBytes: number): Buffer {
  const bytes = Buffer.allocUnsafe(sizeBytes);
  bytes.writeUIntBE(value, 0, sizeBytes);
  return bytes;
}

/** The flags and the values. */
export function encodeProperties(properties: Properties): Buffer {
  const parts: Uint8Array[] = [];
  let flags = 0;
  for (const key of KEYS) {
    const value = properties[key];
    if (value === undefined) continue;
    flags |= flagOf(key);
    if (typeof value === 'number') {
      parts.push(unsigned(value, 1));
    } else if (typeof value === 'bigint') {
      const timestamp = Buffer.allocUnsafe(TIMESTAMP_BYTES);
      timestamp.writeBigUInt64BE(value);
      parts.push(timestamp);
    } else if (value instanceof Map) {
      const entries = encodeTable(value);
      parts.push(unsigned(entries.length, TABLE_LENGTH_BYTES), entries);
    } else {
      parts.push(unsigned(value.length, 1), value);
    }
  }
  return Buffer.concat([unsigned(flags, FLAGS_BYTES), ...parts]);
}

/** A change to a message's properties that needs none of them decoded. */
export interface Amendment {
  /** Encoded entries, which follow the headers that stay. */
  readonly added: Region;
  /** The name of a header that does not stay. */
  readonly replaced?: Uint8Array;
  readonly dropsExpiration?: boolean;
}

/** How much longer than its source `amendProperties` can write. */
export const growthOf = ({ added }: Amendment): number => TABLE_LENGTH_BYTES + added.bytes.length;

/** Copies properties that have passed `scan` and `checkTable`, with the amendment. Returns where they end. */
export function amendProperties(
  from: Region,
  start: number,
  end: number,
  amendment: Amendment,
  to: Region,
  toStart: number,
): number {
  const { bytes } = from;
  const own = readFlags(bytes, start, end);
  const dropped = amendment.dropsExpiration ? EXPIRATION : 0;
  to.view.setUint16(toStart, (own | HEADERS) & ~dropped);
  let at = start + FLAGS_BYTES;
  let written = toStart + FLAGS_BYTES;
  for (let flags = own | HEADERS; flags !== 0; flags ^= highestFlag(flags)) {
    const flag = highestFlag(flags);
    const next = own & flag ? propertyEnd(flag, bytes, at, end) : at;
    if (flag === HEADERS) written = amendHeaders(from, at + TABLE_LENGTH_BYTES, next, amendment, to, written);
    else if (flag !== dropped) {
      copy(from, at, next - at, to, written);
      written += next - at;
    }
    at = next;
  }
  return written;
}

function amendHeaders(
  from: Region,
  start: number,
  end: number,
  { added, replaced }: Amendment,
  to: Region,
  toStart: number,
): number {
  const { bytes } = from;
  let written = toStart + TABLE_LENGTH_BYTES;
  for (let at = start; at < end;) {
    const typeAt = nameEnd(bytes, at);
    const next = replaced === undefined ? end : fieldEnd(bytes, typeAt, end);
    if (replaced === undefined || !isNamed(bytes, at, replaced)) {
      copy(from, at, next - at, to, written);
      written += next - at;
    }
    at = next;
  }
  copy(added, 0, added.bytes.length, to, written);
  written += added.bytes.length;
  to.view.setUint32(toStart, written - toStart - TABLE_LENGTH_BYTES);
  return written;
}
