import type { QueueRule } from './queue-settings.ts';

export const LOG_LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];

export interface Endpoint {
  /** A name or an IP address, without brackets. */
  readonly host: string;
  readonly port: number;
}

export const formatEndpoint = ({ host, port }: Endpoint): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`;

/**
 * Checked and complete, with absolute paths. Every thread gets a structured clone, so this stays plain data.
 * A reload changes a thread's copy in place: read a field when it is needed, and it is current.
 */
export interface Settings {
  readonly nodeName: string;
  readonly dataDir: string;
  readonly bind: string;
  /** 0 picks a free port, and a listener with none is off. */
  readonly amqpPort: number | undefined;
  readonly httpPort: number;
  readonly metricsPort: number;
  readonly redisPort: number | undefined;
  readonly amqpTlsPort: number | undefined;
  readonly redisTlsPort: number | undefined;
  readonly websocketPort: number | undefined;
  /** IP addresses, each with or without a `/prefix`, whose connections start with a PROXY header. */
  readonly trustedProxies: readonly string[];
  /** Loaded at every start. */
  readonly definitionsFile: string | undefined;
  readonly workers: number;
  readonly logLevel: LogLevel;

  readonly memoryBudgetBytes: number;
  /** The whole shared message cache, to be split evenly among the workers: at least 8 MiB each. */
  readonly arenaBytes: number;
  /** One ring, a power of two. There is one for each ordered pair of workers. */
  readonly ringBytes: number;

  readonly segmentBytes: number;

  /** How much may be on its way to one consumer. */
  readonly socketCreditBytes: number;
  readonly maxConnections: number;
  readonly channelMax: number;
  readonly frameMax: number;
  /** 0 is off. */
  readonly heartbeatSeconds: number;
  readonly maxMessageBytes: number;
  /** Fits one `setTimeout`. */
  readonly handshakeTimeoutMs: number;
  /** 0 is never. Fits one `setTimeout`. */
  readonly consumerTimeoutMs: number;

  /** How far a Redis subscriber may fall behind at all, and for `subscriberSoftLimitMs`. 0 is no limit. */
  readonly subscriberHardLimitBytes: number;
  readonly subscriberSoftLimitBytes: number;
  readonly subscriberSoftLimitMs: number;
  /** How long publishers wait for a subscriber that has fallen behind. */
  readonly slowSubscriberPauseMs: number;
  readonly keyspaceFlags: number;
  /** Over all Redis clients. */
  readonly maxSubscriptions: number;
  /** Whether the brokers of a network divide the shard channels among them. */
  readonly redisCluster: boolean;
  /** Where cluster clients are told to find this broker. */
  readonly redisAnnounce: Endpoint | undefined;

  /** The administrator that a new data folder starts with. */
  readonly defaultUser: string;
  readonly defaultPassword: string;
  /** Users who may log in from this machine only. */
  readonly loopbackUsers: readonly string[];

  /** `auto` is uWebSockets.js where it is installed. */
  readonly httpBackend: 'auto' | 'node' | 'uws';
  readonly httpMaxBodyBytes: number;
  readonly httpMaxConnections: number;
  /** As browsers write them in `Origin`, or `*` for any. */
  readonly allowedOrigins: readonly string[];

  /** Both are set if anything uses TLS. */
  readonly tlsCertFile: string | undefined;
  readonly tlsKeyFile: string | undefined;
  readonly tlsKeyPassphrase: string | undefined;
  readonly tlsCrlFile: string | undefined;
  /** Set unless `tlsClientCertificates` is `none`. */
  readonly tlsCaFile: string | undefined;
  readonly tlsClientCertificates: 'none' | 'optional' | 'required';
  /** The part of a client's certificate that names its user for EXTERNAL. */
  readonly tlsLoginName: 'common_name' | 'distinguished_name' | 'dns' | 'email' | 'uri';
  readonly tlsMinVersion: '1.2' | '1.3';
  readonly httpTls: boolean;
  readonly metricsTls: boolean;
  readonly websocketTls: boolean;

  /** Port 0 picks a free one. */
  readonly networkListen: Endpoint | undefined;
  /** Empty only if the broker is not networked. */
  readonly networkSecret: string;
  readonly networkLinks: readonly Endpoint[];
  readonly networkMaxHops: number;
  /** Patterns for `matchesName`. */
  readonly networkInclude: readonly string[];
  readonly networkExclude: readonly string[];
  readonly networkTls: boolean;
  readonly networkHeartbeatMs: number;
  /** Where the network's brokers find each other. Empty if they do not. */
  readonly networkEtcdUrls: readonly string[];
  /** Set if, and only if, there are `networkEtcdUrls`. */
  readonly networkName: string | undefined;
  /** What the others are told to link to. If it is not set, that is `networkListen`, which is then no wildcard. */
  readonly networkAdvertise: Endpoint | undefined;

  /** With a name, the next three are set too. */
  readonly clusterName: string | undefined;
  readonly etcdUrls: readonly string[];
  /** Port 0 picks a free one. */
  readonly clusterListen: Endpoint | undefined;
  readonly clusterSecret: string;
  /** Where the other nodes reach this one. If it is not set, that is `clusterListen`, which is then no wildcard. */
  readonly clusterAdvertise: Endpoint | undefined;
  readonly minInSync: number;
  /** Whole seconds. */
  readonly clusterLeaseMs: number;
  readonly clusterMaxLagMs: number;
  readonly clusterTls: boolean;

  /** These serve the cluster's etcd and the network's alike. */
  readonly etcdUser: string | undefined;
  readonly etcdPassword: string | undefined;
  readonly etcdCaFile: string | undefined;
  readonly etcdCertFile: string | undefined;
  readonly etcdKeyFile: string | undefined;

  /** In the order of the file. */
  readonly queueSettings: readonly QueueRule[];
}

export const isNetworked = (settings: Pick<Settings, 'networkListen' | 'networkLinks'>): boolean =>
  settings.networkListen !== undefined || settings.networkLinks.length > 0;

export const isClustered = (settings: Pick<Settings, 'clusterName'>): boolean => settings.clusterName !== undefined;

/** A broker's name in a network. A cluster is one broker, whichever node leads it. */
export const brokerNameOf = (settings: Pick<Settings, 'clusterName' | 'nodeName'>): string =>
  settings.clusterName ?? settings.nodeName;

export const servesRedis = (settings: Pick<Settings, 'redisPort' | 'redisTlsPort'>): boolean =>
  settings.redisPort !== undefined || settings.redisTlsPort !== undefined;

/** The ports that a running broker has. A listener that is off has none. */
export interface Ports {
  readonly amqpPort: number | undefined;
  readonly httpPort: number;
  readonly metricsPort: number;
  readonly amqpTlsPort?: number | undefined;
  readonly redisPort?: number | undefined;
  readonly redisTlsPort?: number | undefined;
  readonly websocketPort?: number | undefined;
  readonly networkPort?: number | undefined;
  readonly clusterPort?: number | undefined;
}
