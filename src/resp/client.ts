import type { Duplex } from 'node:stream';
import { HttpRequestError, ProtocolError, type Request, type RequestSink, RespReader } from '../codec/resp-reader.ts';
import { encodeReply, failure, type Protocol, push, type Reply } from '../codec/resp-reply.ts';
import { wasRefused } from '../pubsub/bridge.ts';
import type { Batch } from '../pubsub/broadcaster.ts';
import type { Run, Subscriber, Topic } from '../pubsub/topics.ts';
import { Total } from '../shared-memory/counters.ts';
import type { Region } from '../shared-memory/region.ts';
import type { Member } from '../transport/connection-set.ts';
import type { RespContext } from './context.ts';
import { Lag } from './lag.ts';
import { Output } from './output.ts';
import { Publishing } from './publishing.ts';
import { changesSubscriptions, publishKindOf } from './request-kind.ts';
import type { RespServer } from './server.ts';
import { Session } from './session.ts';
import { FULL_STAGE_BYTES } from './stage.ts';

/** A client that must wait is still read this far, which spares most waits the cost of pausing the socket. */
const READ_AHEAD_BYTES = 64 * 1024;
/** A client that goes on asking without reading the answers is not read either, from this much on. */
const MAX_UNREAD_BYTES = 64 * 1024 * 1024;
/** After this many commands other than pipelined publishes, the worker's other clients get their turn. */
const COMMANDS_PER_TURN = 256;
const CLOSE_TIMEOUT_MS = 3000;
/** A closing client that still has output waiting gets this much longer to take it. */
const LINGER_MS = 60_000;
const IDLE_MS = 1000;
const LOGGED_CHANNELS = 20;
const REFUSAL = failure('ERR a full queue bound to amq.pubsub refused the message');

/**
 * One Redis connection: its bytes in and out, and the order of its replies. Plain publishes are pipelined. Any other
 * command waits for those before it, and runs alone.
 */
export class Client implements Member, RequestSink, Subscriber {
  readonly session: Session;
  readonly output: Output;
  readonly reader: RespReader;
  bytesIn = 0;
  private readonly worker: RespContext;
  private readonly publishing: Publishing;
  private readonly lag = new Lag();
  private isBusy = false;
  /** True during a run of subscribes, whose replies wait together until other brokers know of them. */
  private isSubscribing = false;
  private commandsLeft = 0;
  /** A long command that was begun while memory was not short is read to its end and run, as only that frees it. */
  private isFinishing = false;
  /** Takes the counts of publishes that run alone. */
  private onCounts: ((counts: Batch['counts']) => void) | undefined;
  /** Defined once no more commands are read: when the socket is closed, unless output is still waiting. */
  private closesAtMs: number | undefined;
  /** Sent after every other reply. */
  private lastWords: Reply | undefined;
  private isSocketClosed = false;

  constructor(
    readonly socket: Duplex,
    readonly server: RespServer,
  ) {
    const { worker } = server;
    this.worker = worker;
    this.output = new Output(socket, server, () => this.checkLag());
    this.reader = new RespReader(this, worker.settings.maxMessageBytes);
    this.publishing = new Publishing(worker, (batch) => this.counted(batch));
    worker.catchUp();
    server.checkAccess();
    this.session = new Session(this, worker);
    this.announce('connection.created');
    socket.allowHalfOpen = true;
    socket.on('error', (error) =>
      worker.log('debug', { peer: this.session.address, error: error.message }, 'socket error'),
    );
    socket.on('end', () => this.server.stalled(this));
    socket.on('close', () => {
      this.isSocketClosed = true;
      this.session.subscriptions.clear();
      this.stopHoldingUp();
      worker.catchUp();
      this.announce('connection.closed');
      this.server.stalled(this);
    });
  }

  get isHoldingUp(): boolean {
    return this.lag.isHoldingUp;
  }

  get isClosing(): boolean {
    return this.closesAtMs !== undefined;
  }

  /** What it has sent that has not been run yet. */
  get unfinishedBytes(): number {
    return this.reader.held.size + this.transactionBytes;
  }

  private get transactionBytes(): number {
    return this.session.transaction?.sizeBytes ?? 0;
  }

  read(region: Region, sizeBytes: number): boolean {
    if (this.closesAtMs !== undefined) return true;
    this.session.touch();
    this.bytesIn += sizeBytes;
    this.parse(region, sizeBytes);
    const readsOn = this.mayReadOn();
    if (this.reader.isStopped || !readsOn) this.server.stalled(this);
    return readsOn;
  }

  /** What a client sent before it hung up is still run and answered, as far as it is there to hear. */
  retry(): boolean {
    const { reader, socket } = this;
    if (this.closesAtMs === undefined && reader.isStopped) this.parse(undefined, 0);
    if (this.isSocketClosed && this.worker.memory.isAlarmed) this.close();
    const readsOn = this.mayReadOn();
    if (readsOn && !this.isSocketClosed) socket.resume();
    if (this.closesAtMs === undefined && (reader.isStopped || !readsOn)) return false;
    if (this.closesAtMs === undefined && !socket.readableEnded && !this.isSocketClosed) return true;
    if (this.isBusy || !this.publishing.isIdle) return false;
    this.close();
    if (this.lastWords !== undefined) this.send(this.lastWords, 2);
    this.lastWords = undefined;
    this.output.flush();
    if (!this.isSocketClosed) socket.end();
    else void this.finish();
    return true;
  }

  request(request: Request): boolean {
    if (this.closesAtMs !== undefined) return true;
    if (this.isBusy || (this.output.writer.isBackedUp && this.mustReadFirst())) return false;
    const kind = publishKindOf(request);
    if (kind !== undefined && !this.isSubscribing && this.session.mayPipeline(request, kind)) {
      if (!this.publishing.admits(request, kind === 'spublish', this.isFinishing)) return false;
      this.isFinishing = false;
      this.session.muting.startPublish();
      this.publishing.publish(request, kind === 'spublish');
      return true;
    }
    return this.runAlone(request);
  }

  detach(): void {
    this.publishing.seal();
  }

  /** For publishes that cannot be pipelined with the commands around them. Resolves to their replies. */
  async publishAlone(requests: Request[]): Promise<Reply[]> {
    const replies: Reply[] = [];
    const allCounted = new Promise<void>((resolve) => {
      this.onCounts = (counts) => {
        for (const count of counts) replies.push(wasRefused(count) ? REFUSAL : count);
        if (replies.length === requests.length) resolve();
      };
    });
    for (const request of requests) {
      const isShard = publishKindOf(request) === 'spublish';
      const isFinishing = request.endOf(2) + this.transactionBytes >= READ_AHEAD_BYTES;
      while (!this.publishing.admits(request, isShard, isFinishing)) {
        this.publishing.seal();
        if (this.isSocketClosed) return [];
        await new Promise<void>((resolve) => this.worker.clock.setTimer(10, resolve));
      }
      this.publishing.publish(request, isShard);
    }
    this.publishing.seal();
    await allCounted;
    this.onCounts = undefined;
    return replies;
  }

  send(reply: Reply, protocol: Protocol): void {
    const bytes = encodeReply(reply, protocol);
    if (this.server.stage.at >= FULL_STAGE_BYTES) this.server.flush();
    if (bytes.length > 0) this.output.addBytes(bytes);
  }

  receive(run: Run): boolean {
    const { stage } = this.server;
    const { protocol, identity } = this.session;
    if (!identity.rights.seesAll && !identity.rights.maySee(run)) return false;
    if (stage.at >= FULL_STAGE_BYTES && !stage.has(run, protocol)) this.server.flush();
    const { start, end } = stage.run(run, protocol);
    this.output.addPush(start, end);
    return true;
  }

  /** A cluster client takes an unsubscribe that it did not ask for as word that the channel is on another broker. */
  sendAway({ kind, name }: Topic): void {
    const { subscriptions, protocol } = this.session;
    const { stage } = this.server;
    subscriptions.remove(kind, name);
    const start = stage.at;
    stage.bytes(encodeReply(push('sunsubscribe', name, subscriptions.countLike(kind)), protocol));
    this.output.addPush(start, stage.at);
  }

  /** Reads no more commands, and hangs up once the replies so far have been sent. */
  close(): void {
    if (this.closesAtMs !== undefined) return;
    this.closesAtMs = this.worker.clock.now() + CLOSE_TIMEOUT_MS;
    // A command that is still running may publish to this client, or subscribe it.
    if (!this.isBusy) this.session.subscriptions.clear();
    this.server.stalled(this);
  }

  destroy(): void {
    this.close();
    this.socket.destroy();
  }

  /** Drops the client, and whatever waits for it. RESP has no way to say why, so the log does. */
  expel(reason: string): void {
    if (this.socket.destroyed) return;
    const { id, address, user } = this.session;
    this.worker.log('info', { id, peer: address, user, reason }, 'closed a Redis client');
    this.destroy();
  }

  tick(nowMs: number): void {
    if (nowMs > this.session.identity.deadlineMs && !this.isClosing) this.expel('it did not log in in time');
    const overdueMs = nowMs - (this.closesAtMs ?? Infinity);
    const isBehind = this.output.queuedBytes > 0;
    if (overdueMs > 0 && !isBehind) this.destroy();
    else if (overdueMs > LINGER_MS) this.cutOff('it did not take its last output');
    else if (isBehind || this.lag.isHoldingUp) this.checkLag();
    if (nowMs - this.session.activeAtMs > IDLE_MS || this.worker.memory.isAlarmed) this.reader.shrink();
  }

  /** Drops a client that is too far behind. That is never silent. */
  cutOff(reason: string): void {
    const { session, worker } = this;
    if (this.socket.destroyed) return;
    const { topics } = session.subscriptions;
    const channels = topics.slice(0, LOGGED_CHANNELS).map(({ name }) => Buffer.from(name, 'latin1').toString());
    const { queuedBytes } = this.output;
    const who = { id: session.id, peer: session.address, name: session.name };
    worker.log(
      'warn',
      { ...who, reason, queuedBytes, channels, channelCount: topics.length },
      'cut off a slow subscriber',
    );
    worker.hub.board.increment('cutOffCount');
    worker.hub.totals[Total.subscribersCutOff]++;
    this.destroy();
    // Not at once: this may be in the middle of handing out a message.
    queueMicrotask(() => {
      worker.events.emit('subscriber.cut_off', () => ({
        ...who,
        reason,
        queued_bytes: queuedBytes,
        channels: channels.join(' ').slice(0, 4096),
      }));
    });
  }

  /** Returns false if the command has to wait. */
  private runAlone(request: Request): boolean {
    if (this.isSubscribing && !changesSubscriptions(request)) return false;
    if (this.session.takesSkip(request)) return true;
    this.publishing.seal();
    if (!this.publishing.isIdle) return false;
    if (this.commandsLeft-- === 0 || this.session.identity.rights.grant?.isSpent) {
      this.retrySoon();
      return false;
    }
    this.isFinishing = false;
    if (this.worker.hub.relay !== undefined && changesSubscriptions(request)) {
      this.isSubscribing = true;
      this.output.holdAll();
    }
    const task = this.session.run(request.toWords());
    if (task !== undefined) this.wait(task);
    return true;
  }

  private async finish(): Promise<void> {
    this.session.identity.logOut();
    await this.publishing.close();
    this.server.finished(this);
  }

  private announce(event: string): void {
    const { session, worker } = this;
    worker.events.emit(event, () => ({ name: session.address, user: session.user ?? '', protocol: 'RESP' }));
  }

  /** One that has not logged in may not make the broker hold anything for it. */
  private mustReadFirst(): boolean {
    return this.session.user === undefined || this.output.queuedBytes > MAX_UNREAD_BYTES;
  }

  /** Stalled clients are retried early in a turn, so this takes a further one. */
  private retrySoon(): void {
    queueMicrotask(this.worker.switchboard.requestTurn);
  }

  private mayReadOn(): boolean {
    if (this.reader.held.size < READ_AHEAD_BYTES || this.closesAtMs !== undefined) return true;
    if (this.reader.isStopped) return false;
    this.isFinishing ||= !this.worker.memory.isAlarmed;
    return this.isFinishing;
  }

  /** Without a region, goes on with the commands that had to wait. */
  private parse(region: Region | undefined, sizeBytes: number): void {
    this.worker.catchUp();
    this.server.checkAccess();
    this.commandsLeft = COMMANDS_PER_TURN;
    this.session.identity.rights.grant?.beginTurn();
    try {
      if (region === undefined) this.reader.resume();
      else this.reader.feed(region, 0, sizeBytes);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      if (error instanceof HttpRequestError) {
        this.worker.log('warn', { peer: this.session.address }, 'dropped an HTTP request sent to the Redis port');
        this.destroy();
      } else if (this.closesAtMs === undefined) this.lastWords = failure(`ERR Protocol error: ${error.message}`);
      this.close();
    }
    if (!this.isSubscribing) return;
    this.isSubscribing = false;
    this.wait(this.worker.hub.relay?.announcer.settled() ?? Promise.resolve());
  }

  private wait(task: Promise<void>): void {
    this.isBusy = true;
    this.output.holdPushes();
    void task.then(() => {
      this.isBusy = false;
      if (this.isClosing) this.session.subscriptions.clear();
      this.output.release();
      this.worker.switchboard.requestTurn();
    });
  }

  private counted({ counts }: Batch): void {
    const { onCounts, output } = this;
    if (onCounts !== undefined) {
      onCounts(counts);
      return;
    }
    const { stage } = this.server;
    const { muting } = this.session;
    const start = stage.at;
    for (let i = 0; i < counts.length; i++) {
      if (!muting.endPublish()) continue;
      if (wasRefused(counts[i])) stage.bytes(encodeReply(REFUSAL, 2));
      else stage.integer(counts[i]);
    }
    if (stage.at > start) output.addFrom(start);
    if (this.reader.isStopped || this.closesAtMs !== undefined) this.retrySoon();
  }

  private checkLag(): void {
    const { hub, clock } = this.worker;
    const { lag, output, session } = this;
    const wasHoldingUp = lag.isHoldingUp;
    const limit = hub.board.limitOf(session.isSubscribed ? 'pubsub' : 'normal');
    const passed = lag.check(output, limit, session.isSubscribed ? hub.board.get('slowPauseMs') : 0, clock.now());
    if (passed !== undefined) this.cutOff(`over the ${passed} output buffer limit`);
    if (wasHoldingUp && !lag.isHoldingUp) hub.releaseWithheld();
  }

  private stopHoldingUp(): void {
    if (!this.lag.isHoldingUp) return;
    this.lag.isHoldingUp = false;
    this.worker.hub.releaseWithheld();
  }
}
