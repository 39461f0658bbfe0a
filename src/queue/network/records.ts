/** The records from the worker that has the links to a partition's dock: how each is written, and how it is read. */
import { pack, unpack } from 'msgpackr';
import type { LinkReader, LinkWriter } from '../../shared-memory/link.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { Dock, HandledNote } from './dock.ts';
import type { Delivery } from './landing.ts';

/** partition, packed delivery, parcel */
const PARCEL = 25;
/** partition, packed sender and notes */
const NOTES = 26;

export class ToDock {
  constructor(
    private readonly link: LinkWriter,
    private readonly partition: number,
  ) {}

  parcel(delivery: Delivery, region: Region, parcel: number): void {
    this.write(PARCEL, delivery);
    this.link.message(region, parcel);
  }

  notes(from: string, notes: readonly HandledNote[]): void {
    this.write(NOTES, [from, notes]);
  }

  private write(type: number, value: unknown): void {
    this.link.begin(type);
    this.link.word(this.partition);
    this.link.bytes(pack(value));
  }
}

/** `docks` is indexed by partition. */
export function readForDock(type: number, link: LinkReader, docks: readonly Dock[]): void {
  const dock = docks[link.word()];
  const value = unpack(link.bytes());
  if (type === NOTES) dock.hear(value[0], value[1]);
  else {
    const parcel = link.message();
    dock.landing.take(value, link.region, parcel);
  }
}
