import type { QueueEntry } from '../catalog/entities.ts';
import { PERSISTENT } from '../codec/message.ts';
import type { Address } from '../codec/parcel.ts';
import { type Leg, NO_ROUTE, REMOTE_PARTITION, type RemoteQueue, type Route } from './route.ts';

/** The table starts afresh once its routes name this many queues in all. */
const MAX_MEMBERS = 256 * 1024;
/** What a route costs beyond its queues, counted in queues. */
const ROUTE_OVERHEAD = 8;

export type DefineSet = (partition: number, setId: number, handles: number[]) => void;

/** Tells the partition that packs publishes for other brokers of a set, and returns it. One packs all, to keep their order. */
export type DefineRemoteSet = (setId: number, addresses: Address[]) => number;

function addressesOf(queues: RemoteQueue[]): Address[] {
  const byBroker = new Map<string, [broker: string, vhost: string, isStored: boolean, queues: string[]]>();
  for (const { broker, definition, isStored } of queues) {
    const address = byBroker.get(broker) ?? [broker, definition.vhost, false, []];
    byBroker.set(broker, address);
    address[2] ||= isStored;
    address[3].push(definition.name);
  }
  return [...byBroker.values()];
}

/** Spreads a handle over all the bits, so that sums of different sets seldom agree. */
function mix(handle: number): number {
  const spread = Math.imul(handle ^ (handle >>> 15), 0x2c1b3c6d);
  return Math.imul(spread ^ (spread >>> 12), 0x297a2d39);
}

/** Gives each distinct set of queues one route, so that a partition is told of a set once, however it was reached. */
export class RouteTable {
  private readonly routes = new Map<number, Route>();
  private memberCount = 0;
  private nextSetId = 0;

  constructor(
    private readonly defineSet: DefineSet,
    private readonly defineRemoteSet: DefineRemoteSet | undefined,
  ) {}

  get isFull(): boolean {
    return this.memberCount >= MAX_MEMBERS;
  }

  /** Invalidates every route. */
  clear(): void {
    this.routes.clear();
    this.memberCount = this.nextSetId = 0;
  }

  /** The first `count` of `queues` are exactly the queues whose `visit` is the one given. */
  intern(queues: readonly QueueEntry[], count: number, visit: number): Route {
    if (count === 0) return NO_ROUTE;
    let hash = 0;
    for (let i = 0; i < count; i++) hash = (hash + mix(queues[i].handle)) | 0;
    const known = this.routes.get(hash);
    if (known?.queues.length === count) {
      let same = 0;
      while (same < count && known.queues[same].visit === visit) same++;
      if (same === count) return known;
    }
    const route = this.build(queues.slice(0, count));
    this.routes.set(hash, route);
    this.memberCount += count + ROUTE_OVERHEAD;
    return route;
  }

  private build(queues: QueueEntry[]): Route {
    const byPartition: QueueEntry[][] = [];
    for (const queue of queues) {
      byPartition[queue.definition.partition] ??= [];
      byPartition[queue.definition.partition].push(queue);
    }
    const legs: Leg[] = [];
    byPartition.forEach((members, partition) => {
      const stored = members.filter((queue) => queue.isStored);
      const logsAll = stored.some((queue) => queue.definition.isDelayStore);
      const loggedTraits = logsAll ? -1 : stored.length > 0 ? PERSISTENT : 0;
      const place =
        partition === REMOTE_PARTITION
          ? this.placeRemote(members as RemoteQueue[])
          : { partition, target: this.targetOf(partition, members) };
      legs.push({ partition: place.partition, target: place.target, loggedTraits });
    });
    return { queues, legs };
  }

  private placeRemote(members: RemoteQueue[]): Pick<Leg, 'partition' | 'target'> {
    const partition = (this.defineRemoteSet as DefineRemoteSet)(this.nextSetId, addressesOf(members));
    return { partition, target: ~this.nextSetId++ };
  }

  private targetOf(partition: number, members: QueueEntry[]): number {
    if (members.length === 1) return members[0].handle;
    const handles = members.map((queue) => queue.handle);
    this.defineSet(partition, this.nextSetId, handles);
    return ~this.nextSetId++;
  }
}
