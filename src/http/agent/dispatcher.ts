import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Vhost } from '../../catalog/entities.ts';
import { FRAME_PREFIX_BYTES } from '../../codec/frames.ts';
import { encodeMethodFrame } from '../../codec/method-codec.ts';
import type { Method } from '../../codec/methods.ts';
import { shortString } from '../fields.ts';
import type { Call } from '../route.ts';
import type { Services } from '../services.ts';
import type { Actor, Fate } from './agent.ts';
import { type Letter, packLetters } from './letters.ts';

/** What one user publishes to one vhost through one worker, in one turn of the event loop. */
interface Batch {
  readonly letters: Letter[];
  readonly fates: Promise<Fate[]>;
}

/** The HTTP thread's end of the workers' agents. */
export class Dispatcher {
  private readonly batches = new Map<string, Batch>();
  private turn = 0;

  constructor(private readonly services: Pick<Services, 'workers' | 'catchUp'>) {}

  /** Runs the method as the caller, and throws the AmqpError that a channel would close with. */
  async run({ caller }: Call, vhost: Vhost, method: Method): Promise<void> {
    const { workers, catchUp } = this.services;
    for (const [name, value] of Object.entries(method)) if (typeof value === 'string') shortString(name, value);
    const payload = new Uint8Array(encodeMethodFrame(0, method).subarray(FRAME_PREFIX_BYTES, -1));
    await workers[this.nextWorker()].call('runMethod', { user: caller.name, vhost: vhost.name }, payload);
    catchUp();
  }

  /** Resolves once the message is confirmed. Those of one turn of the event loop travel together. */
  async publish({ caller }: Call, vhost: Vhost, letter: Letter): Promise<Fate> {
    const { workers } = this.services;
    // A message for one known queue goes straight to the worker that has it.
    const queue = letter.exchange === '' ? vhost.queues.get(letter.routingKey) : undefined;
    const worker = (queue?.definition.partition ?? this.turn) % workers.length;
    const key = `${worker} ${caller.name.length} ${caller.name}${vhost.name}`;
    const batch = this.batches.get(key) ?? this.openBatch(key, worker, { user: caller.name, vhost: vhost.name });
    const at = batch.letters.push(letter) - 1;
    return (await batch.fates)[at];
  }

  private nextWorker(): number {
    this.turn = (this.turn + 1) % this.services.workers.length;
    return this.turn;
  }

  private openBatch(key: string, worker: number, actor: Actor): Batch {
    const letters: Letter[] = [];
    const fates = nextTurn().then(() => {
      this.batches.delete(key);
      this.nextWorker();
      return this.services.workers[worker].call('publish', actor, packLetters(letters));
    });
    const batch = { letters, fates };
    this.batches.set(key, batch);
    return batch;
  }
}
