import { addressOf } from '../../amqp/fetch.ts';
import { AmqpError } from '../../codec/errors.ts';
import { arrivalOf, bodySizeOf, bodyStartOf, propertiesStartOf } from '../../codec/message.ts';
import { copy, Region } from '../../shared-memory/region.ts';
import type { MessageReport } from '../reports.ts';

const MAX_MESSAGES = 10_000;
const FULL_BYTES = 32 * 1024 * 1024;

export function checkCount(name: string, value: number, most = Number.MAX_SAFE_INTEGER): void {
  if (Number.isInteger(value) && value >= 0 && value <= most) return;
  throw new AmqpError('PRECONDITION_FAILED', `${name} must be a whole number from 0 to ${most}`);
}

/** In memory of its own, since posting a view would copy all of the buffer that it lies in. */
function copyOut(region: Region, start: number, sizeBytes: number): Uint8Array {
  const own = new Region(Buffer.allocUnsafeSlow(sizeBytes));
  copy(region, start, sizeBytes, own, 0);
  return own.bytes;
}

/** The copies of messages that one answer carries. */
export class Pile<Extra> {
  readonly messages: (MessageReport & Extra)[] = [];
  private sizeBytes = 0;

  constructor(private readonly request: { readonly count: number; readonly maxBodyBytes: number }) {
    checkCount('count', request.count, MAX_MESSAGES);
    if (request.maxBodyBytes !== Infinity) checkCount('truncate', request.maxBodyBytes);
  }

  get isFull(): boolean {
    return this.messages.length >= this.request.count || this.sizeBytes >= FULL_BYTES;
  }

  /** Returns how many bytes it copied. */
  add(region: Region, offset: number, redelivered: boolean, extra: Extra): number {
    const propertiesStart = propertiesStartOf(region, offset);
    const bodyStart = bodyStartOf(region, offset);
    const bodyBytes = bodySizeOf(region, offset);
    const properties = copyOut(region, propertiesStart, bodyStart - propertiesStart);
    const body = copyOut(region, bodyStart, Math.min(bodyBytes, this.request.maxBodyBytes));
    const arrivalMs = arrivalOf(region, offset);
    this.messages.push({ ...addressOf(region, offset), redelivered, properties, body, bodyBytes, arrivalMs, ...extra });
    this.sizeBytes += properties.length + body.length;
    return properties.length + body.length;
  }
}
