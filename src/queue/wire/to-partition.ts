/** The records from a worker's connection half to a partition: how each is written, and how it is read. */
import { pack, unpack } from 'msgpackr';
import type { Address } from '../../codec/parcel.ts';
import type { LinkReader, LinkWriter } from '../../shared-memory/link.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { Call } from './calls.ts';

/** partition, set id, and then queue handles, or ABROAD and packed addresses */
const DEFINE_SET = 1;
/** partition, publisher id, then for each message: target, ticket, message */
const PUBLISH = 2;
/** partition, call id, what to wait for. Answered once all that came before it has taken effect. */
const FENCE = 3;
/** partition, queue handle, consumer slot, then for each run: seq, count and outcome */
const SETTLE = 4;
/** consumer slot, bytes that have left for its socket */
const CREDIT = 5;
/** partition, call id, its form, and then the packed call or, for a get, the queue's handle and whether it needs no ack */
const CALL = 6;

const ABROAD = -1;
const CallForm = { PACKED: 0, WITH_MEMORY: 1, GET: 2 } as const;

export const isForPartition = (type: number): boolean => type <= CALL;

/** What became of a delivery. */
export const Outcome = {
  ACKED: 0,
  /** Rejected without requeue. */
  DISCARDED: 1,
  /** Rejected with requeue. */
  REJECTED: 2,
  /** Unacknowledged when its channel closed or recovered. */
  ABANDONED: 3,
} as const;
export type Outcome = (typeof Outcome)[keyof typeof Outcome];

/** What a fence waits for. */
export const Wait = {
  EFFECT: 0,
  /** Also for the log, unless the disk is full. */
  LOG_IF_POSSIBLE: 1,
  LOG: 2,
} as const;
export type Wait = (typeof Wait)[keyof typeof Wait];

/** The slot of a delivery that came from `basic.get`, or whose consumer has gone. */
export const NO_SLOT = -1;

/** Whom a delivery was made to. */
export interface Holder {
  readonly port: ToPartition;
  readonly queueHandle: number;
  readonly slot: number;
}

export class ToPartition {
  constructor(
    private readonly link: LinkWriter,
    private readonly partition: number,
  ) {}

  defineSet(setId: number, handles: number[]): void {
    this.begin(DEFINE_SET).word(setId);
    for (const handle of handles) this.link.word(handle);
  }

  defineRemoteSet(setId: number, addresses: Address[]): void {
    this.begin(DEFINE_SET).word(setId);
    this.link.word(ABROAD);
    this.link.bytes(pack(addresses));
  }

  /** `from` is one object for each publisher and partition. */
  publish(
    from: { readonly publisherId: number },
    target: number,
    ticket: number,
    region: Region,
    offset: number,
  ): void {
    const { link } = this;
    if (!link.continues(PUBLISH, from)) this.begin(PUBLISH, from).word(from.publisherId);
    link.word(target);
    link.word(ticket);
    link.message(region, offset);
  }

  fence(callId: number, wait: Wait): void {
    this.begin(FENCE).word(callId);
    this.link.word(wait);
  }

  settle(holder: Holder, seq: number, count: number, outcome: Outcome): void {
    const { link } = this;
    if (!link.continues(SETTLE, holder)) {
      this.begin(SETTLE, holder).word(holder.queueHandle);
      link.word(holder.slot);
    }
    link.integer(seq);
    link.word((count << 2) | outcome);
  }

  credit(slot: number, sizeBytes: number): void {
    this.link.begin(CREDIT);
    this.link.word(slot);
    this.link.word(sizeBytes);
  }

  call(callId: number, call: Call, memory: SharedArrayBuffer | undefined): void {
    const link = this.begin(CALL);
    link.word(callId);
    if (call.name === 'get') {
      link.word(CallForm.GET);
      link.word(call.queue);
      link.word(call.noAck ? 1 : 0);
      return;
    }
    link.word(memory === undefined ? CallForm.PACKED : CallForm.WITH_MEMORY);
    link.bytes(pack(call));
    if (memory !== undefined) link.attach(memory);
  }

  private begin(type: number, subject?: object): LinkWriter {
    this.link.begin(type, subject);
    this.link.word(this.partition);
    return this.link;
  }
}

/** Handles what one worker sends to the partitions of this one. */
export interface PartitionInbox {
  defineSet(partition: number, setId: number, handles: number[]): void;
  defineRemoteSet(partition: number, setId: number, addresses: Address[]): void;
  publish(partition: number, publisherId: number, target: number, ticket: number, region: Region, offset: number): void;
  /** Follows the last `publish` of a record. */
  endPublishes(partition: number): void;
  fence(partition: number, callId: number, wait: Wait): void;
  settle(partition: number, queueHandle: number, slot: number, seq: number, count: number, outcome: Outcome): void;
  credit(slot: number, sizeBytes: number): void;
  call(partition: number, callId: number, call: Call, memory: SharedArrayBuffer | undefined): void;
}

function readPublishes(partition: number, link: LinkReader, inbox: PartitionInbox): void {
  const publisherId = link.word();
  while (link.hasMore) {
    const target = link.word();
    const ticket = link.word();
    const offset = link.message();
    inbox.publish(partition, publisherId, target, ticket, link.region, offset);
  }
  inbox.endPublishes(partition);
}

function readSettlements(partition: number, link: LinkReader, inbox: PartitionInbox): void {
  const queueHandle = link.word();
  const slot = link.word();
  while (link.hasMore) {
    const seq = link.integer();
    const word = link.word();
    inbox.settle(partition, queueHandle, slot, seq, word >> 2, (word & 3) as Outcome);
  }
}

function readSet(partition: number, link: LinkReader, inbox: PartitionInbox): void {
  const setId = link.word();
  const handles = [link.word()];
  if (handles[0] === ABROAD) inbox.defineRemoteSet(partition, setId, unpack(link.bytes()));
  else {
    while (link.hasMore) handles.push(link.word());
    inbox.defineSet(partition, setId, handles);
  }
}

function readCall(partition: number, link: LinkReader, inbox: PartitionInbox): void {
  const callId = link.word();
  const form = link.word();
  const memory = form === CallForm.WITH_MEMORY ? link.attachment() : undefined;
  const call: Call =
    form === CallForm.GET ? { name: 'get', queue: link.word(), noAck: link.word() === 1 } : unpack(link.bytes());
  inbox.call(partition, callId, call, memory);
}

export function readForPartition(type: number, link: LinkReader, inbox: PartitionInbox): void {
  const first = link.word();
  if (type === PUBLISH) readPublishes(first, link, inbox);
  else if (type === SETTLE) readSettlements(first, link, inbox);
  else if (type === CREDIT) inbox.credit(first, link.word());
  else if (type === FENCE) inbox.fence(first, link.word(), link.word() as Wait);
  else if (type === CALL) readCall(first, link, inbox);
  else readSet(first, link, inbox);
}
