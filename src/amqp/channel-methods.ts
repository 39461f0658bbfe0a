import { AmqpError } from '../codec/errors.ts';
import type { MessageParts } from '../codec/message.ts';
import type { Method } from '../codec/methods.ts';
import { Outcome } from '../queue/wire/to-partition.ts';
import { Consumers } from './consumers.ts';
import { bindExchange, bindQueue, declareExchange, deleteExchange } from './exchange-methods.ts';
import { fetchMessage } from './fetch.ts';
import { Publishing } from './publishing.ts';
import { declareQueue, deleteQueue, purgeQueue } from './queue-methods.ts';
import type { ChannelScope } from './session.ts';
import { Tally } from './tally.ts';
import { Transaction } from './transaction.ts';

/** What the methods of an open channel do. */
export class ChannelMethods {
  readonly publishing: Publishing;
  readonly consumers: Consumers;
  readonly tally: Tally;
  transaction: Transaction | undefined;

  constructor(private readonly scope: ChannelScope) {
    this.publishing = new Publishing(scope);
    this.consumers = new Consumers(scope);
    this.tally = new Tally(this.publishing.publisher, scope.session.worker.counters.totals);
  }

  publish(message: MessageParts, flags: number): void {
    const route = this.publishing.route(message);
    if (this.transaction === undefined) this.publishing.publish(message, route, flags);
    else this.transaction.publish(message, route, flags);
  }

  settle(tag: number, multiple: boolean, outcome: Outcome): void {
    if (this.transaction === undefined) this.consumers.deliveries.settle(tag, multiple, outcome);
    else this.transaction.settle(tag, multiple, outcome);
  }

  /** Returns a promise if the channel must wait for the method to finish. */
  run(method: Method): Promise<void> | void {
    const { scope, consumers } = this;
    switch (method.name) {
      case 'basic.ack':
        return this.settle(method.deliveryTag, method.multiple, Outcome.ACKED);
      case 'basic.nack':
      case 'basic.reject': {
        const multiple = method.name === 'basic.nack' && method.multiple;
        return this.settle(method.deliveryTag, multiple, method.requeue ? Outcome.REJECTED : Outcome.DISCARDED);
      }
      case 'basic.recover':
        this.recover(method.requeue);
        return consumers.answerRecover();
      case 'basic.recover-async':
        return this.recover(method.requeue);
      case 'basic.get':
        return fetchMessage(scope, consumers.deliveries, method);
      case 'basic.consume':
        return consumers.consume(method);
      case 'basic.cancel':
        return consumers.cancel(method);
      // Some clients answer the broker's cancel notice, although it asks for no answer.
      case 'basic.cancel-ok':
        return;
      case 'basic.qos':
        return consumers.qos(method);
      case 'channel.flow':
        return consumers.flow(method);
      case 'exchange.declare':
        return declareExchange(scope, method);
      case 'exchange.delete':
        return deleteExchange(scope, method);
      case 'exchange.bind':
      case 'exchange.unbind':
        return bindExchange(scope, method);
      case 'queue.declare':
        return declareQueue(scope, method);
      case 'queue.bind':
      case 'queue.unbind':
        return bindQueue(scope, method);
      case 'queue.purge':
        return purgeQueue(scope, method);
      case 'queue.delete':
        return consumers.noticesAfter(deleteQueue(scope, method));
      case 'confirm.select':
        if (this.transaction !== undefined)
          throw new AmqpError('PRECONDITION_FAILED', 'cannot switch from tx to confirm mode');
        this.tally.report();
        this.publishing.startConfirms();
        return scope.answer(method, { name: 'confirm.select-ok' });
      case 'tx.select':
        return this.startTransactions();
      case 'tx.commit':
        return this.openTransaction()
          .commit()
          .then(() => scope.send({ name: 'tx.commit-ok' }));
      case 'tx.rollback':
        this.openTransaction().rollback();
        return scope.send({ name: 'tx.rollback-ok' });
      case 'access.request':
        return scope.send({ name: 'access.request-ok', ticket: 1 });
      case 'channel.open':
        throw new AmqpError('CHANNEL_ERROR', "second 'channel.open' seen");
      default:
        throw new AmqpError(
          'COMMAND_INVALID',
          `unimplemented method: '${method.name}' is not one that a client sends on a channel`,
        );
    }
  }

  /** Resolves once all that the channel did has taken effect, and all that it held is back in its queues. */
  async close(): Promise<void> {
    this.transaction?.rollback();
    await Promise.all([this.publishing.publisher.close(), this.consumers.close()]);
    this.tally.close();
  }

  private recover(requeue: boolean): void {
    if (!requeue) throw new AmqpError('NOT_IMPLEMENTED', 'requeue=false');
    if (this.transaction === undefined) this.consumers.deliveries.settle(0, true, Outcome.ABANDONED);
    else this.transaction.recover();
  }

  private async startTransactions(): Promise<void> {
    const { publishing, scope } = this;
    if (publishing.publisher.wantsConfirms)
      throw new AmqpError('PRECONDITION_FAILED', 'cannot switch from confirm to tx mode');
    // An earlier message that is refused must not count against the first commit.
    await publishing.publisher.drain();
    this.transaction ??= new Transaction(scope.session, publishing, this.consumers.deliveries);
    scope.send({ name: 'tx.select-ok' });
  }

  private openTransaction(): Transaction {
    if (this.transaction === undefined) throw new AmqpError('PRECONDITION_FAILED', 'channel is not transactional');
    return this.transaction;
  }
}
