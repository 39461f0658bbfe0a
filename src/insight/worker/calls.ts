import type { AmqpServer } from '../../amqp/server.ts';
import type { QueueEntry } from '../../catalog/entities.ts';
import { AmqpError } from '../../codec/errors.ts';
import type { Partition } from '../../queue/partition.ts';
import type { Queue } from '../../queue/queue.ts';
import { Slots } from '../../queue/wire/slots.ts';
import { closeRedisConnections, redisConnections } from '../../resp/listing.ts';
import type { RespServer } from '../../resp/server.ts';
import type { InsightCalls, Slice } from '../reports.ts';
import { browse } from './browse.ts';
import { cancelDelayed, listDelayed } from './delayed.ts';
import { Errand } from './errand.ts';
import { fetchMessages } from './fetching.ts';
import { type Listing, type ListingRequest, list } from './listings.ts';
import { Redrive } from './redrive.ts';
import { listTraffic } from './traffic.ts';

/** Making this many reports and posting them takes a millisecond or two. */
const SLICE_ITEMS = 200;
const SLICE_STEPS = 4000;

export interface Servers {
  readonly amqp: AmqpServer;
  readonly resp: RespServer;
}

/** `partitions` is indexed by number, and has only those of this worker. */
export function createInsightCalls(
  index: number,
  { amqp, resp }: Servers,
  partitions: readonly Partition[],
): InsightCalls {
  const { worker } = amqp;
  const listings = new Slots<Listing<unknown>>();

  function* listBoth(request: ListingRequest): Listing<unknown> {
    yield* list(amqp.members, index, request);
    if (request.kind === 'connections') yield* redisConnections(resp, request.scope);
    if (request.kind === 'closings') yield closeRedisConnections(resp, request.scope, request.closeReason);
  }

  async function slice(listing: Listing<unknown>): Promise<Slice> {
    worker.catchUp();
    const items: unknown[] = [];
    for (let steps = 0; steps < SLICE_STEPS && items.length < SLICE_ITEMS; steps++) {
      const { done, value } = listing.next();
      if (done) return { items: await Promise.all(items), cursor: undefined };
      if (value !== undefined) items.push(value);
    }
    return { items: await Promise.all(items), cursor: listings.add(listing) };
  }

  function entryOf(queueId: number): QueueEntry {
    worker.catchUp();
    const entry = worker.catalog.queueById(queueId);
    if (entry === undefined) throw new AmqpError('NOT_FOUND', 'the queue has just been deleted');
    return entry;
  }

  async function onQueue<T>(queueId: number, work: (errand: Errand) => Promise<T>): Promise<T> {
    const { handle, definition } = entryOf(queueId);
    const partition = partitions[definition.partition];
    return new Errand(partition.queues.get(handle) as Queue, partition, worker).run(work);
  }

  return {
    list: (kind, scope, closeReason) =>
      slice(kind === 'traffic' ? listTraffic(worker, scope) : listBoth({ kind, scope, closeReason })),
    more: (cursor) => slice(listings.remove(cursor)),
    get: async (queueId, request) => fetchMessages(worker.switchboard, entryOf(queueId), request),
    browse: (queueId, request) => onQueue(queueId, (errand) => browse(errand, request)),
    redrive: (queueId, request) => onQueue(queueId, (errand) => new Redrive(errand, worker, request).run()),
    delayed: (queueId, request) => onQueue(queueId, (errand) => listDelayed(errand, request)),
    cancelDelayed: (queueId, ids) => onQueue(queueId, (errand) => cancelDelayed(errand, ids)),
  };
}
