import * as frames from '../../src/codec/frames.ts';
import { decodeMethod } from '../../src/codec/method-codec.ts';
import { type Method, methodId } from '../../src/codec/methods.ts';
import { FRAME_MAX_BYTES, inbox, READ_START, Remainder } from './inbox.ts';

// V8 folds a module's own constants into the loop, but loads and checks an imported one at every use.
const { FRAME_BODY, FRAME_END, FRAME_HEADER, FRAME_HEARTBEAT, FRAME_METHOD, FRAME_PREFIX_BYTES } = frames;
const MAX_PAYLOAD_BYTES = FRAME_MAX_BYTES - frames.FRAME_OVERHEAD_BYTES;
/** A shorter part of a body frame is cheaper to keep for the next read than to check by itself. */
const LONG_PART_BYTES = 2048;
const { bytes, view } = inbox;
const DELIVER = methodId('basic.deliver');
const GET_OK = methodId('basic.get-ok');
const GET_EMPTY = methodId('basic.get-empty');
const COMMIT_OK = methodId('tx.commit-ok');
const ACK = methodId('basic.ack');

/** Offsets bound a frame's payload in the inbox, or for a body, any part of one. */
export interface DeliverySink {
  onDeliver(start: number, end: number): void;
  onHeader(start: number, end: number): void;
  onBody(start: number, end: number): void;
  onGetOk?(start: number, end: number): void;
  onGetEmpty?(): void;
}

export interface ConfirmSink {
  onConfirm(tag: number, multiple: boolean): void;
  onCommit(): void;
}

/** Walks one socket's frames where they were read. Deliveries and confirms are passed on without being decoded. */
export class FrameReader {
  /** By channel number. */
  readonly deliverySinks: (DeliverySink | undefined)[] = [];
  readonly confirmSinks: (ConfirmSink | undefined)[] = [];
  private readonly onMethod: (channel: number, method: Method) => void;
  private readonly remainder = new Remainder();

  constructor(onMethod: (channel: number, method: Method) => void) {
    this.onMethod = onMethod;
  }

  read(sizeBytes: number): void {
    const end = READ_START + sizeBytes;
    this.remainder.keep(this.walk(this.remainder.restore(), end), end);
  }

  /** Gives the start of the first frame that is not whole. */
  private walk(from: number, to: number): number {
    const sinks = this.deliverySinks;
    let at = from;
    while (at + FRAME_PREFIX_BYTES <= to) {
      const sizeBytes = view.getUint32(at + 3);
      if (sizeBytes > MAX_PAYLOAD_BYTES) throw new Error('got an oversized frame, or not AMQP');
      const start = at + FRAME_PREFIX_BYTES;
      const end = start + sizeBytes;
      if (end >= to) return end > to && to - start >= LONG_PART_BYTES ? this.takePart(at, end, to) : at;
      if (view.getUint8(end) !== FRAME_END) throw new Error('got a frame without its end marker');

      const type = view.getUint8(at);
      const channel = view.getUint16(at + 1);
      const sink = sinks[channel];
      if (sink === undefined) this.onOther(type, channel, start, end);
      else if (type === FRAME_BODY) sink.onBody(start, end);
      else if (type === FRAME_HEADER) sink.onHeader(start, end);
      else if (type === FRAME_METHOD && view.getInt32(start) === DELIVER) sink.onDeliver(start, end);
      else this.onOther(type, channel, start, end);
      at = end + 1;
    }
    return at;
  }

  /** Passes on what has come of a body frame, and leaves the prefix of a frame that holds the rest. */
  private takePart(at: number, end: number, to: number): number {
    const sink = this.deliverySinks[view.getUint16(at + 1)];
    if (sink === undefined || view.getUint8(at) !== FRAME_BODY) return at;
    sink.onBody(at + FRAME_PREFIX_BYTES, to);
    const restAt = to - FRAME_PREFIX_BYTES;
    bytes.copyWithin(restAt, at, at + 3);
    view.setUint32(restAt + 3, end - to);
    return restAt;
  }

  private onOther(type: number, channel: number, start: number, end: number): void {
    if (type === FRAME_HEARTBEAT) return;
    if (type !== FRAME_METHOD) throw new Error(`got an unexpected frame of type ${type} on channel ${channel}`);
    const id = view.getInt32(start);
    const sink = this.confirmSinks[channel];
    const getter = this.deliverySinks[channel];
    if (sink && id === ACK) sink.onConfirm(view.getUint32(start + 8), (view.getUint8(start + 12) & 1) === 1);
    else if (sink && id === COMMIT_OK) sink.onCommit();
    else if (getter?.onGetOk && id === GET_OK) getter.onGetOk(start, end);
    else if (getter?.onGetEmpty && id === GET_EMPTY) getter.onGetEmpty();
    else this.onMethod(channel, decodeMethod(bytes, start, end));
  }
}
