/** The two directions between Redis channels and the `amq.pubsub` exchange. */
import { PUBSUB_EXCHANGE } from '../catalog/definitions.ts';
import type { FieldTable } from '../codec/field-table.ts';
import { MessageParts } from '../codec/message.ts';
import type { PublishPort, Switchboard } from '../queue/wire/switchboard.ts';
import type { Region } from '../shared-memory/region.ts';
import { type Batch, Broadcaster } from './broadcaster.ts';
import type { Hub } from './hub.ts';
import { Injector, type InjectorParts } from './injector.ts';
import { MAX_KEY_BYTES } from './names.ts';

/** Stands in a batch's counts for a message that a full queue turned away. It stays negative whatever is added. */
const REFUSED = -(2 ** 29);

/** Stands in for a partition on the routes that pass through `amq.pubsub`, and sends their messages to subscribers. */
export class ToSubscribers implements PublishPort {
  /** True while messages from Redis are routed or fenced. Their subscribers have had them, and others' are no concern. */
  isMuted = false;
  private readonly broadcaster: Broadcaster;
  private readonly parts = new MessageParts();
  private latest: Batch | undefined;
  private readonly fences = new Map<Batch, number[]>();

  constructor(
    hub: Hub,
    private readonly switchboard: Switchboard,
  ) {
    this.broadcaster = new Broadcaster(hub, 'clients', (batch) => {
      if (this.latest === batch) this.latest = undefined;
      for (const callId of this.fences.get(batch) ?? []) switchboard.fenced(callId);
      this.fences.delete(batch);
    });
  }

  publish(_from: unknown, _target: number, _ticket: number, region: Region, offset: number): void {
    if (this.isMuted) return;
    const message = this.parts.open(region, offset);
    this.broadcaster.aim(region, message.keyStart, message.addressEnd, false);
    this.latest = this.broadcaster.send(region, message.bodyStart, message.bodyEnd);
    message.close();
  }

  fence(callId: number): void {
    if (this.isMuted || this.latest === undefined) this.switchboard.fenced(callId);
    else this.fences.set(this.latest, [...(this.fences.get(this.latest) ?? []), callId]);
    this.seal();
  }

  seal(): void {
    this.broadcaster.seal();
  }
}

export const isBridgeBound = ({ catalog, router }: InjectorParts): boolean =>
  router.isBound(catalog.defaultVhost.exchange(PUBSUB_EXCHANGE));

export const wasRefused = (count: number): boolean => count < 0;

/** Carries one Redis client's publishes to the queues bound to `amq.pubsub`, and holds its replies until they are stored. */
export class ToQueues {
  readonly injector: Injector;
  /** For each message in flight, oldest first. */
  private readonly pending: { readonly batch: Batch; readonly index: number }[] = [];
  private confirmedTag = 0;

  constructor(
    parts: InjectorParts,
    private readonly subscribers: ToSubscribers,
  ) {
    this.injector = new Injector(parts, PUBSUB_EXCHANGE, 'queues', (tag, refused) => this.confirmed(tag, refused));
  }

  /** The message is the next of `batch`. A channel too long for a routing key is cut, and given whole in a header. */
  publish(batch: Batch, channel: Uint8Array, region: Region, start: number, end: number): void {
    const headers: FieldTable | undefined =
      channel.length > MAX_KEY_BYTES ? new Map([['x-channel', { type: 'S', value: channel }]]) : undefined;
    batch.waitCount++;
    this.pending.push({ batch, index: batch.counts.length });
    this.subscribers.isMuted = true;
    this.injector.publish(channel.subarray(0, MAX_KEY_BYTES), headers, region, start, end);
    this.subscribers.isMuted = false;
  }

  seal(): void {
    this.subscribers.isMuted = true;
    this.injector.publisher.seal();
    this.subscribers.isMuted = false;
  }

  private confirmed(tag: number, refused: readonly number[]): void {
    const done = this.pending.splice(0, tag - this.confirmedTag);
    for (const refusedTag of refused) {
      const { batch, index } = done[refusedTag - this.confirmedTag - 1];
      batch.counts[index] = REFUSED;
    }
    this.confirmedTag = tag;
    for (const { batch } of done) batch.release();
  }
}
