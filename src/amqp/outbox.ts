import type { Duplex } from 'node:stream';
import { sizeOf } from '../codec/message.ts';
import type { MessageSource } from '../queue/wire/to-connection.ts';
import type { Region } from '../shared-memory/region.ts';
import { endpointsOf } from '../transport/endpoints.ts';
import { SocketWriter } from '../transport/socket-writer.ts';
import { WebSocketWriter } from '../transport/websocket.ts';
import type { Addressee, Composer } from './composer.ts';

/** A client that goes on asking without reading the answers is not read either, from this much on. */
const MAX_UNREAD_REPLY_BYTES = 32 * 1024 * 1024;
/** The size of a fetched message is known only when it comes, so this many can overshoot that limit. */
const MAX_OPEN_FETCHES = 16;
const USUAL_WEIGHT = 0.25;

export interface Recipient extends Addressee {
  /** Bytes that have been handed to the socket, for which its queue has not had credit back. */
  owedBytes: number;
  /** The socket has taken all that it was given. */
  repay(): void;
}

/** Encoded frames, perhaps followed by one message's content; or else a run of deliveries. */
interface Item {
  readonly frames: Buffer | undefined;
  readonly channel: number;
  readonly to: Recipient | undefined;
  readonly firstTag: number;
  readonly isRedelivered: boolean;
  readonly region: Region | undefined;
  /** Its messages are `messages[start..end]`. */
  readonly start: number;
  end: number;
}

export interface OutboxHost {
  /** Has `flush` called before the turn ends, which is as long as the messages stay valid. */
  needsFlush(outbox: Outbox): void;
  /** Roughly how much all outboxes hold. */
  pendingBytes: number;
}

/** What one turn has for one connection, in order. It becomes a single write. */
export class Outbox {
  readonly writer: SocketWriter;
  frameMax = 0;
  /** A moving average of the deliveries in one write. */
  usualBytes = 0;
  private items: Item[] = [];
  private messages: number[] = [];
  private messageCount = 0;
  private unreadReplyBytes = 0;
  private readonly debtors = new Set<Recipient>();
  private endsSocket = false;
  private openFetches = 0;
  private readonly waitingFetches: (() => void)[] = [];

  constructor(
    socket: Duplex,
    private readonly host: OutboxHost,
  ) {
    const Writer = endpointsOf(socket).isWebSocket ? WebSocketWriter : SocketWriter;
    this.writer = new Writer(socket, () => this.drained());
  }

  get isClogged(): boolean {
    return this.unreadReplyBytes > MAX_UNREAD_REPLY_BYTES;
  }

  send(frames: Buffer): void {
    this.add(frames, 0, undefined, 0, false, undefined);
    this.unreadReplyBytes += frames.length;
  }

  sendWithContent(frames: Buffer, channel: number, region: Region, message: number): void {
    this.add(frames, channel, undefined, 0, false, region).end++;
    this.messages[this.messageCount++] = message;
    this.unreadReplyBytes += frames.length + sizeOf(region, message);
  }

  /** Calls `ask` once there is room for the message that it asks for. `endFetch` follows the answer. */
  beginFetch(ask: () => void): void {
    this.waitingFetches.push(ask);
    this.admitFetches();
  }

  endFetch(): void {
    this.openFetches--;
    this.admitFetches();
  }

  deliver(to: Recipient, firstTag: number, count: number, isRedelivered: boolean, source: MessageSource): void {
    const { messages } = this;
    const first = source.message();
    // The messages of a run lie in one region.
    const { region } = source;
    let item = this.items.length > 0 ? this.items[this.items.length - 1] : undefined;
    const continues = item?.to === to && item.region === region && item.isRedelivered === isRedelivered;
    if (item === undefined || !continues || item.firstTag + item.end - item.start !== firstTag) {
      item = this.add(undefined, to.channel, to, firstTag, isRedelivered, region);
    }
    let at = this.messageCount;
    messages[at++] = first;
    for (let i = 1; i < count; i++) messages[at++] = source.message();
    this.messageCount = item.end = at;
    this.host.pendingBytes += count * sizeOf(region, first);
  }

  /** Closes the socket's writing side after what has been sent. */
  end(frames: Buffer): void {
    this.send(frames);
    this.endsSocket = true;
  }

  /** Returns the size of the deliveries among what it wrote. */
  flush(composer: Composer): number {
    const { items, messages } = this;
    let deliveredBytes = 0;
    composer.begin(this.writer, this.frameMax);
    for (const { frames, channel, to, firstTag, isRedelivered, region, start, end } of items) {
      if (frames !== undefined) composer.frames(frames);
      if (region === undefined) continue;
      if (to === undefined) composer.content(channel, region, messages[start]);
      else {
        const sizeBytes = composer.deliveries(to, firstTag, isRedelivered, region, messages, start, end);
        to.owedBytes += sizeBytes;
        deliveredBytes += sizeBytes;
      }
    }
    composer.end();
    const { isBackedUp } = this.writer;
    for (const { to } of items) {
      if (to === undefined) continue;
      if (isBackedUp) this.debtors.add(to);
      else to.repay();
    }
    if (!isBackedUp) this.unreadReplyBytes = 0;
    this.items = [];
    this.messageCount = 0;
    this.admitFetches();
    if (this.endsSocket) this.writer.end();
    if (deliveredBytes > 0) this.usualBytes += Math.round((deliveredBytes - this.usualBytes) * USUAL_WEIGHT);
    return deliveredBytes;
  }

  /** Gives up memory that a burst needed. */
  shrink(): void {
    if (this.messageCount === 0 && this.messages.length > 16) this.messages = [];
  }

  private add(
    frames: Buffer | undefined,
    channel: number,
    to: Recipient | undefined,
    firstTag: number,
    isRedelivered: boolean,
    region: Region | undefined,
  ): Item {
    const start = this.messageCount;
    const item: Item = { frames, channel, to, firstTag, isRedelivered, region, start, end: start };
    if (this.items.push(item) === 1) this.host.needsFlush(this);
    return item;
  }

  private drained(): void {
    this.unreadReplyBytes = 0;
    for (const debtor of this.debtors) debtor.repay();
    this.debtors.clear();
    this.admitFetches();
  }

  private admitFetches(): void {
    while (this.waitingFetches.length > 0 && this.openFetches < MAX_OPEN_FETCHES && !this.isClogged) {
      this.openFetches++;
      this.waitingFetches.shift()?.();
    }
  }
}
