import { resolve } from 'node:path';
import { Choices } from './choices.ts';
import { limitConnections } from './connection-limit.ts';
import { readConfigFile } from './file.ts';
import { type Field, flagOf, keyOf } from './keys.ts';
import { inspectMachine, type Machine } from './machine.ts';
import { planMemory } from './memory-plan.ts';
import { checkRequirements } from './requirements.ts';
import type { Settings } from './settings.ts';
import { StartupError } from './startup-error.ts';
import { MiB } from './units.ts';
import { readVariables } from './variables.ts';

const DEFAULTS = {
  bind: '127.0.0.1',
  amqpPort: 5672,
  httpPort: 15672,
  metricsPort: 15692,
  redisPort: undefined,
  amqpTlsPort: undefined,
  redisTlsPort: undefined,
  websocketPort: undefined,
  trustedProxies: [],
  definitionsFile: undefined,
  logLevel: 'info',
  segmentBytes: 16 * MiB,
  socketCreditBytes: MiB,
  channelMax: 2047,
  frameMax: 131072,
  heartbeatSeconds: 60,
  maxMessageBytes: 128 * MiB,
  handshakeTimeoutMs: 10_000,
  consumerTimeoutMs: 30 * 60_000,
  subscriberHardLimitBytes: 32 * MiB,
  subscriberSoftLimitBytes: 8 * MiB,
  subscriberSoftLimitMs: 60_000,
  slowSubscriberPauseMs: 0,
  keyspaceFlags: 0,
  maxSubscriptions: 1_000_000,
  redisCluster: true,
  redisAnnounce: undefined,
  defaultUser: 'guest',
  defaultPassword: 'guest',
  loopbackUsers: ['guest'],
  httpBackend: 'auto',
  httpMaxBodyBytes: 16 * MiB,
  allowedOrigins: [],
  tlsCertFile: undefined,
  tlsKeyFile: undefined,
  tlsCaFile: undefined,
  tlsClientCertificates: 'none',
  tlsLoginName: 'common_name',
  tlsMinVersion: '1.2',
  tlsKeyPassphrase: undefined,
  tlsCrlFile: undefined,
  httpTls: false,
  metricsTls: false,
  websocketTls: false,
  networkListen: undefined,
  networkSecret: '',
  networkLinks: [],
  networkMaxHops: 16,
  networkInclude: ['#'],
  networkExclude: [],
  networkTls: false,
  networkHeartbeatMs: 5000,
  queueSettings: [],
} satisfies Partial<Settings>;

export interface Sources {
  readonly file?: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly flags?: Partial<Record<Field, string>>;
}

export interface Loaded {
  readonly settings: Settings;
  /** To be logged once there is a logger, which itself needs the settings. */
  readonly warnings: readonly string[];
}

/** Flags beat variables, which beat the file. Throws one StartupError that lists every problem. */
export function loadSettings({ file, env = {}, flags = {} }: Sources, machine: Machine = inspectMachine()): Loaded {
  const choices = new Choices();
  if (file !== undefined) readConfigFile(file, choices);
  readVariables(env, choices);
  for (const [field, value] of Object.entries(flags) as [Field, string][]) {
    choices.choose(keyOf(field), value, flagOf(field));
  }
  choices.resolvePaths('.');
  checkRequirements(choices);
  const plan = planMemory(choices, machine);
  if (choices.problems.length > 0) throw new StartupError(choices.problems.join('; '));

  const maxConnections = limitConnections(choices, plan, machine);
  const local = { nodeName: machine.hostName, dataDir: resolve('data') };
  return {
    settings: { ...DEFAULTS, ...local, ...choices.values, ...plan, maxConnections },
    warnings: choices.warnings,
  };
}
