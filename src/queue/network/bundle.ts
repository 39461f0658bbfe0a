import { markAsRepeat, PERSISTENT, sizeOf, traitsOf } from '../../codec/message.ts';
import { type Address, beginParcel, firstMessageOf, type Section, type Terms } from '../../codec/parcel.ts';
import { KiB } from '../../config/units.ts';
import type { Arena } from '../../shared-memory/arena.ts';
import { copy, type Region } from '../../shared-memory/region.ts';
import type { Queue } from '../queue.ts';

/** A parcel takes no further message beyond this size. A few fit a slab, and one a page. */
const PARCEL_BYTES = 192 * KiB;
/** Nor a message for further addresses once its manifest is about this large. */
const MANIFEST_BYTES = 512 * KiB;

/** Where the messages of a consignment come from, if that must hear of them. */
export interface Source {
  /** True if the parcel is to be logged whatever the messages are. */
  readonly needsLog: boolean;
  /** True if the messages must share a parcel. They have shared one before, so it stays small. */
  readonly isWhole: boolean;
  /** For the `count` messages after those that it was last asked about. */
  terms(count: number): Terms | undefined;
  /** They are in a parcel. What this writes to the log is in the parcel's batch. */
  packed(count: number, addresses: readonly Address[]): void;
}

/** The addresses of a consignment that lie the same way. */
export interface Leg {
  readonly queue: Queue;
  readonly addresses: Address[];
  readonly source: Source | undefined;
  isStored: boolean;
  /** About what the addresses add to a manifest. */
  manifestBytes: number;
  bundle: Bundle | undefined;
}

/** The messages of a parcel to come. They stay where they are until the turn ends. */
export class Bundle {
  manifestBytes = 0;
  /** True once a later bundle has begun, so that no message overtakes that one's. */
  isClosed = false;
  private readonly runs: { readonly leg: Leg; count: number }[] = [];
  /** Messages that lie back to back are copied as one. */
  private readonly stretches: { readonly region: Region; readonly start: number; end: number }[] = [];
  /** Where those that are to be marked as repeats lie, from the first message on. */
  private readonly repeats: number[] = [];
  private sizeBytes = 0;
  private isPersistent = false;

  /** `queue` is the hidden one that the parcel is to wait in. */
  constructor(readonly queue: Queue) {}

  get takesAddresses(): boolean {
    return this.manifestBytes < MANIFEST_BYTES;
  }

  hasRoomFor(sizeBytes: number): boolean {
    return this.sizeBytes + sizeBytes <= PARCEL_BYTES;
  }

  add(leg: Leg, region: Region, offset: number, isRepeat: boolean): void {
    const run = this.runs.at(-1);
    if (run?.leg === leg) run.count++;
    else this.runs.push({ leg, count: 1 });
    const end = offset + sizeOf(region, offset);
    const stretch = this.stretches.at(-1);
    if (stretch?.end === offset && stretch.region === region) stretch.end = end;
    else this.stretches.push({ region, start: offset, end });
    if (isRepeat) this.repeats.push(this.sizeBytes);
    this.sizeBytes += end - offset;
    this.isPersistent ||=
      (leg.isStored && (traitsOf(region, offset) & PERSISTENT) !== 0) || leg.source?.needsLog === true;
  }

  /** Makes the parcel in `arena.allocated`. */
  pack(arena: Arena, boot: number): number {
    const { runs, sizeBytes } = this;
    const places = new Map<Address, number>();
    const placeOf = (address: Address): number => places.getOrInsert(address, places.size);
    const sections = runs.map(
      ({ leg: { addresses, source }, count }): Section => [count, addresses.map(placeOf), source?.terms(count)],
    );
    const traits = this.isPersistent ? PERSISTENT : 0;
    const parcel = beginParcel(arena, [[...places.keys()], sections], sizeBytes, boot, traits);
    const to = arena.allocated;
    const first = firstMessageOf(to, parcel);
    let at = first;
    for (const { region, start, end } of this.stretches) {
      copy(region, start, end - start, to, at);
      at += end - start;
    }
    for (const repeat of this.repeats) markAsRepeat(to, first + repeat);
    return parcel;
  }

  tellSources(): void {
    for (const { leg, count } of this.runs) leg.source?.packed(count, leg.addresses);
  }
}
