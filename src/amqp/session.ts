import type { Grant } from '../auth/grant.ts';
import { describe, NO_OWNER } from '../catalog/definitions.ts';
import { notFound, type QueueEntry, type Vhost } from '../catalog/entities.ts';
import { AmqpError } from '../codec/errors.ts';
import { encodeMethodFrame } from '../codec/method-codec.ts';
import type { Method } from '../codec/methods.ts';
import type { Reply } from '../queue/wire/calls.ts';
import { PublishCredit } from '../queue/wire/publisher.ts';
import type { WorkerContext } from '../transport/context.ts';
import type { Client } from './handshake.ts';
import type { Outbox } from './outbox.ts';

/** What the channels of one open connection share. */
export interface Session {
  readonly id: number;
  readonly worker: WorkerContext;
  readonly outbox: Outbox;
  readonly client: Client;
  readonly vhost: Vhost;
  readonly grant: Grant;
  readonly credit: PublishCredit;
  readonly exclusiveQueues: Set<QueueEntry>;
  /** The declared size of the bodies that have begun to arrive. */
  halfSentBytes: number;
  /** What the channels' open transactions hold. */
  uncommittedBytes: number;
  /** When the bytes being handled were read. */
  nowMs: number;
}

export function openSession(parts: Pick<Session, 'id' | 'worker' | 'outbox' | 'client' | 'grant'>): Session {
  const { id, worker, outbox, client, grant } = parts;
  return {
    id,
    worker,
    outbox,
    client,
    vhost: grant.vhost,
    grant,
    credit: new PublishCredit(),
    exclusiveQueues: new Set(),
    halfSentBytes: 0,
    uncommittedBytes: 0,
    nowMs: worker.clock.now(),
  };
}

/** What the parts of one channel share. */
export class ChannelScope {
  /** What an empty queue name stands for. */
  lastDeclaredQueue = '';
  /** The queue behind this channel's direct reply-to consumer. */
  replyQueue: string | undefined;

  constructor(
    readonly number: number,
    readonly session: Session,
  ) {}

  send(method: Method): void {
    this.session.outbox.send(encodeMethodFrame(this.number, method));
  }

  answer(request: { readonly noWait: boolean }, method: Method): void {
    if (!request.noWait) this.send(method);
  }

  queueName(given: string): string {
    if (given !== '') return cleanName(given);
    if (this.lastDeclaredQueue === '') throw new AmqpError('NOT_FOUND', 'no previously declared queue');
    return this.lastDeclaredQueue;
  }

  /** The queue, if it exists and this connection may use it. */
  queue(given: string): QueueEntry {
    const queue = this.session.vhost.queue(this.queueName(given));
    if (queue.definition.owner !== NO_OWNER && queue.definition.owner !== this.session.id) throw locked(queue);
    return queue;
  }

  /** The same, for taking messages from it. A refusal does not tell whether it exists. */
  readableQueue(given: string): QueueEntry {
    this.session.grant.check('read', 'queue', this.queueName(given));
    return this.queue(given);
  }
}

/** RabbitMQ drops line breaks from names, so a name read from a file with its line end still works. */
export const cleanName = (name: string): string => name.replace(/[\r\n]/g, '');

export function locked(queue: QueueEntry): AmqpError {
  return new AmqpError(
    'RESOURCE_LOCKED',
    `cannot obtain exclusive access to locked ${describe('queue', queue.definition)}. It could be originally declared on another connection or the exclusive property value does not match that of the original declaration.`,
  );
}

/** Throws if the partition refused, or no longer has the queue. */
export function resultOf<T>({ result, refusal }: Reply<T>, { definition }: QueueEntry): T {
  if (refusal !== undefined) throw new AmqpError(...refusal);
  if (result === undefined) throw notFound('queue', definition.vhost, definition.name);
  return result;
}
