import type { z } from 'zod';
import * as addresses from './addresses.ts';
import { LOG_LEVELS, type Settings } from './settings.ts';
import { GiB, KiB, MiB } from './units.ts';
import * as values from './values.ts';

export const MIN_ARENA_BYTES_PER_WORKER = 8 * MiB;
/** Keeps every offset into the arena a positive 32-bit integer. */
export const MAX_ARENA_BYTES = 2 * GiB - MiB;
export const MIN_RING_BYTES = 64 * KiB;

const MAX_MESSAGE_BYTES = 512 * MiB;
const port = values.integer(0, 65535);
const portOrOff = values.orOff(port);

export type Field = Exclude<keyof Settings, 'queueSettings'>;

/** Each setting's key in the file, as `section.name`, and the values it takes. */
const KEYS: { readonly [F in Field]: [path: string, schema: z.ZodType<Settings[F]>] } = {
  nodeName: ['node_name', values.text],
  dataDir: ['data_dir', values.path],
  bind: ['bind', addresses.host],
  amqpPort: ['amqp_port', portOrOff],
  httpPort: ['http_port', port],
  metricsPort: ['metrics_port', port],
  redisPort: ['redis_port', portOrOff],
  amqpTlsPort: ['amqp_tls_port', portOrOff],
  redisTlsPort: ['redis_tls_port', portOrOff],
  websocketPort: ['websocket_port', portOrOff],
  trustedProxies: ['trusted_proxies', values.list(addresses.subnet)],
  definitionsFile: ['definitions', values.path],
  workers: ['workers', values.integer(1, 64)],
  logLevel: ['log_level', values.oneOf(LOG_LEVELS)],
  memoryBudgetBytes: ['memory.budget', values.size(MiB)],
  arenaBytes: ['memory.arena', values.size(MIN_ARENA_BYTES_PER_WORKER, MAX_ARENA_BYTES)],
  ringBytes: ['memory.ring', values.powerOfTwoSize(MIN_RING_BYTES, 64 * MiB)],
  segmentBytes: ['storage.segment', values.size(MiB, GiB)],
  socketCreditBytes: ['amqp.socket_credit', values.size(16 * KiB, 64 * MiB)],
  maxConnections: ['amqp.max_connections', values.integer(1, 10_000_000)],
  channelMax: ['amqp.channel_max', values.integer(1, 65535)],
  frameMax: ['amqp.frame_max', values.size(4 * KiB, MAX_MESSAGE_BYTES)],
  heartbeatSeconds: ['amqp.heartbeat', values.heartbeatSeconds],
  maxMessageBytes: ['amqp.max_message', values.size(KiB, MAX_MESSAGE_BYTES)],
  handshakeTimeoutMs: ['amqp.handshake_timeout', values.timeoutMs],
  consumerTimeoutMs: ['amqp.consumer_timeout', values.timeoutOrNeverMs],
  subscriberHardLimitBytes: ['redis.hard_limit', values.size(0)],
  subscriberSoftLimitBytes: ['redis.soft_limit', values.size(0)],
  subscriberSoftLimitMs: ['redis.soft_limit_time', values.timeoutOrNeverMs],
  slowSubscriberPauseMs: ['redis.slow_subscriber_pause', values.timeoutOrNeverMs],
  keyspaceFlags: ['redis.notify_keyspace_events', values.keyspaceFlags],
  maxSubscriptions: ['redis.max_subscriptions', values.integer(1, 100_000_000)],
  redisCluster: ['redis.cluster', values.boolean],
  redisAnnounce: ['redis.announce', addresses.endpoint(1)],
  defaultUser: ['auth.default_user', values.text],
  defaultPassword: ['auth.default_password', values.secret],
  loopbackUsers: ['auth.loopback_users', values.list(values.text)],
  httpBackend: ['http.backend', values.oneOf(['auto', 'node', 'uws'])],
  httpMaxBodyBytes: ['http.max_body', values.size(KiB, 256 * MiB)],
  httpMaxConnections: ['http.max_connections', values.integer(1, 1_000_000)],
  allowedOrigins: ['http.allowed_origins', values.list(addresses.origin)],
  tlsCertFile: ['tls.cert', values.path],
  tlsKeyFile: ['tls.key', values.path],
  tlsKeyPassphrase: ['tls.key_passphrase', values.secret],
  tlsCrlFile: ['tls.crl', values.path],
  tlsCaFile: ['tls.ca', values.path],
  tlsClientCertificates: ['tls.client_certificates', values.oneOf(['none', 'optional', 'required'])],
  tlsLoginName: ['tls.login_name', values.oneOf(['common_name', 'distinguished_name', 'dns', 'email', 'uri'])],
  tlsMinVersion: ['tls.min_version', values.oneOf(['1.2', '1.3'])],
  httpTls: ['tls.for_http', values.boolean],
  metricsTls: ['tls.for_metrics', values.boolean],
  websocketTls: ['tls.for_websocket', values.boolean],
  networkListen: ['network.listen', addresses.endpoint(0)],
  networkSecret: ['network.secret', values.secret],
  networkLinks: ['network.links', values.list(addresses.endpoint(1))],
  networkMaxHops: ['network.max_hops', values.integer(1, 64)],
  networkInclude: ['network.include', values.list(values.namePattern)],
  networkExclude: ['network.exclude', values.list(values.namePattern)],
  networkTls: ['network.tls', values.boolean],
  networkHeartbeatMs: ['network.heartbeat', values.timeoutMs],
  networkName: ['network.name', values.keyPart],
  networkEtcdUrls: ['network.etcd', values.list(addresses.etcdUrl)],
  networkAdvertise: ['network.advertise', addresses.endpoint(1)],
  clusterName: ['cluster.name', values.keyPart],
  etcdUrls: ['cluster.etcd', values.list(addresses.etcdUrl)],
  clusterListen: ['cluster.listen', addresses.endpoint(0)],
  clusterAdvertise: ['cluster.advertise', addresses.endpoint(1)],
  clusterSecret: ['cluster.secret', values.secret],
  minInSync: ['cluster.min_in_sync', values.integer(1, 16)],
  clusterLeaseMs: ['cluster.lease', values.leaseMs],
  clusterMaxLagMs: ['cluster.max_lag', values.timeoutMs],
  clusterTls: ['cluster.tls', values.boolean],
  etcdUser: ['etcd.user', values.text],
  etcdPassword: ['etcd.password', values.secret],
  etcdCaFile: ['etcd.ca', values.path],
  etcdCertFile: ['etcd.cert', values.path],
  etcdKeyFile: ['etcd.key', values.path],
};

export interface Key {
  readonly field: Field;
  readonly path: string;
  /** '' at the top of the file. */
  readonly section: string;
  readonly name: string;
  readonly variable: string;
  readonly schema: z.ZodType;
  /** Its value is never shown. */
  readonly isSecret: boolean;
  readonly isPath: boolean;
}

export const VARIABLE_PREFIX = 'LEVERET_';

export const keys: readonly Key[] = Object.entries(KEYS).map(([field, [path, schema]]) => {
  const [name, section = ''] = path.split('.').reverse();
  const variable = VARIABLE_PREFIX + path.replace('.', '_').toUpperCase();
  const [isSecret, isPath] = [schema === values.secret, schema === values.path];
  return { field: field as Field, path, section, name, variable, schema, isSecret, isPath };
});

export const sections: readonly string[] = [...new Set(keys.map((key) => key.section))].filter(Boolean);

export function keyOf(field: Field): Key {
  return keys.find((key) => key.field === field) as Key;
}

export function flagOf(field: Field): string {
  return `--${keyOf(field).name.replaceAll('_', '-')}`;
}
