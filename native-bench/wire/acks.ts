/** Gathers the acks that one read calls for into one write. Shared by all sockets, as it is empty between reads. */
import { encodeMethodFrame } from '../../src/codec/method-codec.ts';
import { inbox, withView } from './inbox.ts';

const TEMPLATE = encodeMethodFrame(0, { name: 'basic.ack', deliveryTag: 0, multiple: false });
const FRAME_BYTES = TEMPLATE.length;
const CHANNEL_AT = 1;
const TAG_LOW_WORD_AT = 15;
const MULTIPLE_AT = 19;

// An ack is shorter than the body frame that completes its delivery, so a read's acks always fit.
const { bytes, view } = withView(Buffer.alloc(inbox.bytes.length, TEMPLATE));
const batch = { sizeBytes: 0 };

export const ackFrames: Buffer = bytes;

export function addAck(channel: number, tag: number, multiple: boolean): void {
  const at = batch.sizeBytes;
  view.setUint16(at + CHANNEL_AT, channel);
  view.setInt32(at + TAG_LOW_WORD_AT, tag);
  view.setUint8(at + MULTIPLE_AT, multiple ? 1 : 0);
  batch.sizeBytes = at + FRAME_BYTES;
}

/** Gives how much of `ackFrames` is to be sent, before the next ack is added. */
export function takeAcks(): number {
  const { sizeBytes } = batch;
  batch.sizeBytes = 0;
  return sizeBytes;
}
