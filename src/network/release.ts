import type { QueueEntry } from '../catalog/entities.ts';
import type { Broker } from '../catalog/network/map.ts';
import { sizeOf } from '../codec/message.ts';
import { Wait } from '../queue/wire/to-partition.ts';
import { Arrivals } from './arrivals.ts';
import type { LinkContext } from './context.ts';
import { hiddenQueuesOf, Sender } from './sender.ts';
import type { Released } from './status.ts';

const POLL_MS = 5;

/** Takes a hidden queue's parcels in as if they had come over a link, and then deletes it. */
async function takeBack(
  context: LinkContext,
  queue: QueueEntry,
  total: { rerouted: number; dropped: number },
): Promise<void> {
  const { switchboard, catalog, clock } = context;
  const arrivals = new Arrivals(context);
  const origin = { stream: `released ${queue.definition.id}`, senderBoot: (catalog.network.self as Broker).boot };
  const sender: Sender = new Sender(switchboard, queue, (seq, mayBeRepeat, region, parcel) => {
    const bytes = region.bytes.subarray(parcel, parcel + sizeOf(region, parcel));
    const { messageCount, homelessCount } = arrivals.take({
      ...origin,
      seq,
      bytes,
      mayBeRepeat,
      stored: () => sender.stored(seq),
    });
    total.rerouted += messageCount - homelessCount;
    total.dropped += homelessCount;
  });
  for (;;) {
    // A parcel enters its queue only once it is synced.
    await switchboard.flush([sender.port], Wait.LOG);
    const { result } = await switchboard.ask(queue, 'inspect', {});
    if (!result?.messageCount && sender.unconfirmed.length === 0) break;
    await new Promise<void>((resolve) => clock.setTimer(POLL_MS, resolve));
  }
  await sender.stop();
  await switchboard.ask(queue, 'delete', { ifUnused: false, ifEmpty: true });
}

/**
 * Gives up on the link to a broker, which must be down. Its parcels take another way there. If there is none, the broker
 * is forgotten, and its messages go to other queues of the same names.
 */
export async function release(context: LinkContext, name: string): Promise<Released> {
  await context.edit({ kind: 'forget', name });
  const isForgotten = !context.catalog.network.brokers.has(name);
  const total = { rerouted: 0, dropped: 0 };
  for (const kind of isForgotten ? (['out', 'held'] as const) : (['out'] as const)) {
    await Promise.all(hiddenQueuesOf(context, kind, name).map((queue) => takeBack(context, queue, total)));
  }
  return total;
}
