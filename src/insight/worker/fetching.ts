import { resultOf } from '../../amqp/session.ts';
import type { QueueEntry } from '../../catalog/entities.ts';
import type { Fetched, Reply } from '../../queue/wire/calls.ts';
import type { Switchboard } from '../../queue/wire/switchboard.ts';
import { NO_SLOT, Outcome, Wait } from '../../queue/wire/to-partition.ts';
import type { AckMode, FetchedMessage, GetRequest } from '../reports.ts';
import { Pile } from './pile.ts';

/** Without an outcome the messages need no ack. A mere look does not start a retry delay. */
const OUTCOMES: Record<AckMode, Outcome | undefined> = {
  ack_requeue_false: undefined,
  ack_requeue_true: Outcome.ABANDONED,
  reject_requeue_true: Outcome.REJECTED,
  reject_requeue_false: Outcome.DISCARDED,
};

/** A series of `basic.get`. The messages are settled together at the end, so that none is fetched twice. */
export async function fetchMessages(
  switchboard: Switchboard,
  queue: QueueEntry,
  request: GetRequest,
): Promise<FetchedMessage[]> {
  const pile = new Pile<{ messageCount: number }>(request);
  const outcome = OUTCOMES[request.ackMode];
  const seqs: number[] = [];
  while (!pile.isFull) {
    const reply = await new Promise<Reply<Fetched | 'empty'>>((resolve) => {
      switchboard.call(queue, 'get', { noAck: outcome === undefined }, (answer, region, offset) => {
        const { result } = answer;
        // The message is valid only for this turn, so it cannot wait for the promise.
        if (typeof result === 'object')
          pile.add(region, offset, result.isRedelivered, { messageCount: result.messageCount });
        resolve(answer);
      });
    });
    // What has been taken is handed over, even if the queue has since gone.
    const result = seqs.length === 0 ? resultOf(reply, queue) : reply.result;
    if (typeof result !== 'object') break;
    seqs.push(result.seq);
  }
  const port = switchboard.portOf(queue);
  const holder = { port, queueHandle: queue.handle, slot: NO_SLOT };
  if (outcome !== undefined) for (const seq of seqs) port.settle(holder, seq, 1, outcome);
  await switchboard.flush([port], Wait.LOG_IF_POSSIBLE);
  return pile.messages;
}
