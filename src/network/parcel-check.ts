/** Checks a parcel from a neighbour. It is by hand, since a manifest can have a section for every message. */
import {
  addressSizeOf,
  addressStartOf,
  arrivalOf,
  bodyStartOf,
  MESSAGE_HEADER_BYTES,
  MessageParts,
  propertiesStartOf,
  sizeOf,
} from '../codec/message.ts';
import {
  type Address,
  bootOf,
  firstMessageOf,
  MANIFEST_AT,
  type Manifest,
  manifestOf,
  messageCountOf,
  type Section,
  type Terms,
} from '../codec/parcel.ts';
import { checkTable } from '../codec/table-scan.ts';
import type { Region } from '../shared-memory/region.ts';

const parts = new MessageParts();

export const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;
const isText = (value: unknown): boolean => typeof value === 'string';

function demand(holds: boolean, what: string): void {
  if (!holds) throw new Error(what);
}

const isAddress = ([broker, vhost, isStored, queues]: Address): boolean =>
  isText(broker) && isText(vhost) && typeof isStored === 'boolean' && queues.every(isText);

const areTerms = ({ from, session, loan }: Terms, count: number): boolean =>
  isText(from) &&
  isCount(session) &&
  (loan === undefined || (isCount(loan[0]) && isCount(loan[1]) && loan[2].length === count && loan[2].every(isCount)));

const isSection = ([count, places, terms]: Section, addressCount: number): boolean =>
  isCount(count) &&
  places.every((place) => isCount(place) && place < addressCount) &&
  (terms === undefined || areTerms(terms, count));

/** Returns where the message ends. */
function checkMessage(region: Region, message: number, limit: number): number {
  const { bytes } = region;
  const end = message + sizeOf(region, message);
  const address = addressStartOf(message);
  const addressEnd = address + addressSizeOf(region, message);
  const keySizeAt = address + 1 + bytes[address];
  const properties = propertiesStartOf(region, message);
  const body = bodyStartOf(region, message);
  demand(keySizeAt + 1 + bytes[keySizeAt] === addressEnd, 'a message has no address');
  demand(addressEnd <= properties && properties < body && body <= end && end <= limit, 'a message is out of bounds');
  demand(Number.isFinite(arrivalOf(region, message)), 'a message has no time');
  const { headersStart, headersEnd } = parts.open(region, message).properties;
  if (headersStart >= 0) checkTable(bytes, headersStart, headersEnd);
  if (parts.blindKeys !== undefined) checkTable(bytes, properties - parts.blindKeys.length, properties);
  return end;
}

/** Returns its manifest. Throws a RangeError unless the parcel, and each of its messages, can be read. */
export function checkParcel(region: Region, parcel: number, sizeBytes: number): Manifest {
  const end = parcel + sizeBytes;
  try {
    demand(sizeBytes >= MANIFEST_AT && sizeOf(region, parcel) === sizeBytes, 'it is not as long as its frame');
    let at = firstMessageOf(region, parcel);
    demand(at <= end && isCount(bootOf(region, parcel)), 'its head is wrong');
    const manifest = manifestOf(region, parcel);
    const [addresses, sections] = manifest;
    demand(
      addresses.every(isAddress) && sections.every((section) => isSection(section, addresses.length)),
      'its manifest is wrong',
    );
    let count = 0;
    for (; at + MESSAGE_HEADER_BYTES <= end; count++) at = checkMessage(region, at, end);
    const listedCount = sections.reduce((sum, section) => sum + section[0], 0);
    demand(at === end && count === listedCount && count === messageCountOf(region, parcel), 'its counts are wrong');
    return manifest;
  } catch (cause) {
    throw new RangeError(`a parcel cannot be read: ${(cause as Error).message}`, { cause });
  } finally {
    parts.close();
  }
}
