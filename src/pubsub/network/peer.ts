import type { Broker } from '../../catalog/network/map.ts';
import type { Batch } from '../broadcaster.ts';
import { Demand } from './demand.ts';

/** A post that waits for room in a peer's window. */
export interface HeldPost {
  readonly post: Buffer;
  /** Those that wait until it has been sent, or never will be. */
  batches: readonly Batch[];
}

/** One worker's dealings with another broker. */
export class Peer {
  readonly demand = new Demand();
  /** Its part of the open bundle, as starts and ends in turn. */
  ranges: number[] = [];
  /** The batches that those messages belong to. */
  batches: Batch[] = [];
  readonly held: HeldPost[] = [];
  /** Bytes of messages: posted to it, covered by a request for a receipt, and covered by a receipt. */
  sentBytes = 0;
  askedBytes = 0;
  receiptedBytes = 0;
  /** The latest version of this broker's facts that it is known to have. */
  learntVersion = 0;
  /** True from when it has failed to learn in time until it next does. Subscribers do not wait for it meanwhile. */
  isLate = false;

  constructor(readonly broker: Broker) {}

  /** Its answers have to find their way back, within its own `max_hops`. */
  get isInTouch(): boolean {
    return this.broker.hops <= this.broker.maxHops;
  }
}
