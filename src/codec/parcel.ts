/**
 * A parcel is a batch of messages on its way to other brokers. It is itself a message at rest, so a queue stores it and
 * a link sends it as it lies. Its time is the boot of the broker that queued it, and its body is:
 *
 *   u32  size of the manifest
 *        the manifest, packed: the addresses, and the sections that say which messages go to which
 *        the messages at rest, back to back
 */
import { pack, unpack } from 'msgpackr';
import type { Arena } from '../shared-memory/arena.ts';
import { copy, type Region } from '../shared-memory/region.ts';
import { arrivalOf, BARE_HEAD_BYTES, MESSAGE_HEADER_BYTES, sizeOf, traitsOf, writeBareHead } from './message.ts';

const MANIFEST_AT = BARE_HEAD_BYTES + 4;

/** Some queues on one broker. `isStored` is true if any of them outlives it. */
export type Address = readonly [broker: string, vhost: string, isStored: boolean, queues: readonly string[]];

/** Says that a section's messages come out of a queue, against an offer of room. */
export interface Terms {
  readonly from: string;
  readonly session: number;
  /** For a loan: the lives of both queues, and each message's number in the lender's. */
  readonly loan?: readonly [lenderLife: string, borrowerLife: string, seqs: readonly number[]];
}

/** The next `count` messages go to each of these addresses, given by their places in the manifest. */
export type Section = readonly [count: number, addresses: readonly number[], terms: Terms | undefined];

export type Manifest = readonly [addresses: readonly Address[], sections: readonly Section[]];

export const bootOf = arrivalOf;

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
  region.view.setInt32(parcel + BARE_HEAD_BYTES, packed.length, true);
  region.bytes.fill(packed, parcel + MANIFEST_AT, parcel + MANIFEST_AT + packed.length);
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

export const firstMessageOf = (region: Region, parcel: number): number =>
  parcel + MANIFEST_AT + region.view.getInt32(parcel + BARE_HEAD_BYTES, true);

export const manifestOf = (region: Region, parcel: number): Manifest =>
  unpack(Buffer.from(region.slice(parcel + MANIFEST_AT, firstMessageOf(region, parcel))));

/** Calls `visit` with each message. Throws a RangeError unless they fill the parcel exactly. */
export function forEachMessage(region: Region, parcel: number, count: number, visit?: (message: number) => void): void {
  const end = parcel + sizeOf(region, parcel);
  let at = firstMessageOf(region, parcel);
  for (let i = 0; i < count; i++) {
    const sizeBytes = at + MESSAGE_HEADER_BYTES <= end ? sizeOf(region, at) : 0;
    if (sizeBytes < MESSAGE_HEADER_BYTES) throw new RangeError('a parcel has fewer messages than it says');
    visit?.(at);
    at += sizeBytes;
  }
  if (at !== end) throw new RangeError('a parcel is not as long as its messages');
}

export const messageCountOf = ([, sections]: Manifest): number => sections.reduce((sum, [count]) => sum + count, 0);
