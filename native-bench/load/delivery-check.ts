import { type Bytes, inbox, withView } from '../wire/inbox.ts';
import { clockMicros, isSealed, MIN_BODY_BYTES, publisherOf, sentAtOf, sequenceOf } from './bodies.ts';
import type { Order } from './order.ts';
import type { Traffic } from './traffic.ts';

const { bytes: inboxBytes, view: inboxView } = inbox;

/** Spreads the queues' samples evenly in time, and under fan-out over different messages. */
const SAMPLE_STAGGER = 49;
/** A broker may count a delay from a clock that it reads this seldom. */
const CLOCK_SLACK_MS = 5;

/** Checks and counts one consumer's deliveries, part by part. Offsets are in the inbox, and a failed check throws. */
export class DeliveryCheck {
  /** What it adds to the deliveries. A slow consumer's are checked, but neither counted nor timed. */
  weight: 0 | 1 = 1;
  private readonly traffic: Traffic;
  private readonly label: string;
  private readonly order: Order;
  private bodyBytes = 0;
  /** The delivery under way is part of the sample when this is 0. */
  private untilSample: number;
  private sampledAddress: Buffer = Buffer.alloc(0);
  private sampledProperties: Buffer = Buffer.alloc(0);
  /** Only for a body that comes in several pieces. */
  private assembly: Bytes | undefined = undefined;
  private assembledBytes = 0;

  constructor(traffic: Traffic, label: string, queue: number, order: Order) {
    this.traffic = traffic;
    this.label = label;
    this.order = order;
    this.untilSample = (queue * SAMPLE_STAGGER) % traffic.sampleEvery;
  }

  onAddress(start: number, end: number): void {
    if (this.untilSample === 0) this.sampledAddress = keep(this.sampledAddress, start, end);
  }

  onProperties(start: number, end: number): void {
    if (this.untilSample === 0) this.sampledProperties = keep(this.sampledProperties, start, end);
  }

  expectBody(sizeBytes: number): void {
    if (sizeBytes < MIN_BODY_BYTES) this.fail(`a message has the wrong length, ${sizeBytes} bytes`);
    this.bodyBytes = sizeBytes;
  }

  /** Gives whether this piece completes the delivery. */
  onBody(start: number, end: number): boolean {
    if (end - start !== this.bodyBytes || this.assembledBytes > 0) return this.assemble(start, end);
    this.onMessage(inboxBytes, inboxView, start, end);
    return true;
  }

  /** For a client that decodes messages itself. `encode` is called only for the sample. */
  onDecoded(body: Buffer, encode: () => [address: Buffer, properties: Buffer]): void {
    this.expectBody(body.length);
    if (this.untilSample === 0) [this.sampledAddress, this.sampledProperties] = encode();
    this.onMessage(body, withView(body).view, 0, body.length);
  }

  fail(problem: string): never {
    throw new Error(`${this.label}: ${problem}`);
  }

  private assemble(start: number, end: number): boolean {
    const { largestBytes } = this.traffic.bodies;
    if (this.assembledBytes + end - start > this.bodyBytes) this.fail('a body is longer than its stated size');
    if (this.bodyBytes > largestBytes) this.fail(`a message has the wrong length, ${this.bodyBytes} bytes`);
    this.assembly ??= withView(Buffer.allocUnsafe(largestBytes));
    const at = this.assembledBytes;
    this.assembledBytes += end - start;
    if (this.untilSample === 0 || end - start <= 2 * MIN_BODY_BYTES)
      inboxBytes.copy(this.assembly.bytes, at, start, end);
    else {
      // Outside the sample only a body's ends are looked at, and they lie at the ends of its pieces.
      inboxBytes.copy(this.assembly.bytes, at, start, start + MIN_BODY_BYTES);
      inboxBytes.copy(this.assembly.bytes, this.assembledBytes - MIN_BODY_BYTES, end - MIN_BODY_BYTES, end);
    }
    if (this.assembledBytes < this.bodyBytes) return false;
    this.assembledBytes = 0;
    this.onMessage(this.assembly.bytes, this.assembly.view, 0, this.bodyBytes);
    return true;
  }

  private onMessage(bytes: Buffer, view: DataView, start: number, end: number): void {
    const { traffic } = this;
    const publisher = publisherOf(view, start);
    const sequence = sequenceOf(view, start);
    let problem: string | undefined;
    if (!isSealed(view, start, end)) problem = 'is corrupted at one end';
    else if (!(sequence >= 0 && sequence < traffic.sentBy[publisher])) problem = 'was never published';
    else problem = this.order.admit(publisher, sequence);
    if (problem === undefined) {
      if (end - start !== traffic.bodies.sizeOf(sequence)) problem = 'has the wrong length';
      else if (this.untilSample-- === 0) problem = this.sample(bytes, view, start, end);
    }
    if (problem !== undefined) this.fail(`message ${sequence} of publisher ${publisher} ${problem}`);

    traffic.delivered += this.weight;
  }

  /** Times the delivery and compares all of it. Gives what is wrong, if anything. */
  private sample(bytes: Buffer, view: DataView, start: number, end: number): string | undefined {
    const { bodies, envelopes, latencyMicros, sampleEvery, workload } = this.traffic;
    const micros = Math.max(1, (clockMicros() - sentAtOf(view, start)) | 0);
    if (micros < (workload.delay - CLOCK_SLACK_MS) * 1000) return `came after ${micros} µs, before its delay was over`;
    if (this.weight > 0) latencyMicros.record(micros);
    this.untilSample = sampleEvery - 1;

    const publisher = publisherOf(view, start);
    const sequence = sequenceOf(view, start);
    if (!bodies.hasFiller(bytes, start, end, publisher, sequence)) return 'has a corrupted body';
    if (!envelopes[publisher].hasAddress(this.sampledAddress, sequence))
      return 'has the wrong exchange, routing key or channel';
    if (!envelopes[publisher].hasProperties(this.sampledProperties, sequence)) return 'has corrupted properties';
    return undefined;
  }
}

/** Copies out of the inbox, into `previous` if that is the right size. */
function keep(previous: Buffer, start: number, end: number): Buffer {
  const copy = previous.length === end - start ? previous : Buffer.alloc(end - start);
  for (let at = 0; at < copy.length; at++) copy[at] = inboxBytes[start + at];
  return copy;
}
