import { randomBytes } from 'node:crypto';
import { DIRECT_REPLY_TO, isReplyQueue, NO_OWNER, type QueueRequest } from '../catalog/definitions.ts';
import { checkSameQueue, queueOptions, withDefaultType } from '../catalog/queue-options.ts';
import type { MethodOf } from '../codec/methods.ts';
import type { Counts } from '../queue/wire/calls.ts';
import { Total } from '../shared-memory/counters.ts';
import { encodeArguments, RESERVED_PREFIX, reservedName } from './exchange-methods.ts';
import { type ChannelScope, cleanName, locked, resultOf, type Session } from './session.ts';

export { DIRECT_REPLY_TO };

export const uniqueName = (prefix: string): string => prefix + randomBytes(16).toString('base64url');

/** Another client may declare or delete the queue at any moment, so this looks again until one way settles it. */
async function ensureQueue(session: Session, request: QueueRequest): Promise<Counts> {
  const { vhost, worker, grant } = session;
  for (;;) {
    grant.check('configure', 'queue', request.name);
    const current = vhost.queues.get(request.name);
    if (current !== undefined) {
      if (current.definition.owner !== request.owner) throw locked(current);
      checkSameQueue(withDefaultType(request, vhost.definition.defaultQueueType), current.definition);
      const { result } = await worker.switchboard.ask(current, 'inspect', {});
      if (result !== undefined) return result;
      continue;
    }
    const { deadLetterExchange } = queueOptions(request);
    if (deadLetterExchange !== undefined) {
      grant.check('read', 'queue', request.name);
      grant.check('write', 'exchange', deadLetterExchange);
    }
    if (await worker.edit({ kind: 'declare-queue', queue: request })) {
      // By name, since the vhost may have been deleted and made again meanwhile.
      const created = worker.catalog.vhosts.get(vhost.name)?.queues.get(request.name);
      if (created?.definition.owner === session.id) session.exclusiveQueues.add(created);
      return { messageCount: 0, consumerCount: 0 };
    }
  }
}

export async function declareQueue(scope: ChannelScope, method: MethodOf<'queue.declare'>): Promise<void> {
  const { session } = scope;
  let name = cleanName(method.queue);
  let counts: Counts;
  if (name === DIRECT_REPLY_TO) counts = { messageCount: 0, consumerCount: 1 };
  else if (method.passive || isReplyQueue(name)) {
    // Alone among the queue methods, a declare does not take an empty name for the channel's latest queue.
    const queue = name === '' ? session.vhost.queue(name) : scope.queue(name);
    counts = resultOf(await session.worker.switchboard.ask(queue, 'inspect', {}), queue);
  } else {
    if (name.startsWith(RESERVED_PREFIX)) throw reservedName('queue', name);
    name ||= uniqueName('amq.gen-');
    const { durable, autoDelete, exclusive } = method;
    const request = { vhost: session.vhost.name, name, autoDelete, arguments: encodeArguments(method.arguments) };
    // An exclusive queue ends with its connection, so whether it is durable makes no difference, also to a redeclare.
    const lifetime = { durable: durable && !exclusive, owner: exclusive ? session.id : NO_OWNER };
    counts = await ensureQueue(session, { ...request, ...lifetime });
    session.worker.counters.totals[Total.queuesDeclared]++;
  }
  scope.lastDeclaredQueue = name;
  scope.answer(method, { name: 'queue.declare-ok', queue: name, ...counts });
}

export async function purgeQueue(scope: ChannelScope, method: MethodOf<'queue.purge'>): Promise<void> {
  const queue = scope.readableQueue(method.queue);
  const messageCount = resultOf(await scope.session.worker.switchboard.ask(queue, 'purge', {}), queue);
  scope.answer(method, { name: 'queue.purge-ok', messageCount });
}

export async function deleteQueue(scope: ChannelScope, method: MethodOf<'queue.delete'>): Promise<void> {
  const { vhost, worker, grant } = scope.session;
  const name = scope.queueName(method.queue);
  grant.check('configure', 'queue', name);
  let messageCount = 0;
  if (vhost.queues.has(name)) {
    const queue = scope.queue(method.queue);
    const reply = await worker.switchboard.ask(queue, 'delete', { ifUnused: method.ifUnused, ifEmpty: method.ifEmpty });
    messageCount = resultOf({ result: 0, ...reply }, queue);
  }
  scope.answer(method, { name: 'queue.delete-ok', messageCount });
}

export async function deleteExclusiveQueues({ exclusiveQueues, worker }: Session): Promise<void> {
  const request = { ifUnused: false, ifEmpty: false };
  await Promise.all(Array.from(exclusiveQueues, (queue) => worker.switchboard.ask(queue, 'delete', request)));
}
