import type { Catalog } from '../catalog/catalog.ts';
import type { QueueEntry } from '../catalog/entities.ts';
import { MessageParts } from '../codec/message.ts';
import { NO_ROUTE, type Route } from '../routing/route.ts';
import type { Router } from '../routing/router.ts';
import type { Arena } from '../shared-memory/arena.ts';
import type { Clock } from './clock.ts';
import type { Queue } from './queue.ts';
import { PublishCredit, Publisher, type PublishListener } from './wire/publisher.ts';
import type { Switchboard } from './wire/switchboard.ts';

const RETRY_MS = 1;
/** What rewriting and routing a message costs beyond its bytes, out of a turn's budget. */
const MOVE_COST = 4 * 1024;

/** Takes over the original once its copy has been dealt with. */
export interface MoveListener {
  moved(seq: number, wasRefused: boolean): void;
}

/**
 * Moves messages from a queue to wherever an exchange routes them: it publishes a copy, and settles the original only
 * when the copy is confirmed. A crash in between repeats the message, and never loses it.
 */
export class Mover implements PublishListener {
  /** For callers to build the copy in. */
  readonly parts = new MessageParts();
  private readonly credit = new PublishCredit();
  private readonly publisher: Publisher;
  /** The originals of the copies in flight, in the order of the copies' tags. */
  private readonly sources: { readonly queue: Queue; readonly seq: number; readonly listener?: MoveListener }[] = [];
  private confirmedTag = 0;

  constructor(
    switchboard: Switchboard,
    private readonly router: Router,
    private readonly catalog: Catalog,
    private readonly arena: Arena,
    private readonly clock: Clock,
  ) {
    this.publisher = new Publisher(switchboard, this.credit, this, true);
  }

  /** Whether the queue may move this message now. If not, it is woken to try again. */
  admits(queue: Queue, seq: number): boolean {
    if (!this.credit.isSpent && !this.arena.isTight) return queue.mayWorkOn(seq);
    queue.wakeAt(this.clock.now() + RETRY_MS);
    return false;
  }

  /** Where `parts` would go. */
  route(queue: Queue, copyKeys: Buffer[] | undefined, isAllowed?: (target: QueueEntry) => boolean): Route {
    const from = this.router.exchangeOf(this.catalog.vhost(queue.entry.definition.vhost), this.parts);
    const route = from === undefined ? NO_ROUTE : this.router.route(from, this.parts, copyKeys);
    if (isAllowed === undefined || route.queues.every(isAllowed)) return route;
    return this.router.routeTo(route.queues.filter(isAllowed));
  }

  /** Sends `parts` along the route, in place of the queue's message `seq`. Without a listener, that is then finished. */
  move(queue: Queue, seq: number, route: Route, listener?: MoveListener): void {
    const offset = route.legs.length > 0 ? this.parts.store(this.arena, this.clock.now()) : 0;
    queue.host.budget -= MOVE_COST + this.parts.sizeBytes * 4;
    this.parts.close();
    this.sources.push({ queue, seq, listener });
    this.publisher.publish(route, 0, this.arena.allocated, offset);
  }

  endTurn(): void {
    this.publisher.seal();
  }

  drain(): Promise<void> {
    return this.publisher.drain();
  }

  confirmed(tag: number, refused: readonly number[]): void {
    let refusedCount = 0;
    for (const { queue, seq, listener } of this.sources.splice(0, tag - this.confirmedTag)) {
      const wasRefused = ++this.confirmedTag === refused[refusedCount];
      if (wasRefused) refusedCount++;
      if (listener === undefined) queue.finish(seq, 1);
      else listener.moved(seq, wasRefused);
    }
  }

  returned(): void {
    throw new Error('a moved message is never mandatory');
  }
}
