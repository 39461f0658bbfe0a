/**
 * A message at rest, the same in the arena and on disk. Numbers are little-endian.
 *
 *    0  u32  size of the whole message
 *    4  u32  where the body starts
 *    8  f64  when the broker took it, in ms since 1970
 *   16  u16  traits: the priority in the low byte, then flags, then the count of automatic deaths
 *   18  u16  size of the address, and flags for blind keys and for a delivery by another broker
 *   20       address (exchange and routing key, as two short strings), properties and body, all as published
 *
 * Blind keys, which no consumer may see, lie between the address and the properties: a u32 size and that many bytes.
 */
import type { Arena } from '../shared-memory/arena.ts';
import { copy, LooseRegion, Region } from '../shared-memory/region.ts';
import {
  type Amendment,
  amendProperties,
  decodeProperties,
  encodeProperties,
  findProperty,
  growthOf,
  type Properties,
  PropertyView,
} from './properties.ts';

export const MESSAGE_HEADER_BYTES = 20;

export const PRIORITY_MASK = 0xff;
export const PERSISTENT = 0x100;
export const EXPIRING = 0x200;

const DEATHS_SHIFT = 10;
export const MAX_AUTOMATIC_DEATHS = 0xffff >> DEATHS_SHIFT;

const HAS_BLIND_KEYS = 0x8000;
const MAY_BE_REPEAT = 0x4000;
const ADDRESS_SIZE_MASK = 0x3fff;
const BLIND_SIZE_BYTES = 4;

const ZERO = '0'.charCodeAt(0);

export const PERSISTENT_MODE = 2;

export const sizeOf = (region: Region, message: number): number => region.view.getInt32(message, true);
export const bodyStartOf = (region: Region, message: number): number =>
  message + region.view.getInt32(message + 4, true);
export const bodySizeOf = (region: Region, message: number): number =>
  message + sizeOf(region, message) - bodyStartOf(region, message);
export const arrivalOf = (region: Region, message: number): number => region.view.getFloat64(message + 8, true);
export const traitsOf = (region: Region, message: number): number => region.view.getUint16(message + 16, true);
export const addressStartOf = (message: number): number => message + MESSAGE_HEADER_BYTES;
export const addressSizeOf = (region: Region, message: number): number =>
  region.view.getUint16(message + 18, true) & ADDRESS_SIZE_MASK;
/** True if it may have been delivered before it crossed a link, so that every delivery here is a redelivery. */
export const mayBeRepeat = (region: Region, message: number): boolean =>
  (region.view.getUint16(message + 18, true) & MAY_BE_REPEAT) !== 0;

/** Only for a copy that no other thread has seen yet. */
export function markAsRepeat({ view }: Region, message: number): void {
  view.setUint16(message + 18, view.getUint16(message + 18, true) | MAY_BE_REPEAT, true);
}

/** The header, an empty address and no properties. */
export const BARE_HEAD_BYTES = MESSAGE_HEADER_BYTES + 4;

/** Begins a message that only brokers read. */
export function writeBareHead(
  { view }: Region,
  message: number,
  sizeBytes: number,
  timeMs: number,
  traits: number,
): void {
  view.setInt32(message, sizeBytes, true);
  view.setInt32(message + 4, BARE_HEAD_BYTES, true);
  view.setFloat64(message + 8, timeMs, true);
  view.setUint16(message + 16, traits, true);
  view.setUint16(message + 18, 2, true);
  view.setInt32(addressStartOf(message), 0);
}

export function propertiesStartOf(region: Region, message: number): number {
  const field = region.view.getUint16(message + 18, true);
  const addressEnd = addressStartOf(message) + (field & ADDRESS_SIZE_MASK);
  return field < HAS_BLIND_KEYS ? addressEnd : addressEnd + BLIND_SIZE_BYTES + region.view.getInt32(addressEnd, true);
}

/** For a message whose traits say that it has one. Its publish was refused unless that is digits, perhaps with a sign. */
export function expirationMsOf(region: Region, message: number): number {
  const { bytes } = region;
  const at = findProperty(bytes, propertiesStartOf(region, message), bodyStartOf(region, message), 'expiration');
  let ms = 0;
  for (let i = at + 1; i <= at + bytes[at]; i++) if (bytes[i] >= ZERO) ms = ms * 10 + bytes[i] - ZERO;
  return ms;
}

export function encodeAddress(exchange: Uint8Array, routingKey: Uint8Array): Buffer {
  return Buffer.concat([Buffer.of(exchange.length), exchange, Buffer.of(routingKey.length), routingKey]);
}

/** A message's parts, wherever they lie. The message path refills one of these instead of making objects. */
export class MessageParts {
  /** Holds the address and the properties. */
  head: Region;
  addressStart = 0;
  addressEnd = 0;
  propertiesStart = 0;
  propertiesEnd = 0;
  body: Region;
  bodyStart = 0;
  bodyEnd = 0;
  /** How often it has been dead-lettered since a client last published or rejected it. */
  automaticDeaths = 0;
  /** The `BCC` header as an encoded table, kept for when the broker routes the message again. */
  blindKeys: Uint8Array | undefined;
  /** Valid after `scan`. */
  readonly properties = new PropertyView();

  private reserved: Region | undefined;

  constructor() {
    this.head = this.body = NOWHERE;
  }

  get keyStart(): number {
    return this.addressStart + 2 + this.head.bytes[this.addressStart];
  }

  get address(): Uint8Array {
    return this.head.slice(this.addressStart, this.addressEnd);
  }

  get exchange(): Buffer {
    return this.head.bytes.subarray(this.addressStart + 1, this.keyStart - 1);
  }

  get routingKey(): Buffer {
    return this.head.bytes.subarray(this.keyStart, this.addressEnd);
  }

  get sizeBytes(): number {
    const headBytes = this.addressEnd - this.addressStart + this.propertiesEnd - this.propertiesStart;
    return MESSAGE_HEADER_BYTES + headBytes + this.blindBytes + this.bodyEnd - this.bodyStart;
  }

  private get blindBytes(): number {
    return this.blindKeys === undefined ? 0 : BLIND_SIZE_BYTES + this.blindKeys.length;
  }

  get traits(): number {
    const { priority, deliveryMode, expirationStart } = this.properties;
    const flags = (deliveryMode === PERSISTENT_MODE ? PERSISTENT : 0) | (expirationStart >= 0 ? EXPIRING : 0);
    return priority | flags | (this.automaticDeaths << DEATHS_SHIFT);
  }

  scan(): void {
    this.properties.scan(this.head.bytes, this.propertiesStart, this.propertiesEnd);
  }

  /** Points the parts at a message at rest. */
  open(region: Region, message: number): this {
    this.head = this.body = region;
    this.addressStart = addressStartOf(message);
    this.addressEnd = this.addressStart + addressSizeOf(region, message);
    this.propertiesStart = propertiesStartOf(region, message);
    this.blindKeys =
      this.addressEnd < this.propertiesStart
        ? region.slice(this.addressEnd + BLIND_SIZE_BYTES, this.propertiesStart)
        : undefined;
    this.propertiesEnd = this.bodyStart = bodyStartOf(region, message);
    this.bodyEnd = message + sizeOf(region, message);
    this.automaticDeaths = traitsOf(region, message) >> DEATHS_SHIFT;
    this.scan();
    return this;
  }

  /** Lets go of the memory that the parts lie in. */
  close(): void {
    this.reserved = this.blindKeys = undefined;
    this.head = this.body = NOWHERE;
  }

  decodeProperties(): Properties {
    return decodeProperties(this.head.bytes, this.propertiesStart, this.propertiesEnd);
  }

  /** Gives the message other properties and, if wanted, another address. The body stays where it is. */
  rewrite(properties: Properties, address: Uint8Array = this.address): void {
    this.setHead(address, encodeProperties(properties));
    this.scan();
  }

  /**
   * As `rewrite`, but far quicker, for parts that have just been opened. The address is another region's whole content.
   * The result holds until any parts on this thread are next amended.
   */
  amend(amendment: Amendment, address?: Region): void {
    const { head, propertiesStart, propertiesEnd } = this;
    const addressBytes = address?.bytes.length ?? this.addressEnd - this.addressStart;
    const mostBytes = addressBytes + propertiesEnd - propertiesStart + growthOf(amendment);
    const amended = mostBytes <= AMENDED.bytes.length ? AMENDED : Region.ofSize(mostBytes);
    copy(address ?? head, address === undefined ? this.addressStart : 0, addressBytes, amended, 0);
    this.propertiesEnd = amendProperties(head, propertiesStart, propertiesEnd, amendment, amended, addressBytes);
    this.head = amended;
    this.addressStart = 0;
    this.addressEnd = this.propertiesStart = addressBytes;
    this.scan();
  }

  /** Copies an address and encoded properties into memory of the message's own. */
  setHead(address: Uint8Array, properties: Uint8Array): void {
    this.head = new Region(Buffer.concat([address, properties]));
    this.addressStart = 0;
    this.addressEnd = this.propertiesStart = address.length;
    this.propertiesEnd = this.head.bytes.length;
  }

  /** Lays the message to rest and returns its offset in `arena.allocated`. */
  store(arena: Arena, nowMs: number): number {
    if (this.body === this.reserved) {
      this.writeHead(this.body, 0, nowMs);
      arena.allocated = new LooseRegion(this.body.view.buffer as SharedArrayBuffer);
      return 0;
    }
    const offset = arena.allocate(this.sizeBytes);
    this.writeTo(arena.allocated, offset, nowMs);
    return offset;
  }

  /** Makes room for a body where the message will come to rest, so that a very large one is not copied twice. */
  reserveBody(bodyBytes: number): void {
    this.bodyStart = this.bodyEnd = 0;
    this.bodyStart = this.bodyEnd = this.sizeBytes;
    this.body = this.reserved = new Region(Buffer.from(new SharedArrayBuffer(this.bodyStart + bodyBytes)));
  }

  writeTo(region: Region, offset: number, nowMs: number): void {
    const bodyStart = offset + this.writeHead(region, offset, nowMs);
    copy(this.body, this.bodyStart, this.bodyEnd - this.bodyStart, region, bodyStart);
  }

  /** Returns the size of all that precedes the body. */
  private writeHead(region: Region, offset: number, nowMs: number): number {
    const addressBytes = this.addressEnd - this.addressStart;
    const propertiesBytes = this.propertiesEnd - this.propertiesStart;
    const bodyBytes = this.bodyEnd - this.bodyStart;
    const headBytes = MESSAGE_HEADER_BYTES + addressBytes + this.blindBytes + propertiesBytes;
    const { view } = region;
    view.setInt32(offset, headBytes + bodyBytes, true);
    view.setInt32(offset + 4, headBytes, true);
    view.setFloat64(offset + 8, nowMs, true);
    view.setUint16(offset + 16, this.traits, true);
    view.setUint16(offset + 18, this.blindKeys === undefined ? addressBytes : addressBytes | HAS_BLIND_KEYS, true);
    copy(this.head, this.addressStart, addressBytes, region, addressStartOf(offset));
    copy(this.head, this.propertiesStart, propertiesBytes, region, offset + headBytes - propertiesBytes);
    if (this.blindKeys !== undefined) {
      const sizeAt = addressStartOf(offset) + addressBytes;
      view.setInt32(sizeAt, this.blindKeys.length, true);
      region.bytes.set(this.blindKeys, sizeAt + BLIND_SIZE_BYTES);
    }
    return headBytes;
  }
}

const NOWHERE = Region.ofSize(0);
const AMENDED = Region.ofSize(16 * 1024);
