import { markAsRepeat, PERSISTENT, sizeOf, traitsOf } from '../codec/message.ts';
import {
  type Address,
  bootOf,
  firstMessageOf,
  type Manifest,
  messageCountOf,
  orderAfter,
  type ParcelId,
} from '../codec/parcel.ts';
import { NOT_HERE } from '../queue/network/landing.ts';
import type { Origin } from '../queue/network/marks.ts';
import { Wait } from '../queue/wire/to-partition.ts';
import type { Region } from '../shared-memory/region.ts';
import { alarmsOf } from '../transport/context.ts';
import type { LinkContext } from './context.ts';
import { checkParcel } from './parcel-check.ts';

const ALARM_RETRY_MS = 20;
/** Always the same one, since its marks say what has been sent on. */
const ONWARD_PARTITION = 0;

/** What becomes of the messages for one address. */
interface Plan {
  /** Indexed by partition. */
  readonly handles: number[][];
  readonly onward: Address[];
}

export interface Arrival extends Origin {
  readonly bytes: Buffer;
  /** True if consumers may have had its messages. */
  readonly mayBeRepeat: boolean;
  /** Called in the order of arrival, once every partition has it, on disk if it is persistent. */
  stored(): void;
}

export interface Tally {
  readonly messageCount: number;
  /** How many of those had no queue left anywhere. */
  readonly homelessCount: number;
}

/** Hands the parcels that come from one neighbour, over one connection after another, to the partitions. */
export class Arrivals {
  private readonly pending: { fencesLeft: number; stored(): void }[] = [];
  /** By stream. The partitions' marks would miss a resend for a queue that has been deleted, or declared anew in another. */
  private readonly lastTaken = new Map<string, ParcelId>();
  private isRetrying = false;

  constructor(private readonly context: LinkContext) {}

  /** Throws, and takes nothing, if the bytes are not a parcel. */
  take({ bytes, mayBeRepeat, stored, ...origin }: Arrival): Tally {
    const { arena, docks, switchboard, space } = this.context;
    const parcel = arena.allocate(bytes.length);
    const region = arena.allocated;
    bytes.copy(region.bytes, parcel);
    const manifest = checkParcel(region, parcel, bytes.length);
    const id = { boot: bootOf(region, parcel), seq: origin.seq };
    const entry = { fencesLeft: 0, stored };
    this.pending.push(entry);
    if (orderAfter(this.lastTaken.get(origin.stream), id, origin.senderBoot) <= 0) {
      this.answer();
      return { messageCount: 0, homelessCount: 0 };
    }
    this.lastTaken.set(origin.stream, id);
    if (mayBeRepeat) markAllAsRepeats(region, parcel);
    const plans = manifest[0].map((address) => this.plan(address));
    const loggedBytes = traitsOf(region, parcel) & PERSISTENT ? bytes.length : 0;
    docks.forEach((dock, partition) => {
      const handles = plans.map((plan) => plan.handles[partition] ?? []);
      const sendsOn = partition === ONWARD_PARTITION && plans.some((plan) => plan.onward.length > 0);
      if (!sendsOn && handles.every((own) => own.length === 0)) return;
      dock.parcel(
        { ...origin, handles, onward: sendsOn ? plans.map((plan) => plan.onward) : undefined },
        region,
        parcel,
      );
      entry.fencesLeft++;
      space.promise(loggedBytes);
      switchboard.fence(switchboard.ports[partition], loggedBytes > 0 ? Wait.LOG : Wait.EFFECT, () => {
        space.fulfil(loggedBytes);
        entry.fencesLeft--;
        this.answer();
      });
    });
    this.answer();
    return { messageCount: messageCountOf(region, parcel), homelessCount: homelessIn(manifest, plans) };
  }

  /** While this broker is short of room the answers wait, which leaves further parcels on the sender's disk. */
  private answer(): void {
    const { pending } = this;
    const { arena, memory, space, clock } = this.context;
    if (pending[0]?.fencesLeft !== 0 || this.isRetrying) return;
    if (arena.isTight || alarmsOf(memory, space).length > 0) {
      this.isRetrying = true;
      clock.setTimer(ALARM_RETRY_MS, () => {
        this.isRetrying = false;
        this.answer();
      });
    } else while (pending[0]?.fencesLeft === 0) pending.shift()?.stored();
  }

  /** A queue that has left the broker it was sought on is sought by its name: here first, and then anywhere. */
  private plan(address: Address): Plan {
    const { network, vhosts } = this.context.catalog;
    const [broker, vhost, , names] = address;
    if (network.brokers.get(broker)?.isOwn === false) return { handles: [], onward: [address] };
    const queues = vhosts.get(vhost)?.queues;
    const handles: number[][] = [];
    const missing: string[] = [];
    names.forEach((name, index) => {
      const queue = queues?.get(name);
      if (queue === undefined) missing.push(name);
      else {
        handles[queue.definition.partition] ??= names.map(() => NOT_HERE);
        handles[queue.definition.partition][index] = queue.handle;
      }
    });
    return { handles, onward: missing.length > 0 ? network.readdress(address, missing) : [] };
  }
}

function markAllAsRepeats(region: Region, parcel: number): void {
  const end = parcel + sizeOf(region, parcel);
  for (let at = firstMessageOf(region, parcel); at < end; at += sizeOf(region, at)) markAsRepeat(region, at);
}

function homelessIn([, sections]: Manifest, plans: Plan[]): number {
  const isHomeless = (place: number): boolean => plans[place].handles.length + plans[place].onward.length === 0;
  return sections.reduce((sum, [count, places]) => sum + (places.every(isHomeless) ? count : 0), 0);
}
