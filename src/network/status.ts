/** What `GET /api/network` returns. Counters run from the broker's start. */
export interface NetworkStatus {
  readonly name: string;
  /** Every broker that is known, this one included. */
  readonly brokers: BrokerStatus[];
  /** Every neighbour that this broker has had a link with, until it is released. */
  readonly links: LinkStatus[];
  /** The addresses in `links` that do not answer. */
  readonly failures: { readonly address: string; readonly error: string }[];
}

export interface BrokerStatus {
  readonly name: string;
  /** Null while it cannot be reached. */
  readonly hops: number | null;
  readonly via: string | null;
  /** Its live links, as last heard. */
  readonly neighbours: string[];
  readonly queues: number;
  /** Parcels that wait here until it can be reached. */
  readonly parcels_held: number;
}

export interface LinkStatus {
  readonly name: string;
  readonly up: boolean;
  /** When it came up or went down, in ms since 1970; null if it has not been up since the start. */
  readonly since: number | null;
  readonly address: string | null;
  readonly tls: boolean;
  readonly messages_sent: number;
  readonly messages_received: number;
  readonly bytes_sent: number;
  readonly bytes_received: number;
  /** Parcels that the neighbour has not confirmed. While the link is down they are in doubt. */
  readonly parcels_waiting: number;
}

/** What releasing a broker did. */
export interface Released {
  /** Messages that went to another queue of their queue's name, here or elsewhere, or took another way. */
  readonly rerouted: number;
  /** Messages whose queues existed on that broker alone. */
  readonly dropped: number;
}
