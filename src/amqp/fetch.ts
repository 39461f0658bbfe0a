import { MessageParts } from '../codec/message.ts';
import { encodeMethodFrame } from '../codec/method-codec.ts';
import type { MethodOf } from '../codec/methods.ts';
import { decodeName } from '../codec/table-scan.ts';
import type { Fetched, Reply } from '../queue/wire/calls.ts';
import type { OnReply } from '../queue/wire/switchboard.ts';
import { NO_SLOT } from '../queue/wire/to-partition.ts';
import type { Region } from '../shared-memory/region.ts';
import type { Deliveries } from './deliveries.ts';
import { type ChannelScope, resultOf } from './session.ts';

const parts = new MessageParts();

/** The exchange and routing key of a message at rest, in the form that encodes back to the same bytes. */
export function addressOf(region: Region, message: number): { exchange: string; routingKey: string } {
  const { addressStart, keyStart, addressEnd } = parts.open(region, message);
  parts.close();
  return {
    exchange: decodeName(region.bytes, addressStart + 1, keyStart - 1),
    routingKey: decodeName(region.bytes, keyStart, addressEnd),
  };
}

export async function fetchMessage(
  scope: ChannelScope,
  deliveries: Deliveries,
  method: MethodOf<'basic.get'>,
): Promise<void> {
  const { worker, outbox } = scope.session;
  const queue = scope.readableQueue(method.queue);
  const reply = await new Promise<Reply>((resolve) => {
    // The message is valid only for this turn, so it cannot wait for the promise.
    const onReply: OnReply<Fetched | 'empty'> = (answer, region, offset) => {
      const { result } = answer;
      if (result === 'empty') scope.send({ name: 'basic.get-empty' });
      else if (result !== undefined) {
        const { seq, isRedelivered: redelivered, messageCount } = result;
        const port = worker.switchboard.portOf(queue);
        const holder = { port, queueHandle: queue.handle, slot: NO_SLOT, queue, isConsumer: false };
        const deliveryTag = deliveries.add(seq, 1, method.noAck ? undefined : holder);
        const fields = { deliveryTag, redelivered, messageCount, ...addressOf(region, offset) };
        outbox.sendWithContent(
          encodeMethodFrame(scope.number, { name: 'basic.get-ok', ...fields }),
          scope.number,
          region,
          offset,
        );
      }
      outbox.endFetch();
      resolve(answer);
    };
    outbox.beginFetch(() => worker.switchboard.call(queue, 'get', { noAck: method.noAck }, onReply));
  });
  resultOf(reply, queue);
}
