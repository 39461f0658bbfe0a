import { AmqpError } from '../../codec/errors.ts';
import { checkBinding } from '../../routing/matchers/index.ts';
import type { Catalog } from '../catalog.ts';
import {
  type BindingDefinition,
  type Change,
  describe,
  type ExchangeDefinition,
  handleOf,
  isReplyQueue,
  NO_ARGUMENTS,
  NO_OWNER,
  type QueueDefinition,
  type QueueRequest,
  SYSTEM_VHOST,
} from '../definitions.ts';
import type { Binding, Exchange, QueueEntry, Vhost } from '../entities.ts';
import { exchangeOptions } from '../exchange-options.ts';
import { queueOptions, withDefaultType } from '../queue-options.ts';

/** The queues behind direct reply-to are none to a client, so they do not count. */
function checkQueueLimit({ name, definition, queues }: Vhost, queue: string): void {
  const limit = definition.limits['max-queues'] ?? -1;
  if (limit < 0 || queues.size < limit || isReplyQueue(queue)) return;
  if ([...queues.keys()].filter((other) => !isReplyQueue(other)).length < limit) return;
  const detail = `cannot declare queue "${queue}": queue limit in vhost "${name}" (${limit}) is reached`;
  throw new AmqpError('PRECONDITION_FAILED', detail);
}

/** Edits exchanges, queues and bindings, and places new queues. */
export class TopologyEditor {
  /** How many queues each partition that takes new ones has. There is one such partition for each worker. */
  private readonly queueCounts: number[];

  constructor(
    private readonly catalog: Catalog,
    workerCount: number,
    public nextQueueId: number,
    private readonly change: (change: Change) => void,
  ) {
    this.queueCounts = new Array<number>(workerCount).fill(0);
    for (const queue of catalog.queuesByHandle.values()) this.count(queue.definition, 1);
  }

  declareQueue(request: QueueRequest, worker: number, partition: number | undefined): void {
    const vhost = this.catalog.vhost(request.vhost);
    if (vhost.queues.has(request.name)) return;
    queueOptions(request);
    checkQueueLimit(vhost, request.name);
    this.addQueue(withDefaultType(request, vhost.definition.defaultQueueType), worker, false, partition);
  }

  /** Each queue goes by a change of its own, so that a repair can tell a deleted queue from a lost one. */
  deleteVhost(vhost: Vhost | undefined): void {
    if (vhost === undefined) return;
    for (const { definition } of vhost.allQueues()) {
      this.count(definition, -1);
      this.change({ kind: 'remove-queue', id: definition.id });
    }
    this.change({ kind: 'remove-vhost', name: vhost.name });
  }

  declareExchange(exchange: ExchangeDefinition, worker: number): void {
    const { vhost, name, durable } = exchange;
    if (this.catalog.vhost(vhost).exchanges.has(name)) return;
    exchangeOptions(exchange);
    this.change({ kind: 'add-exchange', exchange });
    if (this.catalog.vhost(vhost).exchange(name).options.isDelayed) {
      this.addQueue(
        { vhost, name, durable, autoDelete: false, owner: NO_OWNER, arguments: NO_ARGUMENTS },
        worker,
        true,
      );
    }
  }

  deleteExchange(exchange: Exchange | undefined, ifUnused: boolean): void {
    if (exchange === undefined) return;
    if (ifUnused && exchange.outbound.size > 0) {
      throw new AmqpError('PRECONDITION_FAILED', `${describe('exchange', exchange.definition)} in use`);
    }
    this.deleteAbandoned(this.removeExchange(exchange));
  }

  /** Returns the exchanges that lost a binding. */
  private removeExchange(exchange: Exchange): Exchange[] {
    const sources = [...exchange.inbound].map((binding) => binding.source);
    this.deleteQueue(exchange.delayStore);
    this.change({ kind: 'remove-exchange', vhost: exchange.definition.vhost, name: exchange.definition.name });
    return sources;
  }

  private addQueue(request: QueueRequest, worker: number, isDelayStore: boolean, fixedPartition?: number): void {
    while (this.catalog.queuesByHandle.has(handleOf(this.nextQueueId))) this.nextQueueId++;
    // A short-lived queue is mostly used by the connection that declares it.
    const staysLocal = request.autoDelete || request.owner !== NO_OWNER;
    const fewest = Math.min(...this.queueCounts);
    const chosen = staysLocal || this.queueCounts[worker] === fewest ? worker : this.queueCounts.indexOf(fewest);
    const partition = fixedPartition ?? chosen;
    const queue = { ...request, id: this.nextQueueId++, partition, isDelayStore };
    this.count(queue, 1);
    this.change({ kind: 'add-queue', queue });
  }

  deleteQueue(queue: QueueEntry | undefined): void {
    if (queue === undefined) return;
    const sources = [...queue.inbound].map((binding) => binding.source);
    this.count(queue.definition, -1);
    this.change({ kind: 'remove-queue', id: queue.definition.id });
    this.deleteAbandoned(sources);
  }

  bind(definition: BindingDefinition): void {
    const {
      source,
      key,
      routingKey,
      arguments: args,
    } = this.catalog.vhost(definition.vhost).resolveBinding(definition);
    checkBinding(source.options.routingType, routingKey, args);
    if (!source.outbound.has(key)) this.change({ kind: 'add-binding', binding: definition });
  }

  unbind(binding: Binding | undefined): void {
    if (binding === undefined) return;
    this.change({ kind: 'remove-binding', binding: binding.definition });
    this.deleteAbandoned([binding.source]);
  }

  /** An auto-delete exchange goes with its last binding, and may be the last binding of another. */
  private deleteAbandoned(sources: Exchange[]): void {
    for (const source of sources) {
      const { autoDelete, name } = source.definition;
      if (!autoDelete || source.outbound.size > 0 || source.vhost.exchanges.get(name) !== source) continue;
      for (const next of this.removeExchange(source)) sources.push(next);
    }
  }

  private count({ vhost, partition }: QueueDefinition, step: number): void {
    if (vhost !== SYSTEM_VHOST && partition < this.queueCounts.length) this.queueCounts[partition] += step;
  }
}
