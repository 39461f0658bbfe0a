import { Arguments } from '../catalog/arguments.ts';
import { DIRECT_REPLY_TO, describe, NO_ARGUMENTS, NO_OWNER } from '../catalog/definitions.ts';
import type { QueueEntry } from '../catalog/entities.ts';
import { AmqpError } from '../codec/errors.ts';
import { encodeTable, type FieldTable } from '../codec/field-table.ts';
import type { MethodOf } from '../codec/methods.ts';
import type { Reply } from '../queue/wire/calls.ts';
import type { Switchboard } from '../queue/wire/switchboard.ts';
import type { MessageSource } from '../queue/wire/to-connection.ts';
import { NO_SLOT, Outcome, Wait } from '../queue/wire/to-partition.ts';
import { Deliveries } from './deliveries.ts';
import { uniqueName } from './queue-methods.ts';
import { type ChannelScope, resultOf } from './session.ts';
import { type Subscriber, Subscription } from './subscription.ts';

/** Larger arguments are not kept for listings, since a client could fill the memory with them. */
const MAX_LISTED_ARGUMENT_BYTES = 1024;

function readPriority(table: FieldTable, queue: QueueEntry): number {
  const args = new Arguments(table, describe('queue', queue.definition));
  // A consumer that means to replay a stream would otherwise empty the queue.
  if (table.has('x-stream-offset')) throw args.invalid('x-stream-offset', 'the queue is not a stream');
  return args.integer('x-priority', -Infinity) ?? 0;
}

/** A channel's consumers, and the limits on what they are sent. */
export class Consumers implements Subscriber {
  readonly deliveries: Deliveries;
  private readonly switchboard: Switchboard;
  readonly subscriptions = new Map<string, Subscription>();
  /** For consumers yet to come. */
  prefetch = 0;
  private isFlowing = true;
  /** True while the channel needs to have no delivery on its way. */
  private isHeld = false;
  private isClosing = false;
  /** Consumers that found the shared window full, longest waiting first. */
  private readonly hungry = new Set<Subscription>();
  private isFeeding = false;
  private owesRecoverOk = false;
  /** Defined while the channel deletes a queue: the consumers whose notice follows the answer. */
  private cancelledTags: string[] | undefined;

  constructor(private readonly scope: ChannelScope) {
    this.switchboard = scope.session.worker.switchboard;
    this.deliveries = new Deliveries(scope.session.worker, () => this.feed());
  }

  async consume(method: MethodOf<'basic.consume'>): Promise<void> {
    const { scope, switchboard } = this;
    const tag = method.consumerTag || uniqueName('amq.ctag-');
    if (this.subscriptions.has(tag)) throw new AmqpError('NOT_ALLOWED', `attempt to reuse consumer tag '${tag}'`);
    const isForReplies = method.queue === DIRECT_REPLY_TO;
    const queue = isForReplies ? await this.declareReplyQueue(method) : scope.readableQueue(method.queue);
    const priority = readPriority(method.arguments, queue);
    const { noAck } = method;
    const subscription = new Subscription(scope.number, tag, queue, noAck, this.prefetch, this, scope.session.worker);
    const exclusive = method.exclusive || isForReplies;
    subscription.isExclusive = exclusive;
    const args = method.arguments.size > 0 ? encodeTable(method.arguments) : NO_ARGUMENTS;
    if (args.length > 0 && args.length <= MAX_LISTED_ARGUMENT_BYTES) subscription.arguments = new Uint8Array(args);
    const request = {
      ...this.termsOf(subscription),
      noAck,
      exclusive,
      priority,
      creditBytes: subscription.windowBytes,
    };
    const reply = await new Promise<Reply<true>>((resolve) => {
      // The first deliveries follow the reply at once, so the answer cannot wait for the promise.
      const onReply = (answer: Reply<true>): void => {
        if (answer.result === undefined) subscription.retire();
        else {
          this.subscriptions.set(tag, subscription);
          this.announce('consumer.created', subscription);
          if (isForReplies) scope.replyQueue = queue.definition.name;
          scope.answer(method, { name: 'basic.consume-ok', consumerTag: tag });
        }
        resolve(answer);
      };
      switchboard.call(queue, 'consume', request, onReply, this.deliveries.window?.memory);
    });
    resultOf(reply, queue);
    if (!isForReplies && !scope.session.grant.may('read', queue.definition.name)) this.cancelForbidden();
  }

  /** Cancels the consumers whose user may no longer read their queue. What they hold can still be settled. */
  cancelForbidden(): void {
    if (this.isClosing) return;
    const { grant, client } = this.scope.session;
    for (const subscription of this.subscriptions.values()) {
      const { name } = subscription.queue.definition;
      if (name === this.scope.replyQueue || grant.may('read', name)) continue;
      // The notice follows the last delivery, or the client would get one for a consumer that it has forgotten.
      void this.unsubscribe(subscription).then(() => {
        if (client.wantsCancelNotices && !this.isClosing) this.sendNotice(subscription.tag);
      });
    }
  }

  async cancel(method: MethodOf<'basic.cancel'>): Promise<void> {
    const subscription = this.subscriptions.get(method.consumerTag);
    if (subscription !== undefined) await this.unsubscribe(subscription);
    this.scope.answer(method, { name: 'basic.cancel-ok', consumerTag: method.consumerTag });
  }

  async qos({ prefetchSize, prefetchCount, global }: MethodOf<'basic.qos'>): Promise<void> {
    if (prefetchSize !== 0) throw new AmqpError('NOT_IMPLEMENTED', `prefetch_size!=0 (${prefetchSize})`);
    if (global && prefetchCount > 0 && this.deliveries.window === undefined) {
      await this.hold(true);
      this.deliveries.startWindow().setLimit(prefetchCount);
      await this.hold(false);
    }
    // As in RabbitMQ, a limit for each consumer replaces the shared one.
    this.deliveries.window?.setLimit(global ? prefetchCount : 0);
    if (!global) this.prefetch = prefetchCount;
    if (!global && this.scope.session.client.expectsLiveQos) {
      for (const subscription of this.subscriptions.values()) subscription.prefetch = prefetchCount;
      await this.adjustAll();
    }
    this.scope.send({ name: 'basic.qos-ok' });
    this.feed();
  }

  async flow({ active }: MethodOf<'channel.flow'>): Promise<void> {
    this.isFlowing = active;
    if (!active) await this.adjustAll();
    this.scope.send({ name: 'channel.flow-ok', active });
    if (active) await this.adjustAll();
  }

  /** Answers once the queues have their messages back, but before any comes again: clients tell old from new by it. */
  async answerRecover(): Promise<void> {
    this.owesRecoverOk = true;
    await this.deliveries.flush(Wait.LOG_IF_POSSIBLE);
    if (this.owesRecoverOk) this.sendRecoverOk();
  }

  /** A client may close its channel on a cancel notice, and would then miss the answer to its own delete. */
  async noticesAfter(deletion: Promise<void>): Promise<void> {
    const tags: string[] = [];
    this.cancelledTags = tags;
    try {
      await deletion;
    } finally {
      this.cancelledTags = undefined;
    }
    for (const tag of tags) this.sendNotice(tag);
  }

  /** What was unacked is back in its place before any queue gives this channel's share to another consumer. */
  async close(): Promise<void> {
    this.isClosing = true;
    await this.hold(true);
    this.deliveries.settle(0, true, Outcome.ABANDONED);
    const cancelled = Array.from(this.subscriptions.values(), (subscription) => this.unsubscribe(subscription));
    await Promise.all([...cancelled, this.deliveries.flush(Wait.LOG_IF_POSSIBLE)]);
  }

  deliver(to: Subscription, seq: number, count: number, isRedelivered: boolean, source: MessageSource): void {
    if (this.owesRecoverOk) this.sendRecoverOk();
    const firstTag = this.deliveries.add(seq, count, to.noAck ? undefined : to);
    // What needs no ack has already left its queue, so it is still sent.
    if (!this.isClosing || to.noAck) this.scope.session.outbox.deliver(to, firstTag, count, isRedelivered, source);
    else for (let i = 0; i < count; i++) source.message();
  }

  queueDeleted(subscription: Subscription): void {
    const isWanted = this.forget(subscription) && !this.isClosing;
    subscription.retire();
    if (isWanted && this.scope.session.client.wantsCancelNotices) this.sendNotice(subscription.tag);
  }

  starved(subscription: Subscription): void {
    if (this.subscriptions.get(subscription.tag) === subscription) this.hungry.add(subscription);
    this.feed();
  }

  private sendRecoverOk(): void {
    this.owesRecoverOk = false;
    this.scope.send({ name: 'basic.recover-ok' });
  }

  private sendNotice(consumerTag: string): void {
    if (this.cancelledTags === undefined) this.scope.send({ name: 'basic.cancel', consumerTag, noWait: true });
    else this.cancelledTags.push(consumerTag);
  }

  /** Direct reply-to is a queue like any other, which only this consumer knows of and which goes when it does. */
  private async declareReplyQueue(method: MethodOf<'basic.consume'>): Promise<QueueEntry> {
    const { vhost, worker } = this.scope.session;
    if (this.scope.replyQueue !== undefined) throw new AmqpError('PRECONDITION_FAILED', 'reply consumer already set');
    if (!method.noAck) throw new AmqpError('PRECONDITION_FAILED', 'reply consumer cannot acknowledge');
    method.arguments.clear();
    const name = uniqueName(`${DIRECT_REPLY_TO}.`);
    const queue = {
      vhost: vhost.name,
      name,
      durable: false,
      autoDelete: true,
      owner: NO_OWNER,
      arguments: NO_ARGUMENTS,
    };
    await worker.edit({ kind: 'declare-queue', queue });
    return vhost.queue(name);
  }

  /** Returns false if it was forgotten before. */
  private forget(subscription: Subscription): boolean {
    this.hungry.delete(subscription);
    if (subscription.queue.definition.name === this.scope.replyQueue) this.scope.replyQueue = undefined;
    if (this.subscriptions.get(subscription.tag) !== subscription) return false;
    this.announce('consumer.deleted', subscription);
    return this.subscriptions.delete(subscription.tag);
  }

  private announce(event: string, { tag, queue, noAck, prefetch }: Subscription): void {
    const { name, vhost } = queue.definition;
    const fields = { consumer_tag: tag, queue: name, vhost, ack_required: !noAck, prefetch_count: prefetch };
    this.scope.session.worker.events.emit(event, () => fields);
  }

  private async unsubscribe(subscription: Subscription): Promise<void> {
    this.forget(subscription);
    await this.switchboard.ask(subscription.queue, 'cancel', { slot: subscription.slot });
    subscription.retire();
  }

  private termsOf({ slot, prefetch }: Subscription): { slot: number; prefetch: number; isPaused: boolean } {
    return { slot, prefetch, isPaused: this.isHeld || !this.isFlowing };
  }

  private async adjust(subscription: Subscription, window?: SharedArrayBuffer): Promise<void> {
    if (subscription.slot !== NO_SLOT)
      await this.switchboard.ask(subscription.queue, 'adjust', this.termsOf(subscription), window);
  }

  private async adjustAll(): Promise<void> {
    const window = this.deliveries.window?.memory;
    await Promise.all(Array.from(this.subscriptions.values(), (subscription) => this.adjust(subscription, window)));
  }

  private hold(isHeld: boolean): Promise<void> {
    this.isHeld = isHeld;
    return this.adjustAll();
  }

  /** Offers room in the window to one consumer after another, so that the nearest queue cannot take it all. */
  private feed(): void {
    if (this.isFeeding || this.hungry.size === 0 || !this.deliveries.window?.hasRoom) return;
    const [subscription] = this.hungry;
    this.hungry.delete(subscription);
    this.isFeeding = true;
    void this.adjust(subscription).then(() => {
      this.isFeeding = false;
      this.feed();
    });
  }
}
