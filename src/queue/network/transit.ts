import { PERSISTENT, sizeOf, traitsOf } from '../../codec/message.ts';
import { type Address, firstMessageOf, type Section } from '../../codec/parcel.ts';
import type { Region } from '../../shared-memory/region.ts';
import type { Progress } from './marks.ts';
import { Consignment, type Shipper } from './shipper.ts';

/** For each of a manifest's addresses, where its messages go next. */
export type Onward = readonly (readonly Address[])[];

/** Packs anew what a parcel has for other brokers. */
export function sendOn(
  shipper: Shipper,
  onward: Onward,
  sections: readonly Section[],
  region: Region,
  parcel: number,
  progressFor: (broker: string) => Progress,
): void {
  const needsLog = (traitsOf(region, parcel) & PERSISTENT) !== 0;
  const byBroker = new Map<string, Progress>();
  const progressOf = ([broker]: Address): Progress => byBroker.getOrInsertComputed(broker, progressFor);
  let index = 0;
  let at = firstMessageOf(region, parcel);
  for (const [count, places, terms] of sections) {
    const end = index + count;
    const all = places.length === 1 ? onward[places[0]] : places.flatMap((place) => onward[place]);
    // A parcel's share of a section is never split, so a mark lies between sections.
    const addresses = all.filter((address) => progressOf(address).count < end);
    const consignment = new Consignment(shipper, addresses, {
      needsLog,
      isWhole: true,
      terms: () => terms,
      packed: (_, packed) => {
        for (const address of packed) progressOf(address).advance(end);
      },
    });
    for (; index < end; index++, at += sizeOf(region, at)) consignment.send(region, at);
  }
  shipper.flush();
}
