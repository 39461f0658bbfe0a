import type { Socket } from 'node:net';
import type { Timer } from '../queue/clock.ts';
import { Region } from '../shared-memory/region.ts';
import { alarmsOf, type WorkerContext } from './context.ts';

/** How often each connection's `tick` is called. It is the resolution of heartbeats and of every connection timeout. */
export const TICK_MS = 250;
/** Slabs are freed on other threads without a signal, so a stalled connection is also retried this often. */
const RETRY_MS = 2;
/** An alarm lasts far longer than that. */
const ALARM_RETRY_MS = 50;
/** How long clients get to take their leave of a stopping broker. */
const GOODBYE_MS = 1000;
/** A read this large is passed on before the next, so that the other threads and the consumers work meanwhile. */
const BULK_READ_BYTES = 128 * 1024;
/** With more sockets than this to write to, it pays to read on and give each a larger write. */
const FEW_SOCKETS = 32;

/** A socket keeps its buffer for as long as it lives, so all of a thread's share one. */
export const readBuffer = Region.ofSize(256 * 1024);

export interface OnRead {
  readonly buffer: Buffer;
  /** Takes that many bytes from the start of the buffer. Returns false to pause the socket. */
  callback(sizeBytes: number): boolean;
}

export type OpenSocket = (onread: OnRead) => Socket;

export interface Member {
  /** Takes what the socket has read. Returns false if it should stop reading. */
  read(region: Region, sizeBytes: number): boolean;
  /** Goes on with what had to wait. Returns true once nothing does. */
  retry(): boolean;
  tick(nowMs: number): void;
  /** Ends the connection without waiting for the client. */
  destroy(): void;
}

/** One worker's connections of one protocol, their outputs that wait for the end of the turn, and their timers. */
export abstract class ConnectionSet<C extends Member, Output> {
  readonly members = new Set<C>();
  /** Roughly how much all outputs hold. */
  pendingBytes = 0;
  private unflushed: Output[] = [];
  /** How many sockets the latest flush wrote to. */
  private flushedCount = 0;
  private readonly waiting = new Set<C>();
  private retryTimer: Timer | undefined;
  private tickTimer: Timer | undefined;
  private whenEmpty: (() => void) | undefined;

  /** `closed` is called once for each connection. */
  constructor(
    readonly worker: WorkerContext,
    private readonly closed: () => void,
  ) {}

  needsFlush(output: Output): void {
    if (this.unflushed.push(output) === 1) this.worker.switchboard.requestTurn();
  }

  /** Writes every socket that has something waiting, once. */
  flush(): void {
    const outputs = this.unflushed;
    if (outputs.length === 0) return;
    this.unflushed = [];
    this.pendingBytes = 0;
    this.flushedCount = outputs.length;
    this.write(outputs);
  }

  /** Has `retry` called, again and again, until it returns true. */
  stalled(connection: C): void {
    this.waiting.add(connection);
    this.worker.switchboard.requestTurn();
  }

  /** The socket is closed and the connection holds nothing. */
  finished(connection: C): void {
    if (!this.members.delete(connection)) return;
    this.closed();
    if (this.members.size === 0) this.whenEmpty?.();
  }

  retryStalled(): void {
    const { waiting, worker } = this;
    if (waiting.size === 0) return;
    for (const connection of waiting) if (connection.retry()) waiting.delete(connection);
    if (waiting.size === 0) return;
    const isAlarmed = alarmsOf(worker.memory, worker.space).length > 0;
    this.retryTimer ??= worker.clock.setTimer(isAlarmed ? ALARM_RETRY_MS : RETRY_MS, () => {
      this.retryTimer = undefined;
      worker.switchboard.requestTurn();
    });
  }

  /** Closes every connection, and resolves once all that they did has taken effect. */
  async stop(): Promise<void> {
    const emptied = new Promise<void>((resolve) => {
      this.whenEmpty = resolve;
    });
    if (this.members.size === 0) return;
    for (const connection of this.members) this.sayGoodbye(connection);
    const timer = this.worker.clock.setTimer(GOODBYE_MS, () => {
      for (const connection of this.members) connection.destroy();
    });
    await emptied;
    timer.cancel();
  }

  protected abstract write(outputs: Output[]): void;

  protected abstract sayGoodbye(connection: C): void;

  protected admit(open: OpenSocket, create: (socket: Socket) => C): C {
    const callback = (sizeBytes: number): boolean => {
      const readsOn = connection.read(readBuffer, sizeBytes);
      if (readsOn && sizeBytes >= BULK_READ_BYTES && this.flushedCount <= FEW_SOCKETS) this.worker.turn();
      return readsOn;
    };
    const connection = create(open({ buffer: readBuffer.bytes, callback }));
    this.members.add(connection);
    this.tickTimer ??= this.worker.clock.setTimer(TICK_MS, this.onTimer);
    if (this.whenEmpty !== undefined) connection.destroy();
    return connection;
  }

  protected tick(nowMs: number): void {
    for (const connection of this.members) connection.tick(nowMs);
  }

  private readonly onTimer = (): void => {
    const { clock } = this.worker;
    this.tick(clock.now());
    this.tickTimer = this.members.size > 0 ? clock.setTimer(TICK_MS, this.onTimer) : undefined;
  };
}
