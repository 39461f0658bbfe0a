import { randomInt } from 'node:crypto';

/** Tells one session, or one life, from those before it. */
export const newToken = (): number => randomInt(1, 2 ** 48);

/** Orders the notes of one broker's queue, also across restarts and redeclares. */
export type Stamp = readonly [boot: number, queueId: number, serial: number];

export const compareStamps = (a: Stamp, b: Stamp): number => a[0] - b[0] || a[1] - b[1] || a[2] - b[2];

/** What a queue tells all its partners of its consumers. */
export interface Standing {
  readonly consumerCount: number;
  /** How many of those have room, and the highest priority among these. */
  readonly takerCount: number;
  readonly priority: number;
  /** Since when it has had consumers. The earliest has the single active one. */
  readonly sinceMs: number;
}

/** How much a queue will take from one partner. The limits count from the start of the session. */
export interface Offer extends Standing {
  readonly session: number;
  readonly limit: number;
  readonly limitBytes: number;
}

/** All that a queue has to say to its namesake on another broker, so a lost note is made good by the next. */
export interface Note {
  readonly stamp: Stamp;
  /** That of the latest note from the other side. */
  readonly heard: Stamp | undefined;
  readonly wantsAnswer: boolean;
  readonly offer: Offer;
  /** True if it has messages that wait for room. */
  readonly isHungry: boolean;
  /** Changes when it lets go of what it has borrowed. */
  readonly life: number;
  /** The loans that it has settled, until it hears that this was heard. */
  readonly settled: readonly [lenderLife: number, seqs: readonly number[]] | undefined;
}

/** A post is a list of these. */
export type AddressedNote = readonly [vhost: string, queue: string, note: Note];
