import type { Duplex } from 'node:stream';
import type { Admission } from '../auth/admission.ts';
import { AmqpError } from '../codec/errors.ts';
import { FrameReader, type FrameSink } from '../codec/frame-reader.ts';
import { FRAME_BODY, FRAME_HEARTBEAT, FRAME_METHOD, HEARTBEAT_FRAME, PROTOCOL_HEADER } from '../codec/frames.ts';
import { decodeMethod, encodeMethodFrame } from '../codec/method-codec.ts';
import { type Method, methodId } from '../codec/methods.ts';
import type { EventFields } from '../pubsub/events.ts';
import type { Region } from '../shared-memory/region.ts';
import { type Member, TICK_MS } from '../transport/connection-set.ts';
import type { WorkerContext } from '../transport/context.ts';
import { amqpLabelOf, type Endpoints, endpointsOf, hostAndPort } from '../transport/endpoints.ts';
import { Channel, type ChannelOwner, closeFields, methodIdAt } from './channel.ts';
import { Handshake } from './handshake.ts';
import { Outbox, type OutboxHost } from './outbox.ts';
import { type GateHost, PublishGate } from './publish-gate.ts';
import { Pulse } from './pulse.ts';
import { deleteExclusiveQueues } from './queue-methods.ts';
import { openSession, type Session } from './session.ts';

const CHANNEL_OPEN = methodId('channel.open');
const CHANNEL_CLOSE_OK = methodId('channel.close-ok');
const CONNECTION_CLOSE = methodId('connection.close');
const CONNECTION_CLOSE_OK = methodId('connection.close-ok');
const MAX_DEFERRED_BYTES = 1024 * 1024;
/** How long a client has to answer a close, or to take the last bytes and hang up. */
const CLOSE_TIMEOUT_MS = 3000;
/** A blocked publisher is still read this far, so that its heartbeats and its hanging up are noticed. */
const BLOCKED_READ_BYTES = 128 * 1024;
const NO_BYTES = Buffer.alloc(0);

export interface ConnectionHost extends OutboxHost, GateHost {
  readonly worker: WorkerContext;
  /** Has `retry` called, again and again, until it returns true. */
  stalled(connection: Connection): void;
  /** The socket is closed and the connection holds nothing. */
  finished(connection: Connection): void;
}

/** One client: its frames, its channels and its life from the protocol header to the closed socket. */
export class Connection implements Member, FrameSink, ChannelOwner {
  readonly outbox: Outbox;
  readonly endpoints: Endpoints;
  readonly openedAtMs: number;
  bytesIn = 0;
  deferredBytes = 0;
  session: Session | undefined;
  private readonly reader: FrameReader;
  private readonly peer: string;
  readonly pulse = new Pulse(0);
  gate: PublishGate | undefined;
  private handshake: Handshake | undefined;
  private admission: Admission | undefined;
  readonly channels = new Map<number, Channel>();
  /** The channel of the latest frame. It alone may have a message that still points into the read buffer. */
  private current: Channel | undefined;
  channelMax = 0;
  private headerBytesSeen = 0;
  /** Time left for the handshake, or for the close. */
  private deadlineMs: number;
  /** Defined once the connection has begun to close. From then on only a close or its answer is heeded. */
  private released: Promise<void> | undefined;
  /** True when the stream can no longer be cut into frames. */
  private isGarbled = false;
  private isSocketClosed = false;

  constructor(
    readonly id: number,
    private readonly socket: Duplex,
    private readonly host: ConnectionHost,
  ) {
    const { settings } = host.worker;
    this.endpoints = endpointsOf(socket);
    this.openedAtMs = host.worker.clock.now();
    this.peer = hostAndPort(this.endpoints.address, this.endpoints.port);
    this.outbox = new Outbox(socket, host);
    this.reader = new FrameReader(this, settings.frameMax);
    this.handshake = new Handshake(host.worker, this.endpoints, () => this.review());
    this.deadlineMs = settings.handshakeTimeoutMs;
    socket.on('error', (error) => this.log('debug', 'socket error', { error: error.message }));
    socket.on('close', () => {
      this.isSocketClosed = true;
      // What a client sent before it hung up is still handled, unless an alarm holds it back.
      if (!this.isStalled) void this.finish();
      else if (this.isBlocked) void this.release();
    });
  }

  /** Takes what the socket has read. Returns false if it should stop reading. */
  read(region: Region, sizeBytes: number): boolean {
    this.bytesIn += sizeBytes;
    this.pulse.hasRead = true;
    const start = this.headerBytesSeen < PROTOCOL_HEADER.length ? this.readProtocolHeader(region, sizeBytes) : 0;
    if (!this.isGarbled) this.parse(region, start, sizeBytes);
    if (!this.isStalled) return true;
    this.host.stalled(this);
    return this.isListening;
  }

  /** Returns true once the connection is being read again. */
  retry(): boolean {
    if (!this.isGarbled) this.parse(undefined, 0, 0);
    if (this.isSocketClosed && this.isBlocked) void this.release();
    if (this.isListening && !this.isSocketClosed) this.socket.resume();
    if (this.isStalled) return false;
    if (this.isSocketClosed) void this.finish();
    return true;
  }

  frame(type: number, channel: number, region: Region, start: number, end: number): boolean {
    const id = type === FRAME_METHOD ? methodIdAt(region, start, end) : 0;
    if (this.released !== undefined) {
      if (channel === 0) this.frameWhileClosing(id);
      return true;
    }
    if (this.isBackedUp || this.handshake?.isWaiting) return false;
    if (this.gate !== undefined && !this.gate.admits(type, id, region, start, end)) return false;
    try {
      if (channel !== 0 && type >= FRAME_METHOD && type <= FRAME_BODY) this.route(type, channel, region, start, end);
      else if (type === FRAME_METHOD) this.method(decodeMethod(region.bytes, start, end));
      else if (type === FRAME_HEARTBEAT && channel === 0) return true;
      else if (type === 0 || (type > FRAME_BODY && type !== FRAME_HEARTBEAT))
        throw new AmqpError('FRAME_ERROR', `unknown frame type ${type}`);
      else throw new AmqpError('UNEXPECTED_FRAME', `frame of type ${type} on channel ${channel}`);
    } catch (error) {
      if (!(error instanceof AmqpError)) throw error;
      this.fail(error, id);
    }
    return true;
  }

  burst(isPublish: boolean, number: number, region: Region, start: number, end: number): number {
    const { gate } = this;
    if (gate === undefined || this.released !== undefined || this.isBackedUp) return start;
    const channel = this.switchTo(number);
    if (channel === undefined) return start;
    return isPublish
      ? channel.burst(gate, region, start, end, this.reader.frameMax)
      : channel.ackBurst(region, start, end);
  }

  route(type: number, number: number, region: Region, start: number, end: number): void {
    const channel = this.switchTo(number);
    if (channel !== undefined) channel.frame(type, region, start, end);
    else this.openChannel(number, type === FRAME_METHOD ? methodIdAt(region, start, end) : 0);
  }

  detach(): void {
    this.current?.incoming.detach();
    if (this.session === undefined || this.session.credit.unsealed.size === 0) return;
    this.session.credit.endBurst();
    this.session.worker.switchboard.requestTurn();
  }

  channelFailed(channel: number, error: AmqpError): void {
    this.log('warn', 'channel closed by an error', { channel, reason: error.message });
  }

  get isClosing(): boolean {
    return this.released !== undefined;
  }

  get unackedBytes(): number {
    let sizeBytes = 0;
    for (const channel of this.channels.values()) sizeBytes += channel.unackedBytes;
    return sizeBytes;
  }

  channelClosed(number: number): void {
    if (this.channels.delete(number)) this.host.worker.seats.releaseChannel((this.session as Session).grant);
    if (this.current?.number === number) this.current = undefined;
  }

  /** Closes the connection, telling the client why. */
  fail(error: AmqpError, causeId: number): void {
    if (this.released !== undefined) return;
    // Refused logins have a log of their own, which they cannot flood.
    if (error.reply !== 'CONNECTION_FORCED' && error.reply !== 'ACCESS_REFUSED')
      this.log('warn', 'connection closed by an error', { reason: error.message });
    const isSilent = this.handshake?.explainsFailure === false || this.headerBytesSeen < PROTOCOL_HEADER.length;
    const frame = isSilent
      ? NO_BYTES
      : encodeMethodFrame(0, { name: 'connection.close', ...closeFields(error, causeId) });
    void this.release().then(() => (this.isGarbled || isSilent ? this.outbox.end(frame) : this.outbox.send(frame)));
  }

  /** Ends the connection without waiting for the client. */
  destroy(): void {
    this.outbox.writer.destroy();
  }

  tick(nowMs: number): void {
    const { pulse, outbox } = this;
    if (!pulse.hasRead && !this.isStalled) {
      this.reader.shrink();
      this.gate?.yieldTurn();
    }
    if (!outbox.writer.hasWritten) outbox.shrink();
    // A client that the broker is not reading cannot be heard. If it has died, writing to it will show that.
    if (!this.isListening && !outbox.isClogged) pulse.hasRead = true;
    const state = pulse.tick(outbox.writer.hasWritten, this.isBlocked && !this.isListening);
    outbox.writer.hasWritten = false;
    this.deadlineMs -= TICK_MS;
    if (state === 'dead' || this.deadlineMs < 0) {
      if (this.released === undefined) this.log('warn', state === 'dead' ? 'missed heartbeats' : 'handshake timed out');
      this.destroy();
    } else if (this.released === undefined) {
      if (state === 'beat' && !outbox.writer.isBackedUp) outbox.send(HEARTBEAT_FRAME);
      if (!this.isStalled) this.gate?.tick();
      for (const channel of this.channels.values()) channel.tick(nowMs);
    }
  }

  private switchTo(number: number): Channel | undefined {
    if (this.current?.number !== number) {
      this.current?.incoming.detach();
      this.current = this.channels.get(number);
    }
    return this.current;
  }

  private get isBackedUp(): boolean {
    return this.deferredBytes > MAX_DEFERRED_BYTES || this.outbox.isClogged;
  }

  private get isStalled(): boolean {
    return this.reader.isStopped && !this.isGarbled;
  }

  private get isBlocked(): boolean {
    return this.isStalled && this.gate?.blockedBy !== undefined;
  }

  private get isListening(): boolean {
    return !this.isStalled || (this.isBlocked && this.reader.heldBytes < BLOCKED_READ_BYTES);
  }

  /** Without a region, goes on with the frames that had to wait. */
  private parse(region: Region | undefined, start: number, end: number): void {
    const { worker } = this.host;
    worker.catchUp();
    this.gate?.beginRead();
    if (this.session !== undefined) this.session.nowMs = worker.clock.now();
    try {
      if (region === undefined) this.reader.resume();
      else this.reader.feed(region, start, end);
    } catch (error) {
      if (!(error instanceof AmqpError)) throw error;
      this.detach();
      this.isGarbled = true;
      this.fail(error, 0);
    }
  }

  /** Returns how many of the bytes were part of it. A client of another protocol is told which one this is. */
  private readProtocolHeader({ bytes }: Region, sizeBytes: number): number {
    let at = 0;
    for (; !this.isGarbled && at < sizeBytes && this.headerBytesSeen < PROTOCOL_HEADER.length; at++) {
      if (bytes[at] === PROTOCOL_HEADER[this.headerBytesSeen]) this.headerBytesSeen++;
      else {
        this.isGarbled = true;
        this.log('warn', 'the client does not speak AMQP 0-9-1');
        void this.release().then(() => this.outbox.end(PROTOCOL_HEADER));
      }
    }
    if (this.headerBytesSeen === PROTOCOL_HEADER.length) this.send((this.handshake as Handshake).start());
    return at;
  }

  private method(method: Method): void {
    if (method.name === 'connection.close') this.answerClose();
    else if (this.handshake !== undefined) this.shake(this.handshake, method);
    else if (method.name === 'connection.update-secret') this.send({ name: 'connection.update-secret-ok' });
    else
      throw new AmqpError(
        'CHANNEL_ERROR',
        `unexpected method in connection state running: '${method.name}' on channel 0`,
      );
  }

  private shake(handshake: Handshake, method: Method): void {
    const answer = handshake.step(method);
    if (answer instanceof Promise) {
      // RabbitMQ names no method as the cause of a refused login.
      answer.then(
        (tune) => this.isClosing || this.send(tune),
        (error: AmqpError) => this.fail(error, 0),
      );
    } else if (answer !== undefined) this.send(answer);
    const { client, tuning, admission } = handshake;
    if (tuning === undefined) return;
    this.reader.frameMax = this.outbox.frameMax = tuning.frameMax;
    this.channelMax = tuning.channelMax;
    this.pulse.timeoutMs = tuning.heartbeatSeconds * 1000;
    if (client === undefined || admission === undefined) return;
    const { worker } = this.host;
    this.admission = admission;
    this.session = openSession({ id: this.id, worker, outbox: this.outbox, client, grant: admission.grant });
    this.gate = new PublishGate(this.session, this.host);
    this.handshake = undefined;
    this.deadlineMs = Infinity;
    this.log('debug', 'connection opened');
    worker.events.emit('connection.created', () => this.eventFields());
  }

  private openChannel(number: number, id: number): void {
    // Both sides closed the channel at once, and this answers the close that the broker no longer waits on.
    if (id === CHANNEL_CLOSE_OK) return;
    if (this.session === undefined) this.fail(new AmqpError('COMMAND_INVALID', 'the connection is not open yet'), id);
    else if (id !== CHANNEL_OPEN) this.fail(new AmqpError('CHANNEL_ERROR', "expected 'channel.open'"), id);
    else if (number > this.channelMax) {
      const detail = `channel ${number} is above the negotiated channel_max (${this.channelMax})`;
      this.fail(new AmqpError('NOT_ALLOWED', detail), id);
    } else {
      const refusal = this.host.worker.seats.takeChannel(this.session.grant);
      if (refusal === undefined) this.channels.set(number, new Channel(number, this.session, this));
      else this.fail(refusal, id);
    }
  }

  /** Someone's permissions have changed. */
  private review(): void {
    const { revocation } = (this.session as Session).grant;
    if (revocation !== undefined) this.fail(new AmqpError('CONNECTION_FORCED', revocation), 0);
    else for (const channel of this.channels.values()) channel.methods.consumers.cancelForbidden();
  }

  private frameWhileClosing(id: number): void {
    if (id === CONNECTION_CLOSE) this.answerClose();
    else if (id === CONNECTION_CLOSE_OK) this.destroy();
  }

  /** The client hangs up first: some take the broker doing so for an error. */
  private answerClose(): void {
    void this.release().then(() => this.send({ name: 'connection.close-ok' }));
  }

  private release(): Promise<void> {
    this.released ??= this.releaseAll();
    return this.released;
  }

  private async releaseAll(): Promise<void> {
    // The frame in hand is finished first.
    await undefined;
    this.gate?.yieldTurn();
    // The frames that a channel has kept may close it and open another.
    while (this.channels.size > 0) {
      const ending = [...this.channels.values()];
      await Promise.all(ending.map((channel) => channel.end()));
      for (const channel of ending)
        if (this.channels.get(channel.number) === channel) this.channelClosed(channel.number);
    }
    if (this.session !== undefined) await deleteExclusiveQueues(this.session);
    this.admission?.end();
    this.deadlineMs = CLOSE_TIMEOUT_MS;
  }

  private async finish(): Promise<void> {
    await this.release();
    this.log('debug', 'connection closed');
    if (this.session !== undefined) this.host.worker.events.emit('connection.closed', () => this.eventFields());
    this.host.finished(this);
  }

  private eventFields(): EventFields {
    const { client, vhost } = this.session as Session;
    return { name: this.peer, user: client.user, vhost: vhost.name, protocol: amqpLabelOf(this.endpoints) };
  }

  private send(method: Method): void {
    this.outbox.send(encodeMethodFrame(0, method));
  }

  private log(level: 'debug' | 'warn', message: string, fields?: object): void {
    this.host.worker.log(level, { peer: this.peer, user: this.session?.client.user, ...fields }, message);
  }
}
