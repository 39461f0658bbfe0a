/** The questions that a connection asks of a partition. They are rare enough to travel as packed objects. */
import type { ReplyName } from '../../codec/errors.ts';

export interface Counts {
  readonly messageCount: number;
  readonly consumerCount: number;
}

export interface ConsumerTerms {
  /** 0 is no limit. */
  readonly prefetch: number;
  readonly isPaused: boolean;
}

export interface ConsumeRequest extends ConsumerTerms {
  /** Names the consumer on its worker. It is given out again once the partition has let go of it. */
  readonly slot: number;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  readonly priority: number;
  /** How much may be sent towards its socket before credit comes back. */
  readonly creditBytes: number;
}

export interface Fetched {
  readonly seq: number;
  readonly isRedelivered: boolean;
  readonly messageCount: number;
}

export interface Calls {
  /** A declare, passive or not, also counts as use of the queue. */
  inspect: { request: object; result: Counts };
  /** The channel's shared prefetch window, if it has one, is attached to this and to `adjust`. */
  consume: { request: ConsumeRequest; result: true };
  /** Also makes a starved consumer try its window again. */
  adjust: { request: ConsumerTerms & { readonly slot: number }; result: true };
  cancel: { request: { readonly slot: number }; result: true };
  /** False while another is the queue's single active consumer. */
  isActive: { request: { readonly slot: number }; result: boolean };
  /** The message travels with the reply. */
  get: { request: { readonly noAck: boolean }; result: Fetched | 'empty' };
  purge: { request: object; result: number };
  delete: { request: { readonly ifUnused: boolean; readonly ifEmpty: boolean }; result: number };
}

export type CallName = keyof Calls;

export type Call = { [N in CallName]: { readonly name: N; readonly queue: number } & Calls[N]['request'] }[CallName];

/** A reply with neither field means that the queue is gone, and that the catalog already says so. */
export interface Reply<T = unknown> {
  readonly result?: T;
  readonly refusal?: readonly [reply: ReplyName, detail: string];
}
