// Connections without a kernel, which move bytes only when they are told to. Importing this replaces `net.connect`.
import { EventEmitter } from 'node:events';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import net from 'node:net';
import { uncounted } from './copy-counter.ts';

/** Above any real descriptor. */
const FIRST_FD = 1_000_000;
const MAX_PIECES = 100_000;

const brokerEnds: End[] = [];
/** What the broker has written and no client has seen: made beforehand, so that writing allocates nothing. */
const written = {
  bytes: Buffer.alloc(64 * 2 ** 20),
  size: 0,
  fds: new Int32Array(MAX_PIECES),
  ends: new Int32Array(MAX_PIECES),
  count: 0,
};
const sent = new Map<End, Buffer[]>();

export const wire = {
  /** The broker's calls that would have been system calls. */
  writeCount: 0,
  /** Set by whoever is to take the next connections. */
  accept(_open: (onread) => End) {},

  get hasInput() {
    return sent.size > 0;
  },

  /** All that the clients have sent. The broker gets it when the result is called. */
  takeInput() {
    const input = [...sent].map(([end, pieces]) => ({ end, bytes: Buffer.concat(pieces) }));
    sent.clear();
    return () => {
      for (const { end, bytes } of input) end.receive(bytes);
    };
  },

  /** Gives the clients all that the broker has written. */
  deliverOutput() {
    const { bytes, fds, ends, count } = written;
    written.size = written.count = 0;
    for (let n = 0; n < count; n++) brokerEnds[fds[n] - FIRST_FD].other.receive(bytes.subarray(ends[n - 1], ends[n]));
  },
};

class End extends EventEmitter {
  readonly remoteAddress = '127.0.0.1';
  readonly remotePort = 1;
  writable = true;
  other!: End;
  private unread = Buffer.alloc(0);
  private isPaused = false;

  constructor(private readonly onread) {
    super();
  }

  receive(bytes: Buffer) {
    this.unread = this.unread.length > 0 ? uncounted(() => Buffer.concat([this.unread, bytes])) : bytes;
    while (this.unread.length > 0 && this.writable && !this.isPaused) {
      const sizeBytes = uncounted(() => this.unread.copy(this.onread.buffer));
      this.unread = this.unread.subarray(sizeBytes);
      this.isPaused = !this.onread.callback(sizeBytes);
    }
  }

  resume() {
    this.isPaused = false;
    queueMicrotask(() => this.receive(Buffer.alloc(0)));
  }

  end() {
    this.destroy();
  }

  destroy() {
    if (this.writable) queueMicrotask(() => this.emit('close'));
    this.writable = false;
  }
}

class ClientEnd extends End {
  /** Keeps the benchmark's clients from looking for a descriptor. */
  readonly connecting = true;

  setNoDelay() {
    return this;
  }

  write(bytes: Buffer, done?: () => void) {
    sent.getOrInsertComputed(this.other, () => []).push(Buffer.from(bytes));
    if (done) queueMicrotask(done);
  }
}

/** Its descriptor takes everything at once, as that of a client that keeps up does. */
class BrokerEnd extends End {
  readonly writableLength = 0;
  readonly _writableState = { writelen: 0 };
  readonly _handle = { fd: FIRST_FD + brokerEnds.push(this) - 1 };
}

function write(fd: number, pieces: Uint8Array[]) {
  const start = written.size;
  uncounted(() => {
    for (const piece of pieces) {
      written.bytes.fill(piece, written.size, written.size + piece.length);
      written.size += piece.length;
    }
  });
  written.fds[written.count] = fd;
  written.ends[written.count++] = written.size;
  wire.writeCount++;
  return written.size - start;
}

const { writeSync, writevSync } = fs;
fs.writeSync = (fd, bytes, ...range) => {
  if (fd < FIRST_FD) return writeSync(fd, bytes, ...range);
  const [start = 0, sizeBytes = bytes.length - start] = range;
  return write(fd, [bytes.subarray(start, start + sizeBytes)]);
};
fs.writevSync = (fd, pieces, ...rest) => (fd < FIRST_FD ? writevSync(fd, pieces, ...rest) : write(fd, pieces));
net.connect = (options) => {
  const client = new ClientEnd(options.onread);
  wire.accept((onread) => {
    client.other = new BrokerEnd(onread);
    client.other.other = client;
    return client.other;
  });
  return client;
};
syncBuiltinESMExports();
