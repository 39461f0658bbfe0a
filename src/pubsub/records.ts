/** The records that carry Pub/Sub between workers: how each is written, and how it is read. */
import { pack, unpack } from 'msgpackr';
import type { LinkReader, LinkWriter } from '../shared-memory/link.ts';
import type { Region } from '../shared-memory/region.ts';
import type { Head } from './network/posts.ts';

/**
 * batch id, then in any order but for a channel first:
 * - a channel: the complement of its size and shard flag, the index in the batch of its first message, its name;
 * - a message for the latest channel: its size, its payload.
 * Each record is answered by one COUNTS.
 */
const BROADCAST = 12;
/** batch id, then for each run of messages that had receivers: first index, length, receivers of each */
const COUNTS = 13;
/** question id, packed question */
const QUESTION = 14;
/** question id, packed answer */
const ANSWER = 15;
/** packed broker and head: another broker's answer, from the worker that has the links */
const RELAYED = 16;

export const isForHub = (type: number): boolean => type >= BROADCAST;

/** A name or a payload, at rest in the arena. */
export class Stretch {
  region!: Region;
  start = 0;
  sizeBytes = 0;

  set(region: Region, start: number, sizeBytes: number): this {
    this.region = region;
    this.start = start;
    this.sizeBytes = sizeBytes;
    return this;
  }
}

export class ToHub {
  constructor(private readonly link: LinkWriter) {}

  /** Returns true if that took a new record, in which the channel must then be named. */
  continueBatch(batch: { readonly id: number }): boolean {
    if (this.link.continues(BROADCAST, batch)) return false;
    this.link.begin(BROADCAST, batch);
    this.link.word(batch.id);
    return true;
  }

  channel(name: Stretch, isShard: boolean, index: number): void {
    this.link.word(~((name.sizeBytes << 1) | (isShard ? 1 : 0)));
    this.link.word(index);
    this.link.message(name.region, name.start);
  }

  payload(region: Region, start: number, sizeBytes: number): void {
    this.link.word(sizeBytes);
    this.link.message(region, start);
  }

  counts(batchId: number, triples: readonly number[]): void {
    this.link.begin(COUNTS);
    this.link.word(batchId);
    for (const word of triples) this.link.word(word);
  }

  question(id: number, question: unknown): void {
    this.packed(QUESTION, id, question);
  }

  answer(id: number, answer: unknown): void {
    this.packed(ANSWER, id, answer);
  }

  relayed(from: string, head: Head): void {
    this.link.begin(RELAYED);
    this.link.bytes(pack([from, head]));
  }

  private packed(type: number, id: number, value: unknown): void {
    this.link.begin(type);
    this.link.word(id);
    this.link.bytes(pack(value));
  }
}

export interface HubInbox {
  beginBroadcast(): void;
  channel(region: Region, start: number, sizeBytes: number, isShard: boolean, index: number): void;
  payload(region: Region, start: number, sizeBytes: number): void;
  endBroadcast(from: number, batchId: number): void;
  counted(batchId: number, index: number, length: number, receivers: number): void;
  endCounts(batchId: number): void;
  question(from: number, id: number, question: unknown): void;
  answer(id: number, answer: unknown): void;
  relayed(from: string, head: Head): void;
}

function readBroadcast(link: LinkReader, inbox: HubInbox): void {
  inbox.beginBroadcast();
  while (link.hasMore) {
    const word = link.word();
    const index = word < 0 ? link.word() : 0;
    const start = link.message();
    if (word < 0) inbox.channel(link.region, start, ~word >> 1, (~word & 1) === 1, index);
    else inbox.payload(link.region, start, word);
  }
}

export function readForHub(type: number, from: number, link: LinkReader, inbox: HubInbox): void {
  if (type === RELAYED) {
    inbox.relayed(...(unpack(link.bytes()) as [string, Head]));
    return;
  }
  const id = link.word();
  if (type === BROADCAST) {
    readBroadcast(link, inbox);
    inbox.endBroadcast(from, id);
  } else if (type === COUNTS) {
    while (link.hasMore) inbox.counted(id, link.word(), link.word(), link.word());
    inbox.endCounts(id);
  } else if (type === QUESTION) inbox.question(from, id, unpack(link.bytes()));
  else inbox.answer(id, unpack(link.bytes()));
}
