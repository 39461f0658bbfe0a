/** The queues of parcels, in the system vhost. Each partition has its own, so that filling one is a single log write. */

/** `out` is for the link to a neighbour. `held` is for a broker that cannot be reached now, by whatever way. */
export type HiddenKind = 'out' | 'held';

export interface Hidden {
  readonly kind: HiddenKind;
  readonly broker: string;
}

export const hiddenName = (kind: HiddenKind, partition: number, broker: string): string =>
  `${kind}/${partition}/${broker}`;

export function parseHiddenName(name: string): Hidden {
  const [kind, , ...rest] = name.split('/');
  return { kind: kind as HiddenKind, broker: rest.join('/') };
}
