import type { X509Certificate } from 'node:crypto';
import type { TLSSocket } from 'node:tls';
import type { Settings } from '../config/settings.ts';
import type { ClientCertificate, TlsDetails } from './endpoints.ts';

type LoginName = Settings['tlsLoginName'];

const ALT_NAME_PREFIXES = { dns: 'DNS:', email: 'email:', uri: 'URI:' };

/** Node gives the parts a line each, already escaped, and in the opposite order to RFC 4514. */
const distinguishedName = (lines = ''): string => lines.split('\n').reverse().join(',').replaceAll(' + ', '+');

/** Node writes a name that holds a comma as a JSON string with the comma escaped, so the split is safe. */
function firstAltName({ subjectAltName = '' }: X509Certificate, prefix: string): string | undefined {
  const entry = subjectAltName.split(', ').find((text) => text.startsWith(prefix));
  const name = entry?.slice(prefix.length);
  return name?.startsWith('"') ? JSON.parse(name) : name;
}

function loginNameOf(certificate: X509Certificate, part: LoginName): string | undefined {
  if (part === 'distinguished_name') return distinguishedName(certificate.subject) || undefined;
  if (part !== 'common_name') return firstAltName(certificate, ALT_NAME_PREFIXES[part]);
  // With several common names it is a list, and names nobody.
  const name: unknown = certificate.toLegacyObject().subject?.CN;
  return typeof name === 'string' ? name : undefined;
}

const describe = (certificate: X509Certificate, part: LoginName): ClientCertificate => ({
  name: loginNameOf(certificate, part),
  subject: distinguishedName(certificate.subject),
  issuer: distinguishedName(certificate.issuer),
  validFrom: certificate.validFrom,
  validTo: certificate.validTo,
});

/** For a server's socket whose handshake is complete. */
export function tlsDetailsOf(socket: TLSSocket, part: LoginName): TlsDetails {
  const certificate = socket.authorized ? socket.getPeerX509Certificate() : undefined;
  return {
    version: socket.getProtocol() ?? '',
    cipher: socket.getCipher().standardName,
    certificate: certificate && describe(certificate, part),
  };
}
