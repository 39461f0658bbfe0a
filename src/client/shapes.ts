/** What the clients read of the answers that are RabbitMQ's too. Leveret's own are in http/shapes.ts. */

export type Table = Record<string, unknown>;

export interface Page<T> {
  items: T[];
  page: number;
  page_count: number;
  filtered_count: number;
  total_count: number;
}

export interface Details {
  rate: number;
  /** Newest first. */
  samples?: { sample: number; timestamp: number }[];
}

export type Counter = 'publish' | 'deliver_get' | 'ack' | 'publish_in' | 'publish_out';
export type MessageStats = Partial<Record<Counter, number> & Record<`${Counter}_details`, Details>>;

export const rateOf = ({ message_stats }: { message_stats?: MessageStats }, counter: Counter): number =>
  message_stats?.[`${counter}_details`]?.rate ?? 0;

export type Depth = 'messages' | 'messages_ready' | 'messages_unacknowledged';
export type Depths = Partial<Record<Depth, number> & Record<`${Depth}_details`, Details>>;

export interface Whoami {
  name: string;
  tags: string[];
}

export interface Overview {
  product_name: string;
  product_version: string;
  cluster_name: string;
  node: string;
  message_stats?: MessageStats;
  queue_totals?: Depths;
  object_totals: Record<'connections' | 'channels' | 'exchanges' | 'queues' | 'consumers', number>;
  exchange_types: { name: string }[];
  listeners?: { protocol: string; ip_address: string; port: number }[];
}

export interface BrokerNode {
  name: string;
  uptime: number;
  mem_used: number;
  mem_limit: number;
  mem_alarm: boolean;
  disk_free: number;
  disk_free_limit: number;
  disk_free_alarm: boolean;
}

export interface Consumer {
  consumer_tag: string;
  queue: { name: string; vhost: string };
  channel_details: { name?: string; connection_name?: string; number?: number; user?: string };
  ack_required: boolean;
  prefetch_count: number;
  active: boolean;
  arguments: Table;
}

export interface Queue extends Depths {
  name: string;
  vhost: string;
  durable: boolean;
  auto_delete: boolean;
  exclusive: boolean;
  arguments: Table;
  consumers?: number;
  messages_delayed?: number;
  worker?: number;
  policy?: string | null;
  operator_policy?: string | null;
  effective_policy_definition?: Table;
  message_stats?: MessageStats;
  consumer_details?: Consumer[];
}

export interface Exchange {
  name: string;
  vhost: string;
  type: string;
  durable: boolean;
  auto_delete: boolean;
  internal: boolean;
  messages_delayed?: number;
  arguments: Table;
  policy?: string | null;
  message_stats?: MessageStats;
}

export interface Binding {
  vhost: string;
  source: string;
  destination: string;
  destination_type: 'queue' | 'exchange';
  routing_key: string;
  arguments: Table;
  properties_key: string;
}

export interface Connection {
  name: string;
  vhost: string;
  user: string;
  state?: string;
  protocol?: string;
  ssl?: boolean;
  ssl_protocol?: string | null;
  auth_mechanism?: string;
  channels?: number;
  timeout?: number;
  connected_at?: number;
  client_properties?: Table;
  recv_oct_details?: Details;
  send_oct_details?: Details;
}

export interface Channel {
  name: string;
  number: number;
  confirm?: boolean;
  transactional?: boolean;
  prefetch_count?: number;
  consumer_count?: number;
  messages_unacknowledged?: number;
  messages_unconfirmed?: number;
  message_stats?: MessageStats;
}

export interface Vhost extends Depths {
  name: string;
  description?: string;
}

export interface User {
  name: string;
  tags: string[];
  password_hash: string;
  hashing_algorithm: string;
  limits?: Record<string, number>;
}

export interface VhostLimits {
  vhost: string;
  value: Record<string, number>;
}

export interface Permission {
  user: string;
  vhost: string;
  configure: string;
  write: string;
  read: string;
}

export interface TopicPermission {
  user: string;
  vhost: string;
  exchange: string;
  write: string;
  read: string;
}

export interface Policy {
  vhost: string;
  name: string;
  pattern: string;
  'apply-to': string;
  priority: number;
  definition: Table;
}
