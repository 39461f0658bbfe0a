import { strandsOf } from '../workload.ts';
import type { Traffic } from './traffic.ts';

/** One consumer's rule for a message that has been published. */
export interface Order {
  /** Gives what is wrong, if anything. */
  admit(publisher: number, sequence: number): string | undefined;
}

/** Gives what makes the rule for each consumer of a queue. */
export function ordersOf(traffic: Traffic): (queue: number) => Order {
  const { workload } = traffic;
  const { publishers, queues, consumers, exchange } = workload;
  if (strandsOf(workload) > 0) {
    const strands = new Strands(publishers, strandsOf(workload));
    return (queue) => ({ admit: (publisher, sequence) => strands.admit(publisher, sequence, queue) });
  }
  const ofAll = exchange === 'hash' ? new Arrivals(publishers) : undefined;
  const hasGaps = consumers > 1 || workload.delay > 0;
  const arrivals = Array.from({ length: queues }, () => ofAll ?? (hasGaps ? new Arrivals(publishers) : undefined));
  return (queue) => new OrderCheck(traffic, queue, arrivals[queue]);
}

/** A publisher's hashed keys, priorities or groups. Each stays in order, over all consumers, and in one queue. */
class Strands {
  private readonly next: Int32Array;
  private readonly queues: Int32Array;

  constructor(
    publishers: number,
    private readonly count: number,
  ) {
    this.next = Int32Array.from({ length: publishers * count }, (_, index) => index % count);
    this.queues = new Int32Array(publishers * count);
  }

  admit(publisher: number, sequence: number, queue: number): string | undefined {
    const strand = publisher * this.count + (sequence % this.count);
    if (sequence !== this.next[strand]) return `came when ${this.next[strand]} was due for its key, priority or group`;
    if (sequence >= this.count && queue !== this.queues[strand]) return 'reached another queue than its key did before';
    this.next[strand] += this.count;
    this.queues[strand] = queue;
    return undefined;
  }
}

/** One bit for each message that a queue with competing consumers has delivered. */
class Arrivals {
  private readonly byPublisher: Uint8Array[];

  constructor(publishers: number) {
    this.byPublisher = new Array(publishers).fill(new Uint8Array(0));
  }

  /** Gives false if it had arrived before. */
  add(publisher: number, ordinal: number): boolean {
    const at = ordinal >>> 3;
    const bit = 1 << (ordinal & 7);
    let bits = this.byPublisher[publisher];
    if (at >= bits.length) {
      const grown = new Uint8Array(2 * at + 1024);
      grown.set(bits);
      bits = this.byPublisher[publisher] = grown;
    }
    if (bits[at] & bit) return false;
    bits[at] |= bit;
    return true;
  }
}

/**
 * Admits a delivery only if it was published to this consumer's queue, comes in its publisher's order, and is new.
 * So once as many have been admitted as were published, every message has arrived exactly once.
 */
class OrderCheck implements Order {
  /** Brokers release delayed messages that fall due together in any order. */
  private readonly isOrdered: boolean;
  /** By publisher: the lowest sequence that may come next, or -1 if none may. */
  private readonly next: Int32Array;
  private readonly strides: Int32Array;
  /** Only where consumers compete, as each then sees gaps. */
  private readonly arrivals: Arrivals | undefined;

  constructor({ sentBy, routes, workload }: Traffic, queue: number, arrivals: Arrivals | undefined) {
    this.isOrdered = workload.delay === 0;
    this.next = sentBy.map((_, publisher) => routes.firstSequence(publisher, queue));
    this.strides = sentBy.map((_, publisher) => routes.strideOf(publisher));
    this.arrivals = arrivals;
  }

  admit(publisher: number, sequence: number): string | undefined {
    const next = this.next[publisher];
    const stride = this.strides[publisher];
    if (sequence !== next) {
      if (next < 0 || (sequence - next) % stride !== 0) return 'reached the wrong queue';
      if (sequence < next && this.isOrdered) return `was repeated or reordered: it came after ${next - stride}`;
      if (!this.arrivals) return `came when ${next} was due, which is lost or reordered`;
    }
    if (this.arrivals && !this.arrivals.add(publisher, (sequence / stride) | 0)) return 'was repeated';
    this.next[publisher] = sequence + stride;
    return undefined;
  }
}
