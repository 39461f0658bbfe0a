import type { QueueEntry } from '../../catalog/entities.ts';
import { encodeAddress } from '../../codec/message.ts';
import { lastDeathOf } from '../../queue/features/death-history.ts';
import type { MoveListener } from '../../queue/mover.ts';
import { Requeued } from '../../queue/requeued.ts';
import { InRow } from '../../shared-memory/counters.ts';
import type { WorkerContext } from '../../transport/context.ts';
import type { RedriveRequest, RedriveResult } from '../reports.ts';
import type { Errand } from './errand.ts';
import { checkCount } from './pile.ts';

/** Out of a turn's budget: reading a message's history, and putting a run back. */
const READ_COST = 8192;
const RESTORE_COST = 512;

/**
 * Sends dead letters straight to the queues in which they last died, under the address that they had there. Going
 * through the exchange again would give a second copy to every queue that took the first.
 */
export class Redrive {
  /** Messages that stay. They are held until the end, or they would come first again. */
  private readonly aside = new Requeued();
  private readonly result = { moved: 0, skipped: 0, refused: 0 };
  private movingCount = 0;

  constructor(
    private readonly errand: Errand,
    private readonly worker: Pick<WorkerContext, 'catalog' | 'router'>,
    private readonly request: RedriveRequest,
  ) {
    checkCount('count', request.count ?? 0);
  }

  async run(): Promise<RedriveResult> {
    try {
      await this.moveAll();
    } finally {
      while (this.movingCount > 0) await this.errand.rest();
      await this.restoreAside();
    }
    await this.errand.synced();
    return this.result;
  }

  /** Looks at no more than were ready at the start, so that messages which die again at once cannot keep it going. */
  private async moveAll(): Promise<void> {
    const { errand, result } = this;
    const { queue, partition } = errand;
    const { count = Infinity } = this.request;
    for (let left = queue.readyCount; left > 0 && queue.readyCount > 0 && result.moved < count;) {
      const lane = queue.front();
      const seq = lane.first;
      if (result.moved + this.movingCount >= count || !partition.mover.admits(queue, seq)) await errand.pause();
      else {
        left--;
        if (queue.expiry?.dropIfExpired(lane)) continue;
        const target = this.readdress(seq);
        queue.row.adjust(InRow.held, 1);
        queue.take(lane, 1);
        if (target !== undefined) this.move(seq, target);
        else {
          partition.mover.parts.close();
          this.aside.add(seq, 1);
          result.skipped++;
        }
      }
    }
  }

  /** Leaves the copy in the mover's parts, if the message has somewhere to go. */
  private readdress(seq: number): QueueEntry | undefined {
    const { queue, partition } = this.errand;
    const offset = partition.store.locate(seq);
    const message = partition.mover.parts.open(partition.store.region, offset);
    const properties = message.decodeProperties();
    this.errand.spend(READ_COST + message.propertiesEnd - message.propertiesStart);
    const death = lastDeathOf(properties.headers);
    if (death === undefined || (this.request.origin ?? death.queue) !== death.queue) return undefined;
    const target = this.worker.catalog.vhost(queue.entry.definition.vhost).queues.get(death.queue);
    if (target === undefined || target === queue.entry) return undefined;
    message.rewrite(properties, encodeAddress(death.exchange, death.routingKey));
    message.automaticDeaths = 0;
    return target;
  }

  private move(seq: number, target: QueueEntry): void {
    const { queue, partition } = this.errand;
    // Such a queue makes a new dead letter of what it refuses.
    const keepsRefused =
      target.options.overflow === 'reject-publish-dlx' && target.options.deadLetterExchange !== undefined;
    const listener: MoveListener = {
      moved: (_, wasRefused) => {
        this.movingCount--;
        this.result[wasRefused ? 'refused' : 'moved']++;
        if (wasRefused && !keepsRefused) this.aside.add(seq, 1);
        else {
          queue.finish(seq, 1);
          queue.row.adjust(InRow.held, -1);
        }
      },
    };
    this.movingCount++;
    partition.mover.move(queue, seq, this.worker.router.routeTo([target]), listener);
  }

  private async restoreAside(): Promise<void> {
    const { errand, aside } = this;
    const { queue, partition } = errand;
    while (!aside.isEmpty) {
      const { first, runLength } = aside;
      aside.take(runLength);
      if (partition.queues.get(queue.entry.handle) === queue) queue.restore(first, runLength);
      else queue.finish(first, runLength);
      queue.row.adjust(InRow.held, -runLength);
      if (!errand.spend(RESTORE_COST)) await errand.rest();
    }
  }
}
