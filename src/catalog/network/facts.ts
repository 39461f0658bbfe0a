/** What linked brokers tell each other about themselves. Each states its own facts, and the others pass them on. */
import type { BindingDefinition, ExchangeDefinition } from '../definitions.ts';

export interface QueueFact {
  readonly kind: 'queue';
  readonly vhost: string;
  readonly name: string;
  readonly isStored: boolean;
  readonly isExclusive: boolean;
}

export interface ExchangeFact {
  readonly kind: 'exchange';
  readonly definition: ExchangeDefinition;
  readonly isStored: boolean;
}

export interface BindingFact {
  readonly kind: 'binding';
  readonly definition: BindingDefinition;
  /** How its exchange matches on that broker. */
  readonly routingType: string;
  readonly isStored: boolean;
}

/** A link that is up, to the run of the neighbour that began at `boot`. */
export interface LinkFact {
  readonly kind: 'link';
  readonly name: string;
  readonly boot: number;
}

/** A page of one worker's Redis subscriptions. */
export interface SubscriptionsFact {
  readonly kind: 'subscriptions';
  readonly name: string;
  /** Hashes of the channels' names. */
  readonly channels: readonly number[];
  readonly patterns: readonly string[];
}

/** Where Redis cluster clients find a broker that takes a share of the slots. */
export interface RedisFact {
  readonly kind: 'redis';
  /** A digest of the brokers that it shares them with. */
  readonly name: string;
  readonly host: string;
  readonly port: number | undefined;
  readonly tlsPort: number | undefined;
}

/** Workers state these. They are never stored, and no two have the same kind and name. */
export type NamedFact = LinkFact | SubscriptionsFact | RedisFact;
export type Fact = QueueFact | ExchangeFact | BindingFact | NamedFact;
export type FactKey = string | number;

/** The version of the facts that were read from disk, which are only the durable ones. */
export const STORED_VERSION = 0;

/** One broker's facts: all of them, or the step from the version before. */
export interface Advert {
  readonly broker: string;
  /** When the broker started, and higher at each start. Versions count from 1 in each run. */
  readonly boot: number;
  readonly version: number;
  readonly maxHops: number;
  readonly isWhole: boolean;
  readonly put: readonly (readonly [FactKey, Fact])[];
  readonly drop: readonly FactKey[];
}

export type NetworkChange =
  | { readonly kind: 'advert'; readonly advert: Advert; readonly isOwn: boolean }
  | { readonly kind: 'forget-broker'; readonly name: string };

export type NetworkEdit =
  | { readonly kind: 'advertise'; readonly put: readonly NamedFact[]; readonly drop: readonly NamedFact[] }
  | { readonly kind: 'learn'; readonly advert: Advert }
  /** Forgets a broker, unless it can be reached. */
  | { readonly kind: 'forget'; readonly name: string };

export const isStoredFact = (fact: Fact | undefined): boolean =>
  fact !== undefined && 'isStored' in fact && fact.isStored;

/** A broker's own facts follow from its catalog, so of those only the boot is kept. */
export function storedPartOf(advert: Advert, isOwn: boolean): NetworkChange {
  const put = isOwn ? [] : advert.put.filter(([, fact]) => isStoredFact(fact));
  return { kind: 'advert', advert: { ...advert, version: STORED_VERSION, put }, isOwn };
}
