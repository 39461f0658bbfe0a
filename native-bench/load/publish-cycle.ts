import { type Bytes, withView } from '../wire/inbox.ts';
import { clockMicros, stampBody } from './bodies.ts';
import type { Envelope } from './envelope.ts';
import type { Traffic } from './traffic.ts';

/** One publish as a protocol writes it, with the places that are restamped. */
export interface EncodedPublish {
  readonly bytes: Buffer;
  readonly addressEnd: number;
  readonly propertiesEnd: number;
  readonly bodyStart: number;
  readonly bodyEnd: number;
}

export type PublishEncoder = (envelope: Pick<Envelope, 'routingKey' | 'properties'>, body: Buffer) => EncodedPublish;

/** One publisher's frames for a whole cycle of messages, encoded once. */
export class PublishCycle {
  private readonly publisher: number;
  private readonly envelope: Envelope;
  private readonly frames: Bytes;
  /** Where each slot starts, and then where the last one ends. */
  private readonly starts: Int32Array;
  private readonly bodyStarts: Int32Array;
  private readonly bodyEnds: Int32Array;
  /** From the start of any slot. */
  private readonly addressEnd: number;
  private readonly propertiesEnd: number;

  constructor({ bodies, envelopes }: Traffic, publisher: number, encode: PublishEncoder) {
    this.publisher = publisher;
    this.envelope = envelopes[publisher];
    const slots = Array.from({ length: bodies.slotCount }, (_, slot) =>
      encode(this.envelope, bodies.unstamped(publisher, slot)),
    );
    this.addressEnd = slots[0].addressEnd;
    this.propertiesEnd = slots[0].propertiesEnd;
    this.starts = new Int32Array(slots.length + 1);
    for (const [slot, { bytes }] of slots.entries()) this.starts[slot + 1] = this.starts[slot] + bytes.length;
    this.bodyStarts = Int32Array.from(slots, ({ bodyStart }, slot) => this.starts[slot] + bodyStart);
    this.bodyEnds = Int32Array.from(slots, ({ bodyEnd }, slot) => this.starts[slot] + bodyEnd);
    this.frames = withView(Buffer.concat(slots.map(({ bytes }) => bytes)));
  }

  /** How many messages, from this sequence on, lie together before the cycle starts again. */
  runLength(sequence: number): number {
    const slotCount = this.starts.length - 1;
    return slotCount - (sequence % slotCount);
  }

  /** Gives the frames for `count` messages, which must be within the run length. */
  stamp(firstSequence: number, count: number): Buffer {
    const { starts, envelope, publisher, bodyStarts, bodyEnds } = this;
    const { bytes, view } = this.frames;
    const firstSlot = firstSequence % (starts.length - 1);
    const sentAt = clockMicros();
    for (let index = 0; index < count; index++) {
      const sequence = firstSequence + index;
      const slot = firstSlot + index;
      stampBody(view, bodyStarts[slot], bodyEnds[slot], publisher, sequence, sentAt);
      if (envelope.varies) {
        envelope.stampAddress(bytes, starts[slot] + this.addressEnd, sequence);
        envelope.stampProperties(bytes, starts[slot] + this.propertiesEnd, sequence);
      }
    }
    return bytes.subarray(starts[firstSlot], starts[firstSlot + count]);
  }
}
