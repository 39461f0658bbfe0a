import { EventEmitter } from 'node:events';
import type { Life } from './world.ts';

interface OnRead {
  readonly buffer: Buffer;
  callback(sizeBytes: number): boolean;
}

/**
 * The broker's end of a connection. The client's bytes arrive late and cut anywhere. The broker's are seen the moment
 * that they are written, so that the model knows of every confirm and delivery before a crash, but the write
 * completes only when a reader of the given speed would have taken them.
 */
export class FakeSocket extends EventEmitter {
  readonly remoteAddress = '127.0.0.1';
  readonly remotePort = 1;
  writable = true;
  isClosed = false;
  private readonly unread: Buffer[] = [];
  private isPaused = false;
  private isReadDue = false;
  private isHungUp = false;
  private readonly completeWrite: (run: () => void) => void;

  constructor(
    private readonly life: Life,
    private readonly onread: OnRead,
    writeMs: number,
    private readonly received: (bytes: Uint8Array) => void,
  ) {
    super();
    this.completeWrite = life.inOrder(writeMs);
  }

  get isAllRead() {
    return this.unread.length === 0;
  }

  send(...pieces: Buffer[]) {
    this.unread.push(...pieces);
    this.readSoon();
  }

  /** What has been sent still arrives, and the client sees nothing more. */
  hangUp() {
    this.isHungUp = true;
    this.readSoon();
  }

  write(bytes: Uint8Array, done?: () => void) {
    if (!this.isHungUp && !this.life.isOver) this.received(bytes);
    if (done !== undefined) this.completeWrite(done);
  }

  resume() {
    this.isPaused = false;
    this.readSoon();
  }

  end() {
    this.destroy();
  }

  destroy() {
    if (!this.writable) return;
    this.writable = false;
    this.completeWrite(() => {
      this.isClosed = true;
      this.emit('close');
    });
  }

  cork() {}

  uncork() {}

  private readSoon() {
    if (this.isReadDue || this.isPaused || (this.isAllRead && !this.isHungUp)) return;
    this.isReadDue = true;
    this.life.soon(0.2, () => {
      this.isReadDue = false;
      if (this.isAllRead) this.destroy();
      if (this.writable) this.read();
    });
  }

  private read() {
    const { unread, onread } = this;
    const { random } = this.life.world;
    const limit = random.chance(0.5) ? onread.buffer.length : random.between(1, random.pick([20, 2000, 60_000]));
    let sizeBytes = 0;
    while (unread.length > 0 && sizeBytes < limit) {
      const count = unread[0].copy(onread.buffer, sizeBytes, 0, Math.min(unread[0].length, limit - sizeBytes));
      sizeBytes += count;
      if (count === unread[0].length) unread.shift();
      else unread[0] = unread[0].subarray(count);
    }
    this.isPaused = !onread.callback(sizeBytes);
    this.readSoon();
  }
}
