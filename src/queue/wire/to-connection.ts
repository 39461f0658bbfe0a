/** The records from a partition to a worker's connection half: how each is written, and how it is read. */
import { pack, unpack } from 'msgpackr';
import type { LinkReader, LinkWriter } from '../../shared-memory/link.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { Fetched, Reply } from './calls.ts';

/** For each run: consumer slot, first seq, count and redelivered flag, messages... */
const DELIVER = 7;
/** call id */
const FENCED = 8;
/** call id, its form, and then the packed reply or, for a get, three fields and the message */
const REPLY = 9;
/** publisher id, ticket, verdict, message. It comes before the answer to the fence that covers the message. */
const VERDICT = 10;
/** consumer slot, notice */
const NOTICE = 11;

const ReplyForm = { PACKED: 0, FETCHED: 1 } as const;

/** Why a partition did not simply take a message. */
export const Verdict = {
  /** A full queue rejected it. Other queues may have taken it. */
  REFUSED: 0,
  /** It is mandatory, and its queues here have gone. */
  NO_QUEUE: 1,
  /** It is immediate, and no consumer here could take it. */
  NO_CONSUMER: 2,
} as const;
export type Verdict = (typeof Verdict)[keyof typeof Verdict];

export const Notice = {
  /** The consumer's queue has been deleted. */
  CANCELLED: 0,
  /** There is a message for the consumer, but its channel's prefetch window is full. It waits to be adjusted. */
  STARVED: 1,
  /** From another worker's connection half, and for no one consumer: see `Courtesy`. */
  COURTESY: 2,
} as const;
export type Notice = (typeof Notice)[keyof typeof Notice];

export class ToConnection {
  constructor(private readonly link: LinkWriter) {}

  deliver(slot: number, seq: number, isRedelivered: boolean, region: Region, offset: number): void {
    this.beginRun(slot, seq, 1, isRedelivered);
    this.link.message(region, offset);
  }

  /** Messages that all lie in the arena, at `offsets[start..end]`. */
  deliverRun(slot: number, seq: number, isRedelivered: boolean, offsets: Int32Array, start: number, end: number): void {
    this.beginRun(slot, seq, end - start, isRedelivered);
    this.link.messages(offsets, start, end);
  }

  fenced(callId: number): void {
    this.link.begin(FENCED);
    this.link.word(callId);
  }

  reply(callId: number, reply: Reply): void {
    this.link.begin(REPLY);
    this.link.word(callId);
    this.link.word(ReplyForm.PACKED);
    this.link.bytes(pack(reply));
  }

  /** The reply to a get that found a message. */
  fetched(callId: number, { seq, isRedelivered, messageCount }: Fetched, region: Region, offset: number): void {
    const { link } = this;
    link.begin(REPLY);
    link.word(callId);
    link.word(ReplyForm.FETCHED);
    link.integer(seq);
    link.word(isRedelivered ? 1 : 0);
    link.integer(messageCount);
    link.message(region, offset);
  }

  verdict(publisherId: number, ticket: number, verdict: Verdict, region: Region, offset: number): void {
    this.link.begin(VERDICT);
    this.link.word(publisherId);
    this.link.word(ticket);
    this.link.word(verdict);
    this.link.message(region, offset);
  }

  notice(slot: number, notice: Notice): void {
    this.link.begin(NOTICE);
    this.link.word(slot);
    this.link.word(notice);
  }

  private beginRun(slot: number, seq: number, count: number, isRedelivered: boolean): void {
    const { link } = this;
    if (!link.continues(DELIVER, this)) link.begin(DELIVER, this);
    link.word(slot);
    link.integer(seq);
    link.word((count << 1) | (isRedelivered ? 1 : 0));
  }
}

/** Yields the messages of a run, one for each call. */
export type MessageSource = Pick<LinkReader, 'message' | 'region'>;

export interface ConnectionInbox {
  /** Must take `count` messages from the source. */
  deliver(slot: number, seq: number, count: number, isRedelivered: boolean, source: MessageSource): void;
  fenced(callId: number): void;
  /** `offset` is -1 if no message came with it. */
  reply(callId: number, reply: Reply, region: Region, offset: number): void;
  verdict(publisherId: number, ticket: number, verdict: Verdict, region: Region, offset: number): void;
  notice(slot: number, notice: Notice): void;
}

function readDeliveries(link: LinkReader, inbox: ConnectionInbox): void {
  while (link.hasMore) {
    const slot = link.word();
    const seq = link.integer();
    const word = link.word();
    inbox.deliver(slot, seq, word >> 1, (word & 1) === 1, link);
  }
}

const readFetched = (link: LinkReader): Fetched => ({
  seq: link.integer(),
  isRedelivered: link.word() === 1,
  messageCount: link.integer(),
});

export function readForConnection(type: number, link: LinkReader, inbox: ConnectionInbox): void {
  if (type === DELIVER) readDeliveries(link, inbox);
  else if (type === FENCED) inbox.fenced(link.word());
  else if (type === NOTICE) inbox.notice(link.word(), link.word() as Notice);
  else if (type === REPLY) {
    const callId = link.word();
    const isFetched = link.word() === ReplyForm.FETCHED;
    const reply: Reply = isFetched ? { result: readFetched(link) } : unpack(link.bytes());
    const offset = isFetched ? link.message() : -1;
    inbox.reply(callId, reply, link.region, offset);
  } else {
    const [publisherId, ticket, verdict, offset] = [link.word(), link.word(), link.word(), link.message()];
    inbox.verdict(publisherId, ticket, verdict as Verdict, link.region, offset);
  }
}
