import { encodeTable, type FieldTable, textOf } from '../../codec/field-table.ts';
import { encodeAddress, type MessageParts } from '../../codec/message.ts';
import type { Amendment } from '../../codec/properties.ts';
import { findField } from '../../codec/table-scan.ts';
import { openKeysOf } from '../../routing/routing-headers.ts';
import { Region } from '../../shared-memory/region.ts';
import { DEATH_HEADERS, type Death, type DeathReason, recordDeath } from './death-history.ts';

/** What a message's death writes depends on these headers, if it has them. */
const TELLING_HEADERS = [...DEATH_HEADERS, 'CC'].map((name) => Buffer.from(name));

/** What a first death adds. It holds for every message with that address and expiration, for the rest of the second. */
interface Form {
  readonly reason: DeathReason;
  readonly second: number;
  readonly ownAddress: Buffer;
  readonly expiration: Buffer | undefined;
  readonly amendment: Amendment;
  readonly address: Region;
}

function hasHistory({ head, properties: { headersStart, headersEnd } }: MessageParts): boolean {
  return (
    headersStart >= 0 && TELLING_HEADERS.some((name) => findField(head.bytes, headersStart, headersEnd, name) >= 0)
  );
}

function expirationOf({ head, properties: { expirationStart, expirationEnd } }: MessageParts): Buffer | undefined {
  return expirationStart < 0 ? undefined : Buffer.from(head.slice(expirationStart, expirationEnd));
}

function fits(
  { ownAddress, expiration }: Form,
  { head: { bytes }, addressStart, addressEnd, properties }: MessageParts,
): boolean {
  if (ownAddress.compare(bytes, addressStart, addressEnd) !== 0) return false;
  const { expirationStart, expirationEnd } = properties;
  return expirationStart < 0
    ? expiration === undefined
    : expiration?.compare(bytes, expirationStart, expirationEnd) === 0;
}

/** Turns one queue's messages into dead letters: it records the death in each, and gives it its new address. */
export class Obituaries {
  private readonly exchange: Buffer;
  private readonly routingKey: Buffer | undefined;
  private form: Form | undefined;

  constructor(
    private readonly queue: string,
    exchange: string,
    routingKey: string | undefined,
  ) {
    this.exchange = Buffer.from(exchange);
    this.routingKey = routingKey === undefined ? undefined : Buffer.from(routingKey);
  }

  /** The message has just been opened. Returns the queues that it has died in, the latest first. */
  write(message: MessageParts, reason: DeathReason, timeMs: number): (string | undefined)[] {
    if (this.routingKey !== undefined) message.blindKeys = undefined;
    if (hasHistory(message)) return this.rewrite(message, reason, timeMs);
    const second = Math.floor(timeMs / 1000);
    if (this.form?.reason !== reason || this.form.second !== second || !fits(this.form, message)) {
      const headers: FieldTable = new Map();
      recordDeath(headers, this.deathOf(message, reason, timeMs));
      this.form = {
        reason,
        second,
        ownAddress: Buffer.from(message.address),
        expiration: expirationOf(message),
        amendment: { added: new Region(encodeTable(headers)), dropsExpiration: true },
        address: new Region(this.addressOf(message)),
      };
    }
    message.amend(this.form.amendment, this.form.address);
    return [this.queue];
  }

  private rewrite(message: MessageParts, reason: DeathReason, timeMs: number): (string | undefined)[] {
    const { expiration: _, headers = new Map(), ...properties } = message.decodeProperties();
    const history = recordDeath(headers, this.deathOf(message, reason, timeMs));
    if (this.routingKey !== undefined) headers.delete('CC');
    message.rewrite({ ...properties, headers }, this.addressOf(message));
    return history.map((entry) => textOf(entry.get('queue')));
  }

  private deathOf(message: MessageParts, reason: DeathReason, timeMs: number): Death {
    const { exchange, routingKey } = message;
    const routingKeys = [routingKey, ...openKeysOf(message)];
    return { queue: this.queue, reason, timeMs, exchange, routingKeys, expiration: expirationOf(message) };
  }

  private addressOf(message: MessageParts): Buffer {
    return encodeAddress(this.exchange, this.routingKey ?? message.routingKey);
  }
}
