import { DEFAULT_VHOST } from '../catalog/catalog.ts';
import { EVENT_EXCHANGE, isHiddenQueue, NO_OWNER } from '../catalog/definitions.ts';
import type { QueueEntry } from '../catalog/entities.ts';
import { booleanField, type FieldTable, integerField, textField } from '../codec/field-table.ts';
import { keyspaceFlag } from '../config/keyspace-flags.ts';
import type { QueueEvent } from '../queue/partition.ts';
import { Region } from '../shared-memory/region.ts';
import { Broadcaster } from './broadcaster.ts';
import type { Hub } from './hub.ts';
import { Injector, type InjectorParts } from './injector.ts';
import { KEYEVENT_PREFIX, KEYSPACE_PREFIX } from './names.ts';

/** What can happen to a queue: Redis's name and flag for it, and its routing keys on the event exchange. */
const QUEUE_EVENTS: Record<QueueEvent, { flag: number; keys: string[] }> = {
  new: { flag: keyspaceFlag('n'), keys: ['queue.created'] },
  del: { flag: keyspaceFlag('g'), keys: ['queue.deleted'] },
  expired: { flag: keyspaceFlag('x'), keys: ['queue.expired', 'queue.deleted'] },
  evicted: { flag: keyspaceFlag('e'), keys: ['queue.evicted'] },
};

export type EventFields = Record<string, string | number | boolean>;

const NO_BODY = Region.ofSize(0);

function toTable(fields: EventFields): FieldTable {
  return new Map(
    Object.entries(fields).map(([name, value]) => [
      name,
      typeof value === 'string'
        ? textField(value)
        : typeof value === 'number'
          ? integerField(value)
          : booleanField(value),
    ]),
  );
}

/** Tells of what happens in the broker, on `amq.rabbitmq.event` and as keyspace notifications. Unheard, it costs nothing. */
export class Events {
  private readonly injector: Injector;
  private readonly broadcaster: Broadcaster;
  private alarmed: string[] = [];
  private isStopped = false;

  constructor(
    private readonly parts: InjectorParts,
    private readonly hub: Hub,
  ) {
    this.injector = new Injector(parts, EVENT_EXCHANGE, 'all', () => {});
    this.broadcaster = new Broadcaster(hub, 'events', () => {});
  }

  emit(routingKey: string, fields: () => EventFields): void {
    const { catalog, clock, router, switchboard } = this.parts;
    if (this.isStopped || !router.isBound(catalog.defaultVhost.exchange(EVENT_EXCHANGE))) return;
    this.injector.publish(
      Buffer.from(routingKey),
      toTable({ ...fields(), timestamp_in_ms: clock.now() }),
      NO_BODY,
      0,
      0,
    );
    switchboard.requestTurn();
  }

  queue(event: QueueEvent, { definition }: QueueEntry): void {
    if (isHiddenQueue(definition) || this.isStopped) return;
    const { name, vhost, durable, autoDelete, owner } = definition;
    const { flag, keys } = QUEUE_EVENTS[event];
    for (const key of keys)
      this.emit(key, () => ({ name, vhost, durable, auto_delete: autoDelete, exclusive: owner !== NO_OWNER }));
    const flags = this.hub.board.get('keyspaceFlags');
    if ((flags & flag) === 0 || vhost !== DEFAULT_VHOST) return;
    if (flags & keyspaceFlag('K')) this.notify(KEYSPACE_PREFIX + name, event);
    if (flags & keyspaceFlag('E')) this.notify(KEYEVENT_PREFIX + event, name);
  }

  /** Called regularly, on one worker, with the resources that are short. */
  alarms(resources: string[]): void {
    const tell = (key: string, sources: string[], unless: string[]): void => {
      for (const source of sources) if (!unless.includes(source)) this.emit(key, () => ({ source }));
    };
    tell('alarm.set', resources, this.alarmed);
    tell('alarm.cleared', this.alarmed, resources);
    this.alarmed = resources;
  }

  seal(): void {
    this.injector.publisher.seal();
    this.broadcaster.seal();
  }

  /** Emits nothing more. */
  stop(): void {
    this.isStopped = true;
  }

  /** Resolves once what was emitted is stored. */
  drain(): Promise<void> {
    return this.injector.publisher.drain();
  }

  private notify(channel: string, payload: string): void {
    const region = new Region(Buffer.from(channel + payload));
    const payloadStart = Buffer.byteLength(channel);
    this.broadcaster.aim(region, 0, payloadStart, false);
    this.broadcaster.send(region, payloadStart, region.bytes.length);
    this.hub.requestTurn();
  }
}
