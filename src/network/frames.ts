/** What linked brokers send each other once the link's handshake is done. Numbers are big-endian. */
import { pack } from 'msgpackr';
import type { Advert } from '../catalog/network/facts.ts';
import { MiB } from '../config/units.ts';
import type { Wire } from './link/wire.ts';
import { isCount } from './parcel-check.ts';
import type { Label } from './post.ts';
import { readLabel } from './shapes.ts';

export const Frame = {
  /** A packed advert. */
  ADVERT: 1,
  /** u8 the sender's partition, f64 the parcel's number there, u8 whether it was sent before, the parcel */
  PARCEL: 2,
  /** u8 partition, f64 number: that parcel and all before it are stored. */
  STORED: 3,
  /** u32 size of the packed label, the label, the payload */
  POST: 4,
} as const;

/** Above the largest message that any broker can be set to take, so that no parcel can block a link for ever. */
export const MAX_FRAME_BYTES = 600 * MiB;

const PLACE_BYTES = 9;

/** A parcel's place in its sender's queues. */
export interface Place {
  readonly partition: number;
  readonly seq: number;
}

function encodePlace({ partition, seq }: Place, extraBytes: number): Buffer {
  const bytes = Buffer.allocUnsafe(PLACE_BYTES + extraBytes);
  bytes.writeDoubleBE(seq, bytes.writeUInt8(partition));
  return bytes;
}

export function readPlace(payload: Buffer): Place {
  const place = { partition: payload.readUInt8(), seq: payload.readDoubleBE(1) };
  if (!isCount(place.seq)) throw new RangeError(`${place.seq} is no parcel's number`);
  return place;
}

export const sendAdvert = (wire: Wire, advert: Advert): void => wire.send(Frame.ADVERT, [pack(advert)]);

export function sendParcel(wire: Wire, place: Place, isResend: boolean, parcel: Uint8Array): void {
  const head = encodePlace(place, 1);
  head[PLACE_BYTES] = isResend ? 1 : 0;
  wire.send(Frame.PARCEL, [head, parcel]);
}

export function readParcel(payload: Buffer): [place: Place, isResend: boolean, parcel: Buffer] {
  return [readPlace(payload), payload[PLACE_BYTES] === 1, payload.subarray(PLACE_BYTES + 1)];
}

export const sendStored = (wire: Wire, place: Place): void => wire.send(Frame.STORED, [encodePlace(place, 0)]);

export function sendPost(wire: Wire, label: Label, payload: Uint8Array): void {
  const packed = pack(label);
  const size = Buffer.allocUnsafe(4);
  size.writeUInt32BE(packed.length);
  wire.send(Frame.POST, [size, packed, payload]);
}

export function readLabelled(payload: Buffer): [label: Label, payload: Buffer] {
  const end = 4 + payload.readUInt32BE();
  return [readLabel(payload.subarray(4, end)), payload.subarray(end)];
}
