import type { FramedSocket } from './framed-socket.ts';
import { Control } from './frames.ts';

/** A peer is given up after this many of our heartbeat intervals without a byte. */
const SILENT_HEARTBEATS = 3;

export interface Peer {
  readonly name: string;
  /** Rises with each start of that broker. */
  readonly boot: number;
  /** It closes the wire on a larger frame. */
  readonly maxFrameBytes: number;
}

export interface WireListener {
  /** The payload is valid during the call only. */
  frame(type: number, payload: Buffer): void;
  /** `backlogBytes` is back to 0. */
  drained(): void;
  /** Called once and last. Frames on their way, in either direction, may be lost. */
  closed(reason: string): void;
}

/** An authenticated duplex connection to one peer. Once it is closed, its methods do nothing. */
export class Wire {
  constructor(
    private readonly socket: FramedSocket,
    readonly peer: Peer,
    /** The other end, as `host:port`. */
    readonly address: string,
  ) {}

  get isTls(): boolean {
    return this.socket.isTls;
  }

  get sentBytes(): number {
    return this.socket.sentBytes;
  }

  get receivedBytes(): number {
    return this.socket.receivedBytes;
  }

  /** Written but not yet taken by the kernel. While it is above 0, a `drained` is to come. */
  get backlogBytes(): number {
    return this.socket.backlogBytes;
  }

  /**
   * `type` is below 0xff00. The pieces may lie in shared memory, and may be reused on return. Small frames are gathered
   * until `flush`.
   */
  send(type: number, pieces: Uint8Array[]): void {
    this.socket.send(type, pieces);
  }

  flush(): void {
    this.socket.flush();
  }

  /** No further frame comes until `resume`. */
  pause(): void {
    this.socket.pause();
  }

  resume(): void {
    this.socket.resume();
  }

  /** Tells the peer the reason, after what has been sent. The listener's `closed` is called before this returns. */
  close(reason: string): void {
    this.socket.close(reason);
  }
}

/**
 * Beats often enough for both ends, and closes a silent socket. Silence is counted in ticks, so that a stall of this
 * thread is not held against the peer, and not while paused, when its beats go unread.
 */
export function startHeartbeats(socket: FramedSocket, ownMs: number, peerMs: number): NodeJS.Timeout {
  const tickMs = Math.min(ownMs, peerMs) / 2;
  let { sentBytes, receivedBytes } = socket;
  let silentMs = 0;
  return setInterval(() => {
    silentMs = socket.isPaused || socket.receivedBytes > receivedBytes ? 0 : silentMs + tickMs;
    if (socket.sentBytes === sentBytes && socket.backlogBytes === 0) socket.send(Control.heartbeat, []);
    socket.flush();
    ({ sentBytes, receivedBytes } = socket);
    if (silentMs >= SILENT_HEARTBEATS * ownMs) socket.abort(`no heartbeat for ${SILENT_HEARTBEATS * ownMs} ms`);
  }, tickMs);
}
