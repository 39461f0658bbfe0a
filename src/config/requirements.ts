/** The keys that make sense only together. */
import type { Choices } from './choices.ts';
import { type Field, keyOf } from './keys.ts';
import type { Endpoint } from './settings.ts';

const CERTIFICATE: Field[] = ['tlsCertFile', 'tlsKeyFile'];

const NEEDS: Partial<Record<Field, Field[]>> = {
  tlsCertFile: ['tlsKeyFile'],
  tlsKeyFile: ['tlsCertFile'],
  tlsClientCertificates: ['tlsCaFile'],
  tlsCrlFile: ['tlsCaFile'],
  amqpTlsPort: CERTIFICATE,
  redisTlsPort: CERTIFICATE,
  httpTls: CERTIFICATE,
  metricsTls: CERTIFICATE,
  websocketTls: [...CERTIFICATE, 'websocketPort'],
  networkTls: CERTIFICATE,
  networkListen: ['networkSecret'],
  networkLinks: ['networkSecret'],
  networkName: ['networkListen'],
  networkEtcdUrls: ['networkName'],
  networkAdvertise: ['networkName'],
  clusterName: ['etcdUrls', 'clusterListen', 'clusterSecret'],
  etcdUrls: ['clusterName'],
  clusterListen: ['clusterName'],
  clusterSecret: ['clusterName'],
  clusterTls: ['clusterName', ...CERTIFICATE],
  etcdUser: ['etcdPassword'],
  etcdPassword: ['etcdUser'],
  etcdCertFile: ['etcdKeyFile'],
  etcdKeyFile: ['etcdCertFile'],
};

const isOn = (value: unknown): boolean =>
  value !== undefined && value !== false && value !== 'none' && !(Array.isArray(value) && value.length === 0);

const isWildcard = (endpoint: Endpoint | undefined): boolean => /^[0.:]+$/.test(endpoint?.host ?? '');

export function checkRequirements({ values, origins, problems }: Choices): void {
  /** A value that has been refused is not missing: it has its problem already. */
  const isMissing = (field: Field): boolean => (field in values ? !isOn(values[field]) : origins[field] === undefined);
  const need = (field: Field, needed: Field[], reason = ''): void => {
    const missing = needed.filter(isMissing).map((other) => keyOf(other).path);
    if (missing.length > 0) problems.push(`${origins[field]} needs ${missing.join(' and ')} too${reason}`);
  };

  for (const [field, needed] of Object.entries(NEEDS) as [Field, Field[]][])
    if (isOn(values[field])) need(field, needed);
  if ((values.defaultUser ?? 'guest') !== 'guest') need('defaultUser', ['defaultPassword']);
  const unreachable = ', as others cannot connect to a wildcard';
  if (isWildcard(values.clusterListen)) need('clusterListen', ['clusterAdvertise'], unreachable);
  if (values.networkName === undefined) return;
  if (isWildcard(values.networkListen)) need('networkListen', ['networkAdvertise'], unreachable);
  if (isMissing('etcdUrls')) need('networkName', ['networkEtcdUrls']);
  else if (isMissing('networkEtcdUrls')) Object.assign(values, { networkEtcdUrls: values.etcdUrls });
}
