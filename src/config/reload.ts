/** Which settings a running broker can take from a changed config file. */
import { isDeepStrictEqual } from 'node:util';
import { keyOf } from './keys.ts';
import { QUEUE_SETTINGS } from './queue-rules.ts';
import { isNetworked, type Settings } from './settings.ts';

type Name = keyof Settings;

const ALWAYS_LIVE: readonly Name[] = [
  'logLevel',
  'trustedProxies',
  'socketCreditBytes',
  'maxConnections',
  'channelMax',
  'frameMax',
  'heartbeatSeconds',
  'maxMessageBytes',
  'handshakeTimeoutMs',
  'consumerTimeoutMs',
  'subscriberHardLimitBytes',
  'subscriberSoftLimitBytes',
  'subscriberSoftLimitMs',
  'slowSubscriberPauseMs',
  'keyspaceFlags',
  'maxSubscriptions',
  'loopbackUsers',
  'httpMaxBodyBytes',
  'allowedOrigins',
  'queueSettings',
];

/** A certificate can be replaced, but not taken from the listeners that use it. */
const LIVE_WITH_CERTIFICATE: readonly Name[] = [
  'tlsCertFile',
  'tlsKeyFile',
  'tlsKeyPassphrase',
  'tlsCaFile',
  'tlsCrlFile',
  'tlsLoginName',
  'tlsMinVersion',
];

export interface ReloadPlan {
  readonly changes: Partial<Settings>;
  /** The keys of `changes`, as the file spells them. */
  readonly changed: string[];
  readonly needRestart: string[];
}

const pathOf = (name: Name): string => (name === 'queueSettings' ? QUEUE_SETTINGS : keyOf(name).path);

export function planReload(running: Settings, next: Settings): ReloadPlan {
  const keepsTls =
    running.tlsCertFile !== undefined &&
    next.tlsCertFile !== undefined &&
    running.tlsClientCertificates === next.tlsClientCertificates;
  const staysNetworked = isNetworked(running) && isNetworked({ ...running, networkLinks: next.networkLinks });
  const isLive = (name: Name): boolean =>
    ALWAYS_LIVE.includes(name) ||
    (staysNetworked && name === 'networkLinks') ||
    (keepsTls && LIVE_WITH_CERTIFICATE.includes(name));
  const different = (Object.keys(next) as Name[]).filter((name) => !isDeepStrictEqual(running[name], next[name]));
  const live = different.filter(isLive);
  return {
    changes: Object.fromEntries(live.map((name) => [name, next[name]])),
    changed: live.map(pathOf),
    needRestart: different.filter((name) => !isLive(name)).map(pathOf),
  };
}
