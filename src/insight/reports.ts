/** What the workers tell management, and what it may ask of them. All of it is plain data. */
import type { Endpoints } from '../transport/endpoints.ts';

export interface ConnectionReport {
  /** Unique in the broker. */
  readonly id: number;
  /** As in RabbitMQ: `peerHost:peerPort -> host:port`. */
  readonly name: string;
  readonly worker: number;
  /** Such as `AMQP 0-9-1` or `RESP3`. */
  readonly protocol: string;
  readonly user: string;
  readonly vhost: string;
  readonly state: 'running' | 'blocked' | 'closing';
  readonly host: string;
  readonly port: number;
  readonly peerHost: string;
  readonly peerPort: number;
  readonly endpoints: Endpoints;
  readonly mechanism: string;
  /** An encoded field table. */
  readonly clientProperties: Uint8Array;
  readonly connectedAtMs: number;
  readonly channelCount: number;
  readonly channelMax: number;
  readonly frameMax: number;
  readonly heartbeatSeconds: number;
  readonly bytesIn: number;
  readonly bytesOut: number;
  /** For each second since an earlier listing, or since it was opened. */
  readonly rates: { readonly bytesIn: number; readonly bytesOut: number };
  /** What the socket has not taken yet. */
  readonly pendingBytes: number;
}

/** Names a channel. */
export interface ChannelPlace {
  readonly connectionId: number;
  readonly connectionName: string;
  readonly peerHost: string;
  readonly peerPort: number;
  readonly user: string;
  readonly vhost: string;
  readonly number: number;
}

export type ChannelCounts = {
  readonly published: number;
  readonly confirmed: number;
  readonly unroutableDropped: number;
  readonly unroutableReturned: number;
  /** To consumers and by `basic.get`, with or without acks. */
  readonly delivered: number;
  readonly acked: number;
};

export interface ChannelReport extends ChannelPlace {
  readonly state: 'running' | 'closing';
  readonly isConfirming: boolean;
  readonly isTransactional: boolean;
  readonly consumerCount: number;
  readonly prefetch: number;
  readonly globalPrefetch: number;
  readonly unacked: number;
  readonly unconfirmed: number;
  readonly uncommitted: number;
  readonly uncommittedAcks: number;
  readonly counts: ChannelCounts;
  /** For each second since an earlier listing, or since its connection was opened. */
  readonly rates: ChannelCounts;
}

export interface ConsumerReport {
  readonly channel: ChannelPlace;
  readonly queue: string;
  readonly tag: string;
  readonly ackRequired: boolean;
  readonly exclusive: boolean;
  readonly prefetch: number;
  /** An encoded field table. */
  readonly arguments: Uint8Array;
  /** 0 is none. */
  readonly timeoutMs: number;
  readonly activity: 'up' | 'single_active' | 'waiting';
}

/** Deliveries from one queue that one consumer, or one channel's gets, have not settled. */
export interface HolderReport {
  readonly channel: ChannelPlace;
  readonly queue: string;
  /** Undefined for `basic.get`. The consumer may have been cancelled since. */
  readonly consumerTag: string | undefined;
  readonly count: number;
  /** How long the oldest has been out. It may be a quarter of a second more. */
  readonly oldestMs: number;
}

/** Narrows a listing. `queueId` applies to consumers and holders. */
export interface Scope {
  readonly exchange?: string | undefined;
  readonly vhost?: string;
  readonly user?: string;
  readonly connectionId?: number;
  readonly connectionName?: string;
  readonly queueId?: number;
}

export interface MessageReport {
  readonly exchange: string;
  readonly routingKey: string;
  readonly redelivered: boolean;
  /** Encoded, as in a content header. */
  readonly properties: Uint8Array;
  /** Cut to `maxBodyBytes`. */
  readonly body: Uint8Array;
  readonly bodyBytes: number;
  readonly arrivalMs: number;
}

export interface PageRequest {
  readonly offset: number;
  readonly count: number;
  readonly maxBodyBytes: number;
}

/** A page ends early once it has 32 MiB. */
export interface MessagePage<M> {
  readonly total: number;
  readonly messages: M[];
}

export interface BrowsedMessage extends MessageReport {
  /** From 0, in the order of delivery. */
  readonly position: number;
}

export interface DelayedMessage extends MessageReport {
  readonly id: number;
  readonly dueAtMs: number;
}

export type AckMode = 'ack_requeue_true' | 'ack_requeue_false' | 'reject_requeue_true' | 'reject_requeue_false';

export interface GetRequest {
  readonly count: number;
  readonly ackMode: AckMode;
  readonly maxBodyBytes: number;
}

export interface FetchedMessage extends MessageReport {
  /** How many were ready behind it. */
  readonly messageCount: number;
}

export interface RedriveRequest {
  /** The most to move. */
  readonly count?: number;
  /** Moves only those that died in this queue. */
  readonly origin?: string;
}

/** Messages that are not moved keep their places. */
export interface RedriveResult {
  readonly moved: number;
  /** They name no queue that exists, or not the one asked for. */
  readonly skipped: number;
  /** Their queue was full. */
  readonly refused: number;
}

export type TrafficCounts = Record<'published' | 'routed', number>;

/** What one worker's clients have published to one exchange. */
export interface TrafficReport {
  readonly vhost: string;
  readonly exchange: string;
  readonly counts: TrafficCounts;
  /** For each second since an earlier listing, or since the first message. */
  readonly rates: TrafficCounts;
}

export interface Listings {
  connections: ConnectionReport;
  channels: ChannelReport;
  consumers: ConsumerReport;
  holders: HolderReport;
  traffic: TrafficReport;
  /** Closes the connections as it comes to them, and gives counts that add up to their number. */
  closings: number;
}

/** A listing comes in slices. The caller must ask for `more` until there is no cursor. */
export interface Slice {
  readonly items: unknown[];
  readonly cursor: number | undefined;
}

/** One worker's part. A call about a queue goes to the worker that owns it. Each throws only an AmqpError. */
export interface InsightCalls {
  list(kind: keyof Listings, scope: Scope, closeReason: string): Promise<Slice>;
  more(cursor: number): Promise<Slice>;
  get(queueId: number, request: GetRequest): Promise<FetchedMessage[]>;
  browse(queueId: number, request: PageRequest): Promise<MessagePage<BrowsedMessage>>;
  redrive(queueId: number, request: RedriveRequest): Promise<RedriveResult>;
  delayed(queueId: number, request: PageRequest): Promise<MessagePage<DelayedMessage>>;
  cancelDelayed(queueId: number, ids: readonly number[] | 'all'): Promise<number>;
}
