/** What Leveret's own routes answer. It imports nothing, so that clients in a browser can use it. */

export interface Sample {
  readonly sample: number;
  readonly timestamp: number;
}

export interface WorkerJson {
  readonly index: number;
  /** The share of its time that it is busy, from 0 to 1. */
  readonly load: number;
  readonly connections: number;
  readonly queues: number;
  readonly publish_rate: number;
  readonly deliver_rate: number;
  /** Of the load, newest first, if `age` was given. */
  readonly samples?: Sample[];
}

/** The properties that are strings, and the codec's names for them. */
export const TEXT_PROPERTIES = {
  content_type: 'contentType',
  content_encoding: 'contentEncoding',
  correlation_id: 'correlationId',
  reply_to: 'replyTo',
  expiration: 'expiration',
  message_id: 'messageId',
  type: 'type',
  user_id: 'userId',
  app_id: 'appId',
  cluster_id: 'clusterId',
} as const;

export interface MessageJson {
  /** The whole body's size, however much `payload` has of it. */
  readonly payload_bytes: number;
  readonly redelivered: boolean;
  readonly exchange: string;
  readonly routing_key: string;
  readonly properties: Record<string, unknown>;
  readonly payload: string;
  readonly payload_encoding: 'string' | 'base64';
}

export interface BrowsedJson extends MessageJson {
  readonly position: number;
  readonly arrived_at: number;
}

export interface DelayedJson extends MessageJson {
  readonly id: number;
  readonly arrived_at: number;
  readonly due_at: number;
}

export interface MessagesJson<M> {
  readonly total: number;
  readonly messages: M[];
}

export interface ChannelDetailsJson {
  readonly name: string;
  readonly connection_name: string;
  readonly node: string;
  readonly number: number;
  readonly peer_host: string;
  readonly peer_port: number;
  readonly user: string;
}

export interface HolderJson {
  readonly queue: { readonly name: string; readonly vhost: string };
  /** Null for `basic.get`. */
  readonly consumer_tag: string | null;
  readonly channel_details: ChannelDetailsJson;
  readonly count: number;
  readonly oldest_ms: number;
}

export interface RedriveJson {
  readonly moved: number;
  readonly skipped: number;
  readonly refused: number;
}

export interface PubSubChannelJson {
  readonly name: string;
  readonly kind: 'channel' | 'pattern' | 'shard';
  readonly subscribers: number;
}
