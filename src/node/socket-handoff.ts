/**
 * Moves accepted sockets to other threads. A `net.Socket` that Node transfers has no `onread`, and one that has been
 * read, as the door's are, is refused. So only its TCP handle travels, and the other thread wraps that anew.
 */
import net from 'node:net';
import { MessageChannel, type MessagePort, type Transferable } from 'node:worker_threads';

type Handle = Transferable & { readonly fd: number; readStop(): number };

interface Handed {
  /** Names the listener. */
  readonly label: string;
  /** Missing if the socket was lost. */
  readonly handle?: Handle;
}

const innerOf = (socket: net.Socket) => socket as unknown as { _handle: Handle | null };

/** For a socket that has been read here and is to be handed on. Pausing it would let Node read ahead. */
export const stopReading = (socket: net.Socket): void => void innerOf(socket)._handle?.readStop();

/** The main thread's end. */
export class Handoff {
  /** What each thread passes to `receiveSockets`. */
  readonly ports: MessagePort[];
  private readonly channels: MessageChannel[];

  constructor(threadCount: number) {
    this.channels = Array.from({ length: threadCount }, () => new MessageChannel());
    this.ports = this.channels.map(({ port2 }) => port2);
  }

  /** Takes over a socket that is not being read. If that thread has ended, the socket is closed. */
  send(thread: number, socket: net.Socket, label: string): void {
    const port = this.channels[thread].port1;
    if (!transfer(port, socket, label)) port.postMessage({ label } satisfies Handed);
    socket.destroy();
  }

  close(): void {
    for (const { port1 } of this.channels) port1.close();
  }
}

/** Fails if the socket has closed, or if no descriptor is left for the copy that Node makes. */
function transfer(port: MessagePort, socket: net.Socket, label: string): boolean {
  const inner = innerOf(socket);
  const handle = inner._handle;
  if (handle === null || socket.destroyed) return false;
  port.postMessage({ label, handle } satisfies Handed, [handle]);
  // Node does not throw: the only sign of success is that it has closed the original.
  if (handle.fd >= 0) return false;
  inner._handle = null;
  return true;
}

/**
 * Calls `accept` once for each `send` to this thread. It must call `open` once, and then owns the socket.
 * A socket that was lost on the way only emits `close`.
 */
export function receiveSockets(
  port: MessagePort,
  accept: (open: (onread: net.OnReadOpts) => net.Socket, label: string) => void,
): void {
  port.on('message', ({ label, handle }: Handed) => {
    if (handle === undefined) accept(() => new net.Socket().destroy(), label);
    else accept((onread) => new net.Socket({ handle, onread } as unknown as net.SocketConstructorOpts), label);
  });
}
