/** What a leader sends a follower, and the answers. A frame is the u32 size of a packed value, the value, and any data. */
import { pack, unpack } from 'msgpackr';
import { MiB } from '../config/units.ts';
import type { Wire } from '../network/link/wire.ts';
import type { Progress } from './replica-file.ts';

export const MAX_FRAME_BYTES = 64 * MiB;

/** A session has one wire for control, and one for each of the leader's threads that writes files. */
export interface Frames {
  /** Starts a session, which ends any other. Answered by `listing`. */
  begin: {
    readonly clusterId: string;
    readonly epoch: number;
    readonly session: string;
    readonly partitionCount: number;
  };
  listing: readonly (readonly [name: string, print: string])[];
  /** The follower has all that was confirmed so far. Answered by `done`. */
  mark: Progress;
  /** The first frame of a thread's wire. All else in those folders is to be deleted. */
  join: { readonly session: string; readonly folders: readonly string[]; readonly keep: readonly string[] };
  write: readonly [name: string, position: number];
  rename: readonly [from: string, to: string];
  remove: string;
  /** Answered by `done` once all before it on this wire is durable. */
  sync: null;
  done: null;
}

export type FrameName = keyof Frames;
export type Frame = {
  [N in FrameName]: { readonly name: N; readonly value: Frames[N]; readonly data: Buffer };
}[FrameName];

const NAMES: readonly FrameName[] = ['begin', 'listing', 'mark', 'join', 'write', 'rename', 'remove', 'sync', 'done'];

/** A write waits for the sync that follows it. Anything else is sent at once. */
export function sendFrame<N extends FrameName>(wire: Wire, name: N, value: Frames[N], data: Uint8Array[] = []): void {
  const packed = pack(value);
  const size = Buffer.allocUnsafe(4);
  size.writeUInt32BE(packed.length);
  wire.send(NAMES.indexOf(name), [size, packed, ...data]);
  if (name !== 'write') wire.flush();
}

export function readFrame(type: number, payload: Buffer): Frame {
  const end = 4 + payload.readUInt32BE();
  return { name: NAMES[type], value: unpack(payload.subarray(4, end)), data: payload.subarray(end) };
}
