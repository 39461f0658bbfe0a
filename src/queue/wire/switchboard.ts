import type { QueueEntry } from '../../catalog/entities.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { DiskSpace } from '../../storage/disk-space.ts';
import type { Call, CallName, Calls, Reply } from './calls.ts';
import { Courtesy } from './courtesy.ts';
import { Slots } from './slots.ts';
import { type ConnectionInbox, type MessageSource, Notice, type ToConnection, type Verdict } from './to-connection.ts';
import { NO_SLOT, type ToPartition, type Wait } from './to-partition.ts';

export interface Receiver {
  deliver(seq: number, count: number, isRedelivered: boolean, source: MessageSource): void;
  notice(notice: Notice): void;
}

export interface VerdictListener {
  verdict(ticket: number, verdict: Verdict, region: Region, offset: number): void;
}

export type OnReply<T> = (reply: Reply<T>, region: Region, offset: number) => void;

/** Where a publisher sends a route's leg. */
export type PublishPort = Pick<ToPartition, 'publish' | 'fence'>;

/**
 * The connection half's view of all partitions. It sends to them, and hands what comes back to whoever waits for it.
 * Callbacks run as records are read, so they keep the partition's order: a `consume` reply precedes its deliveries.
 */
export class Switchboard implements ConnectionInbox {
  /** A slot is removed only once no partition can mention it again. */
  readonly receivers = new Slots<Receiver>();
  readonly publishers = new Slots<VerdictListener>();
  /** Takes the legs that lead to Redis subscribers. */
  toSubscribers!: PublishPort;
  readonly courtesy: Courtesy;
  private readonly fences = new Slots<() => void>();
  private readonly calls = new Slots<OnReply<never>>();

  /** `requestTurn` makes sure that what has been written to the ports is sent. */
  constructor(
    readonly ports: readonly ToPartition[],
    readonly requestTurn: () => void,
    readonly space: DiskSpace,
    workers: readonly ToConnection[] = [],
  ) {
    this.courtesy = new Courtesy(() => {
      for (const worker of workers) worker.notice(NO_SLOT, Notice.COURTESY);
    });
  }

  portOf(queue: QueueEntry): ToPartition {
    return this.ports[queue.definition.partition];
  }

  call<N extends CallName>(
    queue: QueueEntry,
    name: N,
    request: Calls[N]['request'],
    onReply: OnReply<Calls[N]['result']>,
    memory?: SharedArrayBuffer,
  ): void {
    const call = { name, queue: queue.handle, ...request } as Call;
    this.portOf(queue).call(this.calls.add(onReply), call, memory);
    this.requestTurn();
  }

  ask<N extends CallName>(
    queue: QueueEntry,
    name: N,
    request: Calls[N]['request'],
    memory?: SharedArrayBuffer,
  ): Promise<Reply<Calls[N]['result']>> {
    return new Promise((resolve) => this.call(queue, name, request, resolve, memory));
  }

  fence(port: PublishPort, wait: Wait, done: () => void): void {
    port.fence(this.fences.add(done), wait);
    this.requestTurn();
  }

  /** Resolves once all that has been sent to these partitions has come that far. */
  async flush(ports: Iterable<ToPartition>, wait: Wait): Promise<void> {
    await Promise.all(Array.from(ports, (port) => new Promise<void>((resolve) => this.fence(port, wait, resolve))));
  }

  deliver(slot: number, seq: number, count: number, isRedelivered: boolean, source: MessageSource): void {
    this.receivers.get(slot).deliver(seq, count, isRedelivered, source);
  }

  fenced(callId: number): void {
    this.fences.remove(callId)();
  }

  reply(callId: number, reply: Reply, region: Region, offset: number): void {
    this.calls.remove(callId)(reply as Reply<never>, region, offset);
  }

  verdict(publisherId: number, ticket: number, verdict: Verdict, region: Region, offset: number): void {
    this.publishers.get(publisherId).verdict(ticket, verdict, region, offset);
  }

  notice(slot: number, notice: Notice): void {
    if (notice === Notice.COURTESY) this.courtesy.asked();
    else this.receivers.get(slot).notice(notice);
  }
}
