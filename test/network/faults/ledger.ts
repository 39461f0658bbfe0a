/** A broker syncs an ack some time after reading it, so a crash this soon after may bring the message back. */
const ACK_AT_RISK_MS = 3000;

export interface Delivery {
  readonly broker: string;
  readonly isRedelivered: boolean;
  readonly at: number;
  ackedAt?: number;
  /** Its consumer left, died or requeued it, and the broker is not known to have read an ack. */
  isDropped?: boolean;
}

/** What was published and delivered, and what is wrong with that. A key is a queue's name and a message's id. */
export class Ledger {
  readonly faults: string[] = [];
  readonly kills: { broker: string; at: number }[] = [];
  readonly confirmed = new Set<string>();
  private readonly deliveries = new Map<string, Delivery[]>();
  private readonly latestOfGroup = new Map<string, number>();

  /** Confirmed, and not acked by any consumer. */
  get unconsumed() {
    return [...this.confirmed].filter((key) => !this.deliveries.get(key)?.some(({ ackedAt }) => ackedAt !== undefined));
  }

  /** `keeper` is another broker that holds the message until it hears of the ack, as a queue that lends does. */
  delivered(key: string, delivery: Delivery, keeper?: string) {
    const history = this.deliveries.get(key) ?? [];
    const last = history.at(-1);
    this.deliveries.set(key, [...history, delivery]);
    if (last === undefined) return;
    const diedHolding = this.kills.some(
      ({ broker, at }) =>
        (broker === keeper && at > last.at - ACK_AT_RISK_MS) ||
        (broker === last.broker && at > last.at - ACK_AT_RISK_MS && at < (last.ackedAt ?? at) + ACK_AT_RISK_MS),
    );
    if (!last.isDropped && !diedHolding) this.faults.push(`${this.describe(key)}: doubled`);
    else if (!delivery.isRedelivered) this.faults.push(`${this.describe(key)}: not flagged as redelivered`);
  }

  /** Call it before `delivered`. First deliveries of a group must come in the order of their numbers. */
  inGroup(key: string, group: string, number: number) {
    if (this.deliveries.has(key)) return;
    const latest = this.latestOfGroup.get(group) ?? -1;
    if (number < latest) this.faults.push(`${key} came after ${latest} in group ${group}`);
    else this.latestOfGroup.set(group, number);
  }

  describe(key: string) {
    return `${key} ${JSON.stringify(this.deliveries.get(key) ?? [])}`;
  }
}
