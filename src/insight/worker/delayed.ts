import { AmqpError } from '../../codec/errors.ts';
import type { Delay } from '../../queue/features/delay.ts';
import { InRow } from '../../shared-memory/counters.ts';
import type { DelayedMessage, MessagePage, PageRequest } from '../reports.ts';
import { COPY_COST } from './browse.ts';
import type { Errand } from './errand.ts';
import { checkCount, Pile } from './pile.ts';

/** Out of a turn's budget: taking one message from a heap, and looking at one in a search. */
const POP_COST = 512;
const LOOK_COST = 4;
const MAX_IDS = 1000;
const CANCELS_PER_SLICE = 4096;

/** Waits until the messages that have arrived so far have their due times. */
async function sortedDelay(errand: Errand): Promise<Delay> {
  const { queue, partition } = errand;
  const endSeq = partition.store.nextSeq;
  while (queue.readyCount > 0 && queue.front().first < endSeq) await errand.pause();
  return queue.delay as Delay;
}

export async function listDelayed(errand: Errand, request: PageRequest): Promise<MessagePage<DelayedMessage>> {
  checkCount('offset', request.offset);
  const pile = new Pile<{ id: number; dueAtMs: number }>(request);
  const { store } = errand.partition;
  const schedule = (await sortedDelay(errand)).schedule();
  const total = schedule.size;
  if (request.offset >= total) return { total, messages: [] };
  for (let position = 0; schedule.size > 0 && !pile.isFull; schedule.pop(), position++) {
    const { key: dueAtMs, value: id } = schedule;
    if (position >= request.offset && (await errand.reach(id))) {
      const offset = store.locate(id);
      errand.spend(COPY_COST + pile.add(store.region, offset, false, { id, dueAtMs }));
    } else if (!errand.spend(POP_COST)) await errand.pause();
  }
  return { total, messages: pile.messages };
}

/** Resolves once the log has it, so that a crash does not bring them back. */
export async function cancelDelayed(errand: Errand, ids: readonly number[] | 'all'): Promise<number> {
  if (ids !== 'all' && ids.length > MAX_IDS) {
    throw new AmqpError('PRECONDITION_FAILED', `at most ${MAX_IDS} delayed messages can be named at once`);
  }
  const delay = await sortedDelay(errand);
  const heldCount = errand.queue.row.get(InRow.held);
  let count = 0;
  if (ids === 'all') {
    for (let dropped = 1; dropped > 0 && count < heldCount; count += dropped) {
      dropped = delay.purge(Math.min(CANCELS_PER_SLICE, heldCount - count));
      await errand.pause();
    }
  } else {
    for (const id of ids) {
      if (delay.cancel(id)) count++;
      if (!errand.spend(heldCount * LOOK_COST)) await errand.pause();
    }
  }
  await errand.synced();
  return count;
}
