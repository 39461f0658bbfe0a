import { describe } from '../catalog/definitions.ts';
import type { ReplyName } from '../codec/errors.ts';
import type { Address } from '../codec/parcel.ts';
import { InRow } from '../shared-memory/counters.ts';
import type { Region } from '../shared-memory/region.ts';
import { Consumer } from './consumer.ts';
import type { DockHooks } from './network/hooks.ts';
import type { Partition } from './partition.ts';
import type { Queue } from './queue.ts';
import type { QueueSet } from './queue-set.ts';
import type { Call, Calls, ConsumeRequest, Reply } from './wire/calls.ts';
import { PrefetchWindow } from './wire/prefetch-window.ts';
import type { ToConnection } from './wire/to-connection.ts';
import { NO_SLOT, type Outcome, type PartitionInbox, Wait } from './wire/to-partition.ts';

const DONE: Reply<true> = { result: true };
const GONE: Reply<never> = {};

function refusal(reply: ReplyName, queue: Queue, why: string): Reply<never> {
  return { refusal: [reply, `${describe('queue', queue.entry.definition)} ${why}`] };
}

/** Serves one worker's connection half on behalf of this worker's partitions. */
export class Peer implements PartitionInbox {
  private readonly sets: QueueSet[] = [];
  private readonly consumers: (Consumer | undefined)[] = [];

  /** `partitions` is indexed by number, and has only those of this worker. */
  constructor(
    private readonly partitions: readonly Partition[],
    private readonly to: ToConnection,
  ) {}

  defineSet(partition: number, setId: number, handles: number[]): void {
    this.sets[setId] = this.partitions[partition].setOf(handles);
  }

  defineRemoteSet(partition: number, setId: number, addresses: Address[]): void {
    this.sets[setId] = (this.partitions[partition].dock as DockHooks).setOf(addresses);
  }

  publish(number: number, publisherId: number, target: number, ticket: number, region: Region, offset: number): void {
    const partition = this.partitions[number];
    if (target < 0) this.sets[~target] = partition.live(this.sets[~target]);
    const set = target < 0 ? this.sets[~target] : partition.singleSet(target);
    const verdict = partition.intake.add(set, ticket, region, offset);
    if (verdict !== undefined) this.to.verdict(publisherId, ticket, verdict, region, offset);
  }

  endPublishes(partition: number): void {
    this.partitions[partition].intake.endRun();
  }

  fence(partition: number, callId: number, wait: Wait): void {
    this.partitions[partition].fence(wait, () => this.to.fenced(callId));
  }

  settle(number: number, queueHandle: number, slot: number, seq: number, count: number, outcome: Outcome): void {
    const partition = this.partitions[number];
    partition.settle(queueHandle, seq, count, outcome);
    const consumer = slot === NO_SLOT ? undefined : this.consumers[slot];
    if (consumer === undefined) return;
    consumer.unacked -= count;
    consumer.queue.rota.offer(consumer);
  }

  credit(slot: number, sizeBytes: number): void {
    const consumer = this.consumers[slot];
    if (consumer === undefined) return;
    consumer.creditBytes += sizeBytes;
    this.offer(consumer);
  }

  call(number: number, callId: number, call: Call, memory: SharedArrayBuffer | undefined): void {
    const partition = this.partitions[number];
    const queue = partition.queues.get(call.queue);
    if (call.name === 'inspect') partition.endAckPause();
    // The answer must reflect whatever the queue could have done with the records before this one.
    if (queue !== undefined) partition.dispatchNow(queue);
    const handle = (): void => this.handle(partition, callId, call, memory);
    if (queue !== undefined && call.name === 'delete') partition.afterDeadLetters(queue, handle);
    else handle();
  }

  /** A call about a consumer is never postponed, since the next one for its slot could overtake it. */
  private handle(partition: Partition, callId: number, call: Call, memory: SharedArrayBuffer | undefined): void {
    const queue = partition.queues.get(call.queue);
    const again = (): void => this.handle(partition, callId, call, memory);
    if (queue === undefined) this.to.reply(callId, GONE);
    else if (queue.whenGone !== undefined) queue.whenGone.push(() => this.to.reply(callId, GONE));
    else if (queue.damage !== undefined && call.name !== 'inspect' && call.name !== 'delete') {
      this.to.reply(callId, refusal('PRECONDITION_FAILED', queue, `is stopped: ${queue.damage}`));
    } else if (!('slot' in call) && queue.backflow?.isEmpty === false && partition.isWorking(queue)) {
      partition.postpone(again);
    } else if (call.name === 'get') {
      try {
        if (!this.get(queue, callId, call.noAck)) partition.postpone(again);
      } catch (error) {
        partition.stopIfDamaged(queue, error);
        again();
      }
    } else {
      const reply = this.answer(partition, queue, call, memory && new PrefetchWindow(memory));
      const send = (): void => this.to.reply(callId, reply);
      const whenGone = queue.whenGone as Queue['whenGone'];
      if (whenGone !== undefined) whenGone.push(send);
      else if (call.name === 'cancel') this.deleteIfAbandoned(partition, queue, send);
      else if (call.name === 'purge' && queue.entry.isStored) {
        partition.sweeper.whenDone(() => partition.fence(Wait.LOG, send));
      } else send();
    }
  }

  private deleteIfAbandoned(partition: Partition, queue: Queue, done: () => void): void {
    const isAbandoned = (): boolean =>
      queue.entry.definition.autoDelete && queue.rota.isUnused && !partition.isStopping;
    const finish = (): void => {
      if (isAbandoned()) partition.retire(queue);
      if (partition.queues.get(queue.entry.handle) === queue && queue.whenGone !== undefined) queue.whenGone.push(done);
      else done();
    };
    if (isAbandoned()) partition.afterDeadLetters(queue, finish);
    else done();
  }

  private answer(
    partition: Partition,
    queue: Queue,
    call: Exclude<Call, { name: 'get' }>,
    window?: PrefetchWindow,
  ): Reply {
    switch (call.name) {
      case 'inspect':
        queue.lease?.renew();
        return { result: { messageCount: queue.readyCount, consumerCount: queue.rota.consumerCount } };
      case 'consume':
        return this.consume(queue, call, window);
      case 'adjust':
        this.adjust(this.consumers[call.slot] as Consumer, call, window);
        partition.dispatchNow(queue);
        return DONE;
      case 'cancel':
        return this.cancel(partition, this.consumers[call.slot] as Consumer);
      case 'isActive':
        return { result: this.consumers[call.slot]?.isBenched === false };
      case 'purge':
        return { result: queue.purge() };
      case 'delete':
        return this.delete(queue, call);
    }
  }

  private consume(queue: Queue, request: ConsumeRequest, window: PrefetchWindow | undefined): Reply {
    const { oldest } = queue.rota;
    if (request.exclusive ? oldest !== undefined || queue.options.hasSingleActiveConsumer : oldest?.exclusive) {
      return refusal('ACCESS_REFUSED', queue, 'in exclusive use');
    }
    const consumer = new Consumer(queue, this.to, this.consumers, request, request.creditBytes);
    this.consumers[request.slot] = consumer;
    queue.rota.add(consumer);
    queue.countConsumers();
    this.adjust(consumer, request, window);
    return DONE;
  }

  private adjust(consumer: Consumer, terms: Calls['adjust']['request'], window: PrefetchWindow | undefined): void {
    consumer.adjust(terms, window);
    this.offer(consumer);
  }

  private offer(consumer: Consumer): void {
    const { queue } = consumer;
    queue.rota.offer(consumer);
    if (queue.readyCount > 0) queue.host.schedule(queue);
  }

  private cancel(partition: Partition, consumer: Consumer): Reply {
    const { queue } = consumer;
    this.consumers[consumer.slot] = undefined;
    queue.rota.remove(consumer);
    queue.countConsumers();
    queue.lease?.renew();
    if (queue.rota.members.size > 0) partition.schedule(queue);
    return DONE;
  }

  /** False if it must be asked again. */
  private get(queue: Queue, callId: number, noAck: boolean): boolean {
    queue.lease?.renew();
    const lane = queue.fetchable();
    if (lane === 'later') return false;
    if (lane === undefined) {
      queue.row.count(InRow.gotEmpty, 1);
      this.to.reply(callId, { result: 'empty' });
      return true;
    }
    const seq = lane.first;
    const isRedelivered = lane.isRedelivery || queue.mayBeRepeat(seq);
    queue.returns?.inherit(seq, 1);
    queue.countOut(noAck ? InRow.gotNoAck : InRow.got, 1, isRedelivered, noAck);
    queue.take(lane, 1);
    if (!noAck) queue.groups?.fetched(seq);
    queue.expiry?.sweep();
    const offset = queue.locateForDelivery(seq);
    const result = { seq, isRedelivered, messageCount: queue.readyCount };
    this.to.fetched(callId, result, queue.host.store.region, offset);
    if (noAck) queue.finish(seq, 1);
    if (queue.readyCount > 0) queue.host.schedule(queue);
    return true;
  }

  private delete(queue: Queue, { ifUnused, ifEmpty }: Calls['delete']['request']): Reply {
    const messageCount = queue.readyCount + (queue.returns?.restingCount ?? 0);
    if (ifEmpty && messageCount > 0) return refusal('PRECONDITION_FAILED', queue, 'not empty');
    if (ifUnused && queue.rota.consumerCount > 0) return refusal('PRECONDITION_FAILED', queue, 'in use');
    queue.host.retire(queue);
    return { result: messageCount };
  }
}
