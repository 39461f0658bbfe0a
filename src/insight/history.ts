import { isHiddenQueue } from '../catalog/definitions.ts';
import type { QueueEntry } from '../catalog/entities.ts';
import type { Figures, Flows, Levels, Totals } from './figures.ts';
import { SAMPLE_MS } from './rates.ts';

export interface Sample<Counts> extends Levels {
  readonly timeMs: number;
  readonly counts: Counts;
}

export interface BrokerSample extends Sample<Totals> {
  /** From 0 to 1, for each worker. */
  readonly loads: number[];
}

const MINUTE_MS = 60_000;
/** How often a sample is kept, and for how long. */
const BROKER_TIERS = [
  { everyMs: SAMPLE_MS, forMs: 10 * MINUTE_MS },
  { everyMs: MINUTE_MS, forMs: 24 * 60 * MINUTE_MS },
];
const QUEUE_TIERS = [
  { everyMs: SAMPLE_MS, forMs: 2 * MINUTE_MS },
  { everyMs: MINUTE_MS, forMs: 60 * MINUTE_MS },
];
const MAX_FOLLOWED_QUEUES = 128;

/** Recent samples in detail, and older ones further apart. */
class Series<S extends { readonly timeMs: number }> {
  private readonly kept: S[][];
  private count = 0;

  constructor(private readonly tiers: typeof BROKER_TIERS) {
    this.kept = tiers.map(() => []);
  }

  add(sample: S): void {
    this.tiers.forEach(({ everyMs, forMs }, tier) => {
      if (this.count % (everyMs / SAMPLE_MS) === 0 && this.kept[tier].push(sample) > forMs / everyMs + 1)
        this.kept[tier].shift();
    });
    this.count++;
  }

  since(timeMs: number): S[] {
    const [fine, coarse] = this.kept;
    const earlier = coarse.filter((sample) => sample.timeMs < fine[0].timeMs);
    return [...earlier, ...fine].filter((sample) => sample.timeMs >= timeMs);
  }
}

/**
 * Samples for charts, oldest first. A broker with few queues follows them all. One with many follows those that were
 * last asked about, so the memory does not depend on their number.
 */
export class History {
  private readonly ofBroker = new Series<BrokerSample>(BROKER_TIERS);
  /** The queue that was asked about longest ago comes first. */
  private readonly followed = new Map<QueueEntry, Series<Sample<Flows>>>();

  /** `queues` is the catalog's, by handle. */
  constructor(
    private readonly figures: Figures,
    private readonly queues: ReadonlyMap<number, QueueEntry>,
  ) {}

  broker(ageMs: number): BrokerSample[] {
    return this.ofBroker.since(Date.now() - ageMs);
  }

  queue(queue: QueueEntry, ageMs: number): Sample<Flows>[] {
    const { followed } = this;
    let series = followed.get(queue);
    if (series === undefined) {
      series = new Series(QUEUE_TIERS);
      series.add(this.sampleOf(queue));
    }
    followed.delete(queue);
    followed.set(queue, series);
    if (followed.size > MAX_FOLLOWED_QUEUES) followed.delete(followed.keys().next().value as QueueEntry);
    return series.since(Date.now() - ageMs);
  }

  sample(): void {
    const { figures, followed, queues } = this;
    const loads = Array.from({ length: figures.workerCount }, (_, worker) => figures.loadOf(worker));
    this.ofBroker.add({ timeMs: Date.now(), ...figures.levels(), counts: figures.totals().counts, loads });
    for (const queue of followed.keys()) if (queues.get(queue.handle) !== queue) followed.delete(queue);
    for (const queue of queues.values()) {
      if (followed.size >= MAX_FOLLOWED_QUEUES) break;
      if (!followed.has(queue) && !isHiddenQueue(queue.definition)) followed.set(queue, new Series(QUEUE_TIERS));
    }
    for (const [queue, series] of followed) series.add(this.sampleOf(queue));
  }

  private sampleOf(queue: QueueEntry): Sample<Flows> {
    const { ready, unacked, held, consumers, counts } = this.figures.queue(queue);
    return { timeMs: Date.now(), ready, unacked, held, consumers, counts };
  }
}
