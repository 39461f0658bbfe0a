/**
 * Moves accepted sockets to worker threads, unread. Node 20 cannot transfer a socket, and where Node can, the socket
 * has no `onread`. So the descriptor travels over a Unix socket opened as an IPC pipe, as it does to a child process.
 * Each hand-off is one byte, which names the listener, with the descriptor attached;
 * a byte that arrives alone stands for a lost socket.
 */
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import net from 'node:net';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { makeSocketFolder, type SocketFolder } from './socket-folder.ts';

interface Handle {
  readonly fd: number;
  readStop(): number;
  close(): void;
}

interface WriteRequest {
  oncomplete(status: number): void;
}

interface IpcPipe extends Handle {
  /** The handle that came with the latest read. */
  pendingHandle?: Handle;
  open(fd: number): number;
  writeUtf8String(request: WriteRequest, text: string, handle?: Handle): number;
}

interface Bindings {
  binding(name: 'pipe_wrap'): { Pipe: new (type: number) => IpcPipe; constants: { IPC: number } };
  binding(name: 'stream_wrap'): { WriteWrap: new () => WriteRequest };
}

const { Pipe, constants } = (process as unknown as Bindings).binding('pipe_wrap');
const { WriteWrap } = (process as unknown as Bindings).binding('stream_wrap');

const handleOf = (socket: net.Socket): Handle | undefined =>
  (socket as unknown as { _handle: Handle | null })._handle ?? undefined;

/** For a socket that has been read here and is to be handed on. Pausing it would let Node read ahead. */
export const stopReading = (socket: net.Socket): void => void handleOf(socket)?.readStop();

const socketOver = (handle: Handle, options: { onread: net.OnReadOpts; manualStart?: boolean }): net.Socket =>
  new net.Socket({ handle, ...options } as unknown as net.SocketConstructorOpts);

const pipePath = (folder: string, workerIndex: number): string => join(folder, String(workerIndex));

/** The main thread's end of one worker's pipe. */
class Sender {
  readonly #pipe: IpcPipe = new Pipe(constants.IPC);
  /** Node cannot accept in IPC mode, so `#pipe` borrows this socket's descriptor, and the socket stays idle. */
  readonly #accepted: net.Socket;

  constructor(accepted: net.Socket) {
    this.#accepted = accepted;
    const status = this.#pipe.open((handleOf(accepted) as Handle).fd);
    if (status !== 0) throw new Error(`cannot open a hand-off pipe: libuv error ${status}`);
  }

  send(socket: net.Socket, label: string): void {
    this.#write(label, handleOf(socket), (status) => {
      // The worker has a descriptor of its own by now, or never will. Closing ours leaves the connection open.
      socket.destroy();
      if (status !== 0) this.#write(label, undefined, () => {});
    });
  }

  /**
   * Both wrappers close the same descriptor number, and another thread may be given that number in between.
   * So the second one closes only once a placeholder has taken the number back.
   */
  close(): void {
    const { fd } = this.#pipe;
    this.#pipe.close();
    const placeholders: number[] = [];
    do placeholders.push(openSync(devNull, 'r'));
    while (placeholders[placeholders.length - 1] < fd);
    for (const placeholder of placeholders) {
      if (placeholder === fd) this.#accepted.destroy();
      else closeSync(placeholder);
    }
  }

  /** A write without a handle may succeed at once, and then `done` is not called. */
  #write(label: string, handle: Handle | undefined, done: (status: number) => void): void {
    const request = new WriteWrap();
    request.oncomplete = done;
    const status = this.#pipe.writeUtf8String(request, label, handle);
    if (status !== 0) done(status);
  }
}

export class HandoffServer {
  /** What the workers pass to `receiveSockets`. */
  readonly path: string;
  readonly #folder: SocketFolder = makeSocketFolder();
  readonly #listeners: net.Server[];
  readonly #connected: Promise<void>;
  #senders: (Sender | undefined)[] = [];

  static async open(workerCount: number): Promise<HandoffServer> {
    const server = new HandoffServer(workerCount);
    try {
      await Promise.all(server.#listeners.map((listener) => once(listener, 'listening')));
      return server;
    } catch (error) {
      server.close();
      throw error;
    }
  }

  private constructor(workerCount: number) {
    this.path = this.#folder.path;
    this.#listeners = Array.from({ length: workerCount }, (_, workerIndex) =>
      net.createServer({ pauseOnConnect: true }).listen(pipePath(this.path, workerIndex)),
    );
    const arrivals = this.#listeners.map((listener, workerIndex) => this.#admit(listener, workerIndex));
    this.#connected = Promise.all(arrivals).then(() => this.#folder.remove());
  }

  /** Resolves once every worker has connected and the folder is gone. */
  connected(): Promise<void> {
    return this.#connected;
  }

  /** Takes over a socket that was accepted with `pauseOnConnect`. Without a pipe to that worker, it is closed. */
  send(workerIndex: number, socket: net.Socket, label = '.'): void {
    const sender = this.#senders[workerIndex];
    if (sender) sender.send(socket, label);
    else socket.destroy();
  }

  close(): void {
    for (const listener of this.#listeners) listener.close();
    for (const sender of this.#senders) sender?.close();
    this.#senders = [];
    this.#folder.remove();
  }

  #admit(listener: net.Server, workerIndex: number): Promise<void> {
    return new Promise((resolve) => {
      listener.once('connection', (accepted) => {
        listener.close();
        this.#senders[workerIndex] = new Sender(accepted);
        resolve();
      });
    });
  }
}

/**
 * Calls `accept` once for each `send` to this worker. It must call `open` once, and then owns the socket.
 * A socket that was lost on the way, as when descriptors run out, only emits `close`.
 */
export async function receiveSockets(
  path: string,
  workerIndex: number,
  accept: (open: (onread: net.OnReadOpts) => net.Socket, label: string) => void,
): Promise<{ close(): void }> {
  const pipe = new Pipe(constants.IPC);
  const buffer = Buffer.alloc(64);
  // The kernel ends a read at a byte that carries a descriptor, so only the last byte can have one.
  const callback = (byteCount: number): boolean => {
    const handle = pipe.pendingHandle;
    pipe.pendingHandle = undefined;
    const labels = [...buffer.toString('latin1', 0, byteCount)];
    const label = handle && labels.pop();
    for (const lost of labels) accept(() => new net.Socket().destroy(), lost);
    if (handle) accept((onread) => socketOver(handle, { onread }), label as string);
    return true;
  };
  const channel = socketOver(pipe, { onread: { buffer, callback }, manualStart: true });
  await once(channel.connect(pipePath(path, workerIndex)), 'connect');
  return { close: () => void channel.destroy() };
}
