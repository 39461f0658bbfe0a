import type { Duplex } from 'node:stream';
import { copy, Region } from '../shared-memory/region.ts';
import { SocketWriter } from '../transport/socket-writer.ts';
import type { Stage } from './stage.ts';

/** Scattered ranges are gathered into writes of this size. A range at least a quarter as long goes by itself. */
const GATHER_BYTES = 256 * 1024;
const gathered = Region.ofSize(GATHER_BYTES);

interface WriteInProgress {
  readonly _writableState: { readonly writelen: number };
  readonly _handle: { readonly writeQueueSize: number } | null;
}

export interface OutputHost {
  readonly stage: Stage;
  /** Has `flush` called before the stage is cleared. */
  needsFlush(output: Output): void;
  /** Roughly how much all outputs hold. */
  pendingBytes: number;
}

/** What one Redis client is about to be sent, as ranges of the stage. */
export class Output {
  readonly writer: SocketWriter;
  bytesOut = 0;
  private readonly ranges: number[] = [];
  private rangeWords = 0;
  /** Defined while messages must not come between the parts of a reply. */
  private heldPushes: Buffer[] | undefined;
  private heldBytes = 0;
  /** True while replies wait among them. */
  private isHoldingAll = false;

  /** `changed` is called when the client has fallen further behind, or has caught up. */
  constructor(
    private readonly socket: Duplex,
    private readonly host: OutputHost,
    private readonly changed: () => void,
  ) {
    this.writer = new SocketWriter(socket, changed);
  }

  /** What waits for the client to read it. A socket counts a write in full until the kernel has taken the last of it. */
  get unreadBytes(): number {
    const { writableLength, _writableState, _handle } = this.socket as Duplex & WriteInProgress;
    return writableLength - _writableState.writelen + (_handle?.writeQueueSize ?? 0);
  }

  /** What the client has yet to take. */
  get queuedBytes(): number {
    return this.unreadBytes + this.heldBytes;
  }

  /** What dropping the client would free. */
  get memoryBytes(): number {
    return this.socket.writableLength + this.heldBytes;
  }

  /** Adds what has been put on the stage since `start`. */
  addFrom(start: number): void {
    this.add(start, this.host.stage.at);
  }

  addBytes(bytes: Uint8Array): void {
    const start = this.host.stage.at;
    this.host.stage.bytes(bytes);
    if (this.isHoldingAll) this.addPush(start, this.host.stage.at);
    else this.addFrom(start);
  }

  addPush(start: number, end: number): void {
    if (this.heldPushes === undefined) this.add(start, end);
    else if (!this.socket.destroyed) {
      this.heldPushes.push(this.host.stage.keep(start, end));
      this.heldBytes += end - start;
      this.changed();
    }
  }

  holdPushes(): void {
    this.heldPushes ??= [];
  }

  holdAll(): void {
    this.holdPushes();
    this.isHoldingAll = true;
  }

  release(): void {
    this.isHoldingAll = false;
    for (const bytes of this.heldPushes ?? []) this.addBytes(bytes);
    this.heldPushes = undefined;
    this.heldBytes = 0;
  }

  flush(): void {
    const { ranges, rangeWords, writer } = this;
    const { region } = this.host.stage;
    let at = 0;
    for (let i = 0; i < rangeWords; i += 2) {
      const start = ranges[i];
      const sizeBytes = ranges[i + 1] - start;
      const isAlone = rangeWords === 2 || sizeBytes * 4 >= GATHER_BYTES;
      if (at > 0 && (isAlone || at + sizeBytes > GATHER_BYTES)) {
        writer.write(gathered, 0, at);
        at = 0;
      }
      if (isAlone) this.writeRange(start, start + sizeBytes);
      else {
        copy(region, start, sizeBytes, gathered, at);
        at += sizeBytes;
      }
    }
    if (at > 0) writer.write(gathered, 0, at);
    this.rangeWords = 0;
    if (writer.isBackedUp) this.changed();
  }

  private writeRange(start: number, end: number): void {
    const { stage } = this.host;
    const at = this.writer.writeAtOnce(stage.region, start, end);
    if (at === end) return;
    const rest = stage.keep(start, end).subarray(at - start);
    this.writer.queue([rest], rest.buffer);
  }

  private add(start: number, end: number): void {
    const { ranges, rangeWords } = this;
    this.host.pendingBytes += end - start;
    this.bytesOut += end - start;
    if (rangeWords > 0 && ranges[rangeWords - 1] === start) {
      ranges[rangeWords - 1] = end;
      return;
    }
    ranges[rangeWords] = start;
    ranges[rangeWords + 1] = end;
    this.rangeWords += 2;
    if (rangeWords === 0) this.host.needsFlush(this);
  }
}
