import type { Lane } from '../../queue/lane.ts';
import type { Queue } from '../../queue/queue.ts';
import { ReadyCursor } from '../../queue/ready-cursor.ts';
import type { BrowsedMessage, MessagePage, PageRequest } from '../reports.ts';
import type { Errand } from './errand.ts';
import { checkCount, Pile } from './pile.ts';

/** Out of a turn's budget: passing over a run, and copying a message beyond its bytes. */
const SKIP_COST = 128;
export const COPY_COST = 8192;

/** One for each priority, the highest first. */
function cursorsOf({ backlog, groups }: Queue): ReadyCursor[] {
  const levels: Lane[][] = [];
  for (const { lanes } of [backlog, ...(groups?.parked ?? [])]) {
    lanes.forEach((lane, level) => {
      levels[level] ??= [];
      levels[level].push(lane);
    });
  }
  return levels.flatMap((lanes) => new ReadyCursor(lanes)).reverse();
}

/** Reads the queue as it was when asked. What lies before the page is passed over by number, without reading it. */
export async function browse(errand: Errand, request: PageRequest): Promise<MessagePage<BrowsedMessage>> {
  checkCount('offset', request.offset);
  const pile = new Pile<{ position: number }>(request);
  const { queue, partition } = errand;
  const total = queue.readyCount;
  let position = 0;
  for (const cursor of request.offset < total ? cursorsOf(queue) : []) {
    while (!cursor.isDone && position < request.offset) {
      const count = Math.min(cursor.lane.runLength, request.offset - position);
      cursor.skip(count);
      position += count;
      if (!errand.spend(SKIP_COST)) await errand.pause();
    }
    for (; !cursor.isDone && !pile.isFull; cursor.skip(1), position++) {
      const seq = cursor.lane.first;
      if (await errand.reach(seq)) {
        const isRedelivery = cursor.lane.isRedelivery || queue.mayBeRepeat(seq);
        const offset = queue.locateForDelivery(seq);
        errand.spend(COPY_COST + pile.add(partition.store.region, offset, isRedelivery, { position }));
      } else if (!errand.spend(SKIP_COST)) await errand.pause();
    }
  }
  return { total, messages: pile.messages };
}
