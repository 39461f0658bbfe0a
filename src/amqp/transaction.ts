import type { QueueEntry } from '../catalog/entities.ts';
import { AmqpError } from '../codec/errors.ts';
import { MessageParts } from '../codec/message.ts';
import { Outcome } from '../queue/wire/to-partition.ts';
import type { Route } from '../routing/route.ts';
import { Region } from '../shared-memory/region.ts';
import type { Deliveries } from './deliveries.ts';
import type { Publishing } from './publishing.ts';
import type { Session } from './session.ts';
import { unknownTag } from './unacked.ts';

/** What holding a message costs beyond its bytes. */
const MESSAGE_OVERHEAD_BYTES = 256;
/** A connection's open transactions may hold this many messages of the largest size, and never less than this. */
const LARGEST_MESSAGES = 2;
const MIN_LIMIT_BYTES = 256 * 1024 * 1024;
/** Each takes an entry in a map, and one frame can ask for any number. */
const MAX_SETTLEMENTS = 2 ** 22;
const RETRY_MS = 1;

interface Held {
  readonly message: Region;
  readonly queues: readonly QueueEntry[];
  readonly flags: number;
}

/** Holds back a channel's publishes and settlements until it commits. */
export class Transaction {
  private held: Held[] = [];
  private heldBytes = 0;
  private readonly outcomes = new Map<number, Outcome>();

  constructor(
    private readonly session: Session,
    private readonly publishing: Publishing,
    private readonly deliveries: Deliveries,
  ) {}

  get messageCount(): number {
    return this.held.length;
  }

  get settlementCount(): number {
    return this.outcomes.size;
  }

  publish(parts: MessageParts, route: Route, flags: number): void {
    const { session } = this;
    const limitBytes = Math.max(MIN_LIMIT_BYTES, LARGEST_MESSAGES * session.worker.settings.maxMessageBytes);
    const costBytes = parts.sizeBytes + MESSAGE_OVERHEAD_BYTES;
    if (session.uncommittedBytes + costBytes > limitBytes) {
      throw new AmqpError(
        'PRECONDITION_FAILED',
        `more than ${limitBytes} bytes of uncommitted messages on one connection`,
      );
    }
    const message = new Region(Buffer.allocUnsafe(parts.sizeBytes));
    parts.writeTo(message, 0, 0);
    this.held.push({ message, queues: route.queues, flags });
    this.heldBytes += costBytes;
    session.uncommittedBytes += costBytes;
  }

  settle(tag: number, multiple: boolean, outcome: Outcome): void {
    const isAll = multiple && tag === 0;
    if (!isAll && (this.outcomes.has(tag) || !this.deliveries.unacked.has(tag))) throw unknownTag(tag);
    const tags = multiple ? this.openTags(isAll ? Infinity : tag) : [tag];
    if (this.outcomes.size + tags.length > MAX_SETTLEMENTS) {
      throw new AmqpError('PRECONDITION_FAILED', `more than ${MAX_SETTLEMENTS} deliveries settled in one transaction`);
    }
    for (const open of tags) this.outcomes.set(open, outcome);
  }

  /** `basic.recover` takes effect at once, for the deliveries that the transaction has not settled. */
  recover(): void {
    for (const tag of this.openTags(Infinity)) this.deliveries.settle(tag, false, Outcome.ABANDONED);
  }

  /** The publishes are stored before any settlement takes effect, so a crash repeats work and does not lose it. */
  async commit(): Promise<void> {
    const { session, publishing, deliveries } = this;
    const { arena, router, clock } = session.worker;
    const parts = new MessageParts();
    publishing.hasRefusal = false;
    session.nowMs = clock.now();
    for (const { message, queues, flags } of this.held) {
      while (session.credit.isSpent || arena.isTight) {
        session.credit.endBurst();
        await new Promise<void>((resolve) => clock.setTimer(RETRY_MS, resolve));
      }
      publishing.publish(parts.open(message, 0), router.routeTo(queues), flags);
    }
    await publishing.publisher.drain();
    for (const [tag, outcome] of this.outcomes) deliveries.settle(tag, false, outcome);
    this.rollback();
    await deliveries.flush();
    if (publishing.hasRefusal) throw new AmqpError('PRECONDITION_FAILED', 'partial tx completion');
  }

  rollback(): void {
    this.session.uncommittedBytes -= this.heldBytes;
    this.held = [];
    this.heldBytes = 0;
    this.outcomes.clear();
  }

  private openTags(throughTag: number): number[] {
    const tags: number[] = [];
    this.deliveries.unacked.forEach((tag) => {
      if (!this.outcomes.has(tag)) tags.push(tag);
    }, throughTag);
    return tags;
  }
}
