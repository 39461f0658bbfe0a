/**
 * A parcel is a batch of messages on its way to other brokers. It is itself a message at rest, so a queue stores it and
 * a link sends it as it lies. Its time is the boot of the broker that queued it, and its body is:
 *
 *   u32  count of the messages
 *   u32  size of the manifest
 *        the manifest, packed: the addresses, and the sections that say which messages go to which
 *        the messages at rest, back to back
 */
import { pack, unpack } from 'msgpackr';
import type { Arena } from '../shared-memory/arena.ts';
import { copy, type Region } from '../shared-memory/region.ts';
import { arrivalOf, BARE_HEAD_BYTES, sizeOf, traitsOf, writeBareHead } from './message.ts';

const COUNT_AT = BARE_HEAD_BYTES;
const MANIFEST_SIZE_AT = COUNT_AT + 4;
export const MANIFEST_AT = MANIFEST_SIZE_AT + 4;

/** Some queues on one broker. `isStored` is true if any of them outlives it. */
export type Address = readonly [broker: string, vhost: string, isStored: boolean, queues: readonly string[]];

/** The lives of both queues, and each message's number in the lender's. */
export type Loan = readonly [lenderLife: number, borrowerLife: number, seqs: readonly number[]];

/** Says that a section's messages come out of a queue, against an offer of room. */
export interface Terms {
  readonly from: string;
  readonly session: number;
  readonly loan?: Loan;
}

/** The next `count` messages go to each of these addresses, given by their places in the manifest. */
export type Section = readonly [count: number, addresses: readonly number[], terms: Terms | undefined];

export type Manifest = readonly [addresses: readonly Address[], sections: readonly Section[]];

export const bootOf = arrivalOf;

/** Its sender's run, and its number there. */
export interface ParcelId {
  readonly boot: number;
  readonly seq: number;
}

/**
 * Above 0 if the parcel comes after the last one taken of its stream. One from beyond the sender's present run was of a
 * broker that had this name before, on a clock that was ahead.
 */
export function orderAfter(last: ParcelId | undefined, { boot, seq }: ParcelId, senderBoot: number): number {
  return last === undefined || last.boot > senderBoot ? 1 : boot - last.boot || seq - last.seq;
}

/** The value may hold views of what it was read from, so that must not be memory that is used again. */
export const unpackCopy = (bytes: Uint8Array): unknown => unpack(Buffer.from(bytes));

/** Makes a parcel in `arena.allocated`. The caller copies the messages to its last `messageBytes`. */
export function beginParcel(
  arena: Arena,
  manifest: Manifest,
  messageBytes: number,
  boot: number,
  traits: number,
): number {
  const packed = pack(manifest);
  const sizeBytes = MANIFEST_AT + packed.length + messageBytes;
  const parcel = arena.allocate(sizeBytes);
  const region = arena.allocated;
  writeBareHead(region, parcel, sizeBytes, boot, traits);
  region.view.setUint32(
    parcel + COUNT_AT,
    manifest[1].reduce((sum, [count]) => sum + count, 0),
    true,
  );
  region.view.setUint32(parcel + MANIFEST_SIZE_AT, packed.length, true);
  packed.copy(region.bytes, parcel + MANIFEST_AT);
  return parcel;
}

/** Copies a parcel to `arena.allocated`, as one of this run. */
export function copyParcel(arena: Arena, region: Region, parcel: number, boot: number): number {
  const sizeBytes = sizeOf(region, parcel);
  const made = arena.allocate(sizeBytes);
  copy(region, parcel, sizeBytes, arena.allocated, made);
  writeBareHead(arena.allocated, made, sizeBytes, boot, traitsOf(region, parcel));
  return made;
}

export const messageCountOf = (region: Region, parcel: number): number =>
  region.view.getUint32(parcel + COUNT_AT, true);

export const firstMessageOf = (region: Region, parcel: number): number =>
  parcel + MANIFEST_AT + region.view.getUint32(parcel + MANIFEST_SIZE_AT, true);

export const manifestOf = (region: Region, parcel: number): Manifest =>
  unpackCopy(region.slice(parcel + MANIFEST_AT, firstMessageOf(region, parcel))) as Manifest;
