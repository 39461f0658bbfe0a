/** The keys that make sense only together. */
import type { Choices } from './choices.ts';
import { type Field, keyOf } from './keys.ts';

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
};

const isOn = (value: unknown): boolean =>
  value !== undefined && value !== false && value !== 'none' && !(Array.isArray(value) && value.length === 0);

export function checkRequirements({ values, origins, problems }: Choices): void {
  for (const [field, needed] of Object.entries(NEEDS) as [Field, Field[]][]) {
    const missing = needed.filter((other) => origins[other] === undefined).map((other) => keyOf(other).path);
    if (isOn(values[field]) && missing.length > 0)
      problems.push(`${origins[field]} needs ${missing.join(' and ')} too`);
  }
  if ((values.defaultUser ?? 'guest') !== 'guest' && origins.defaultPassword === undefined) {
    problems.push(`${origins.defaultUser} needs ${keyOf('defaultPassword').path} too`);
  }
}
