import { describe } from '../../catalog/definitions.ts';
import { notFound } from '../../catalog/entities.ts';
import { AmqpError } from '../../codec/errors.ts';
import type { Partition } from '../../queue/partition.ts';
import type { Queue } from '../../queue/queue.ts';
import { Wait } from '../../queue/wire/to-partition.ts';
import { DamageError } from '../../storage/batch.ts';
import type { WorkerContext } from '../../transport/context.ts';

const PAUSE_MS = 1;

/** Work that management does on a queue, in slices between the worker's turns and out of their budget. */
export class Errand {
  constructor(
    readonly queue: Queue,
    readonly partition: Partition,
    private readonly worker: Pick<WorkerContext, 'clock' | 'catchUp' | 'switchboard'>,
  ) {}

  /** Throws unless the queue is there and running. */
  check(): void {
    const { entry, whenGone, damage } = this.queue;
    const { definition } = entry;
    if (whenGone !== undefined) throw notFound('queue', definition.vhost, definition.name);
    if (this.partition.isWorking(this.queue)) return;
    const why = damage ?? 'the broker is shutting down';
    throw new AmqpError('PRECONDITION_FAILED', `${describe('queue', definition)} is stopped: ${why}`);
  }

  /** Lets the worker have a turn. Anything may have changed afterwards. */
  async rest(): Promise<void> {
    const { worker } = this;
    worker.switchboard.requestTurn();
    await new Promise<void>((resolve) => worker.clock.setTimer(PAUSE_MS, resolve));
    worker.catchUp();
  }

  /** A rest for work that has nothing to put right if it is cut short. */
  async pause(): Promise<void> {
    await this.rest();
    this.check();
  }

  /** Counts a step that reads no message. False if it must wait for the next slice. */
  spend(cost: number): boolean {
    this.partition.budget -= cost;
    return this.partition.budget > 0;
  }

  /** Resolves to false if the message has gone meanwhile. Otherwise it can be read at once. */
  async reach(seq: number): Promise<boolean> {
    while (this.partition.store.holds(seq)) {
      if (this.queue.mayWorkOn(seq)) return true;
      await this.pause();
    }
    return false;
  }

  /** Resolves once what it has settled is on disk, unless the disk is full. */
  async synced(): Promise<void> {
    await this.worker.switchboard.flush([this.worker.switchboard.portOf(this.queue.entry)], Wait.LOG_IF_POSSIBLE);
  }

  /** A damaged message ends the errand. The queue goes on until it comes to that message itself. */
  async run<T>(work: (errand: Errand) => Promise<T>): Promise<T> {
    this.check();
    try {
      return await work(this);
    } catch (error) {
      if (!(error instanceof DamageError)) throw error;
      throw new AmqpError('PRECONDITION_FAILED', `${error.message}: run leveret store repair`);
    } finally {
      this.worker.switchboard.requestTurn();
    }
  }
}
