import { AmqpError } from '../codec/errors.ts';
import { payloadEndOf } from '../codec/frame-reader.ts';
import { FRAME_BODY, FRAME_HEADER, FRAME_METHOD, FRAME_OVERHEAD_BYTES, FRAME_PREFIX_BYTES } from '../codec/frames.ts';
import { decodeMethod } from '../codec/method-codec.ts';
import { type MethodOf, methodId } from '../codec/methods.ts';
import { Outcome } from '../queue/wire/to-partition.ts';
import { Total } from '../shared-memory/counters.ts';
import { isSame, Region } from '../shared-memory/region.ts';
import { ChannelMethods } from './channel-methods.ts';
import { BASIC_PUBLISH, declaredBodyBytes, Incoming } from './incoming.ts';
import type { PublishGate } from './publish-gate.ts';
import { ChannelScope, type Session } from './session.ts';

const BASIC_ACK = methodId('basic.ack');
const BASIC_ACK_BYTES = 13;
const ACK_FRAME_BYTES = BASIC_ACK_BYTES + FRAME_OVERHEAD_BYTES;
const CHANNEL_CLOSE = methodId('channel.close');
const CHANNEL_CLOSE_OK = methodId('channel.close-ok');
/** What keeping a frame for later costs beyond its bytes. */
const DEFERRED_FRAME_BYTES = 200;

/** The id of the method in a frame's payload, or 0 if there is none. */
export const methodIdAt = (region: Region, start: number, end: number): number =>
  end - start >= 4 ? region.view.getInt32(start) : 0;

/** These two read the payload of a `basic.ack`. */
const ackedTagAt = (view: DataView, start: number): number =>
  view.getUint32(start + 4) * 2 ** 32 + view.getUint32(start + 8);
const isMultipleAt = (view: DataView, start: number): boolean => (view.getUint8(start + 12) & 1) === 1;

/** The tag, if a whole frame that acks one delivery of that channel lies at `at`; or else -1. */
function singleAckAt(view: DataView, at: number, end: number, channel: number): number {
  const start = at + FRAME_PREFIX_BYTES;
  const isAck =
    payloadEndOf(view, at, end, FRAME_METHOD, channel) === start + BASIC_ACK_BYTES &&
    view.getInt32(start) === BASIC_ACK;
  return isAck && !isMultipleAt(view, start) ? ackedTagAt(view, start) : -1;
}

export function closeFields(error: AmqpError, causeId: number): Omit<MethodOf<'channel.close'>, 'name'> {
  return { replyCode: error.code, replyText: error.replyText, classId: causeId >>> 16, methodId: causeId & 0xffff };
}

export interface ChannelOwner {
  /** The size of the frames that its channels keep for later. */
  deferredBytes: number;
  /** Takes a frame that was kept for later, which may be for the next channel of the same number. */
  route(type: number, channel: number, region: Region, start: number, end: number): void;
  detach(): void;
  channelFailed(number: number, error: AmqpError): void;
  channelClosed(number: number): void;
  fail(error: AmqpError, causeId: number): void;
}

/**
 * A channel's frames, in order, and its life from open to closed. While one method waits for another thread, later
 * frames are kept, so that the channel's own order holds without holding up the connection's other channels.
 */
export class Channel {
  readonly incoming: Incoming;
  private readonly scope: ChannelScope;
  readonly methods: ChannelMethods;
  /** The method being handled, which a close names as its cause. */
  private causeId = 0;
  private task: Promise<void> | undefined;
  private deferred: { readonly type: number; readonly payload: Region }[] = [];
  /** Defined once the channel has begun to close. */
  private released: Promise<void> | undefined;

  constructor(
    readonly number: number,
    session: Session,
    private readonly owner: ChannelOwner,
  ) {
    this.scope = new ChannelScope(number, session);
    this.incoming = new Incoming(session);
    this.methods = new ChannelMethods(this.scope);
    session.worker.counters.totals[Total.channelsOpened]++;
    this.scope.send({ name: 'channel.open-ok' });
  }

  frame(type: number, region: Region, start: number, end: number): void {
    if (this.task !== undefined) {
      this.deferred.push({ type, payload: new Region(Buffer.from(region.slice(start, end))) });
      this.owner.deferredBytes += end - start + DEFERRED_FRAME_BYTES;
      return;
    }
    try {
      if (this.released !== undefined)
        this.frameWhileClosing(type === FRAME_METHOD ? methodIdAt(region, start, end) : 0);
      else if (type === FRAME_METHOD) this.method(region, start, end);
      else this.content(type, region, start, end);
    } catch (error) {
      this.fail(error);
    }
  }

  /**
   * Takes the publishes that lie whole and back to back from `start` on, each with a body of one frame, and returns how
   * far it got. It does what `frame` would, without the way down to here for every frame.
   */
  burst(gate: PublishGate, region: Region, start: number, end: number, frameMax: number): number {
    const { incoming, methods, number } = this;
    if (this.task !== undefined || this.released !== undefined || !incoming.isIdle) return start;
    const { view } = region;
    let at = start;
    let previousAt = -1;
    let count = 0;
    let bodyBytes = 0;
    this.causeId = BASIC_PUBLISH;
    try {
      for (;;) {
        const methodAt = at + FRAME_PREFIX_BYTES;
        const methodEnd = payloadEndOf(view, at, end, FRAME_METHOD, number);
        if (methodEnd < 0 || methodIdAt(region, methodAt, methodEnd) !== BASIC_PUBLISH) break;
        const headerEnd = payloadEndOf(view, methodEnd + 1, end, FRAME_HEADER, number);
        const bodyEnd = headerEnd < 0 ? -1 : payloadEndOf(view, headerEnd + 1, end, FRAME_BODY, number);
        const headerAt = methodEnd + FRAME_OVERHEAD_BYTES;
        const bodyAt = headerEnd + FRAME_OVERHEAD_BYTES;
        if (bodyEnd <= bodyAt || bodyEnd - at > frameMax) break;
        if (declaredBodyBytes(region, headerAt, headerEnd) !== bodyEnd - bodyAt) break;
        if (!gate.admits(FRAME_METHOD, BASIC_PUBLISH, region, methodAt, methodEnd)) break;
        // From the frame's size on, so that equal bytes mean an equal length too.
        const isRepeat = previousAt >= 0 && isSame(view, previousAt + 3, at + 3, methodEnd - at - 3);
        previousAt = at;
        at = bodyEnd + 1;
        incoming.method(region, methodAt, methodEnd);
        incoming.header(region, headerAt, headerEnd);
        methods.publishing.prepare(incoming.parts, isRepeat);
        incoming.body(region, bodyAt, bodyEnd);
        methods.publish(incoming.parts, incoming.flags);
        incoming.reset();
        count++;
        bodyBytes += bodyEnd - bodyAt;
      }
    } catch (error) {
      this.fail(error);
    }
    if (count > 0) methods.tally.weigh(count, bodyBytes);
    return at;
  }

  get isClosing(): boolean {
    return this.released !== undefined;
  }

  /** As `burst`, for single acks of consecutive deliveries, which are settled as one run. */
  ackBurst(region: Region, start: number, end: number): number {
    const { methods, number } = this;
    if (this.task !== undefined || this.released !== undefined || !this.incoming.isIdle) return start;
    if (methods.transaction !== undefined) return start;
    const { view } = region;
    const firstTag = singleAckAt(view, start, end, number);
    if (firstTag < 0) return start;
    let count = 1;
    while (singleAckAt(view, start + count * ACK_FRAME_BYTES, end, number) === firstTag + count) count++;
    this.causeId = BASIC_ACK;
    try {
      methods.consumers.deliveries.settle(firstTag, false, Outcome.ACKED, count);
    } catch (error) {
      this.fail(error);
    }
    return start + count * ACK_FRAME_BYTES;
  }

  get unackedBytes(): number {
    return this.methods.consumers.deliveries.unacked.sizeBytes;
  }

  /** Called regularly. */
  tick(nowMs: number): void {
    this.methods.tally.report();
    this.methods.consumers.deliveries.stamp(nowMs);
    if (this.task !== undefined || this.released !== undefined) return;
    try {
      this.methods.consumers.deliveries.checkTimeout(this.number, nowMs);
    } catch (error) {
      this.causeId = 0;
      this.fail(error);
    }
  }

  /** For when the connection ends: finishes with the frames that have come, and lets go of everything. */
  async end(): Promise<void> {
    while (this.task !== undefined) await this.task;
    await this.release();
  }

  private method(region: Region, start: number, end: number): void {
    const id = methodIdAt(region, start, end);
    if (!this.incoming.isIdle) this.incoming.checkIdle();
    this.causeId = id;
    if (id === BASIC_PUBLISH) this.incoming.method(region, start, end);
    else if (id === BASIC_ACK && end - start === BASIC_ACK_BYTES) {
      const { view } = region;
      this.methods.settle(ackedTagAt(view, start), isMultipleAt(view, start), Outcome.ACKED);
    } else if (id === CHANNEL_CLOSE) this.wait(this.answerClose());
    else {
      const task = this.methods.run(decodeMethod(region.bytes, start, end));
      if (task !== undefined) this.wait(task);
    }
  }

  private content(type: number, region: Region, start: number, end: number): void {
    const { incoming, methods } = this;
    if (type === FRAME_HEADER) {
      const hasBody = incoming.header(region, start, end);
      methods.publishing.prepare(incoming.parts, false);
      if (hasBody) return;
    } else if (!incoming.body(region, start, end)) return;
    methods.tally.weigh(1, incoming.parts.bodyEnd - incoming.parts.bodyStart);
    methods.publish(incoming.parts, incoming.flags);
    incoming.reset();
  }

  /** The broker has sent a close, and discards all but the answer, or the client's own close that crossed it. */
  private frameWhileClosing(id: number): void {
    if (id === CHANNEL_CLOSE) this.scope.send({ name: 'channel.close-ok' });
    else if (id === CHANNEL_CLOSE_OK) this.owner.channelClosed(this.number);
  }

  private async answerClose(): Promise<void> {
    await this.release();
    this.scope.send({ name: 'channel.close-ok' });
    this.owner.channelClosed(this.number);
  }

  private release(): Promise<void> {
    this.incoming.reset();
    if (this.released === undefined) this.scope.session.worker.counters.totals[Total.channelsClosed]++;
    this.released ??= this.methods.close();
    return this.released;
  }

  private fail(error: unknown): void {
    if (!(error instanceof AmqpError)) throw error;
    if (error.closesConnection) {
      this.wait(this.release());
      this.owner.fail(error, this.causeId);
      return;
    }
    this.owner.channelFailed(this.number, error);
    const fields = closeFields(error, this.causeId);
    this.wait(this.release().then(() => this.scope.send({ name: 'channel.close', ...fields })));
  }

  private wait(task: Promise<void>): void {
    this.task = task.then(
      () => this.resume(),
      (error: unknown) => this.fail(error),
    );
  }

  private resume(): void {
    this.task = undefined;
    const frames = this.deferred;
    if (frames.length === 0) return;
    this.deferred = [];
    this.scope.session.nowMs = this.scope.session.worker.clock.now();
    let done = 0;
    // If the channel has closed, the rest are for its successor, which then keeps them itself.
    for (; done < frames.length && this.task === undefined; done++) {
      const { type, payload } = frames[done];
      this.owner.deferredBytes -= payload.bytes.length + DEFERRED_FRAME_BYTES;
      this.owner.route(type, this.number, payload, 0, payload.bytes.length);
    }
    this.deferred = frames.slice(done);
    this.owner.detach();
  }
}
