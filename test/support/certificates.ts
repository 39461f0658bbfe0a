import { generateKeyPairSync, randomBytes, sign } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { isIPv4 } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const DAY_MS = 86_400_000;

function der(tag: number, ...parts: (Buffer | string)[]) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = body;
  const size = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const hex = (text: string) => Buffer.from(text, 'hex');
const sequence = (...parts: Buffer[]) => der(0x30, ...parts);
const oid = (encoded: string) => der(0x06, hex(encoded));
const inDays = (days: number) =>
  der(0x17, new Date(Date.now() + days * DAY_MS).toISOString().replace(/^..|[-:T]|\.\d+/g, ''));

const ECDSA_WITH_SHA256 = sequence(oid('2a8648ce3d040302'));
const IS_AUTHORITY = sequence(oid('551d13'), der(0x04, sequence(der(0x01, hex('ff')))));
const ATTRIBUTES = { O: '55040a', OU: '55040b', CN: '550403' };
const ALT_NAME_TAGS = { email: 0x81, DNS: 0x82, URI: 0x86 };

type Subject = Partial<Record<keyof typeof ATTRIBUTES, string>>;

const nameOf = (subject: Subject) =>
  sequence(...Object.entries(subject).map(([key, text]) => der(0x31, sequence(oid(ATTRIBUTES[key]), der(0x0c, text)))));

function altName(text: string) {
  if (isIPv4(text)) return der(0x87, Buffer.from(text.split('.').map(Number)));
  const [kind, ...rest] = text.split(':');
  return der(ALT_NAME_TAGS[kind], rest.join(':'));
}

const newKeys = () => generateKeyPairSync('ec', { namedCurve: 'P-256' });

/**
 * A new certificate authority, with a folder for its files. `issue('broker')` is good for a server on this machine and
 * for a client. Each result has PEM text (`cert`, `key`, `ca`), as `tls.connect` takes it, and the paths of the same.
 */
export function makeAuthority(authorityName = 'Test authority') {
  const folder = mkdtempSync(join(tmpdir(), 'leveret-certificates-'));
  const issuer = nameOf({ CN: authorityName });
  const authorityKeys = newKeys();

  function save(text: string) {
    const path = join(folder, `${randomBytes(6).toString('hex')}.pem`);
    writeFileSync(path, text);
    return path;
  }

  function signed(label: string, body: Buffer) {
    const signature = der(0x03, hex('00'), sign('sha256', body, authorityKeys.privateKey));
    const lines = sequence(body, ECDSA_WITH_SHA256, signature)
      .toString('base64')
      .replace(/.{1,64}/g, '$&\n');
    return `-----BEGIN ${label}-----\n${lines}-----END ${label}-----\n`;
  }

  function certify(subject: Buffer, keys: ReturnType<typeof newKeys>, extension: Buffer, days: number) {
    const serial = der(0x02, hex('01'), randomBytes(8));
    const body = sequence(
      der(0xa0, der(0x02, hex('02'))),
      serial,
      ECDSA_WITH_SHA256,
      issuer,
      sequence(inDays(-30), inDays(days)),
      subject,
      keys.publicKey.export({ type: 'spki', format: 'der' }),
      der(0xa3, sequence(extension)),
    );
    return { cert: signed('CERTIFICATE', body), serial };
  }

  const ca = certify(issuer, authorityKeys, IS_AUTHORITY, 30).cert;
  const caFile = save(ca);
  return {
    ca,
    caFile,
    /** Writes a file that `dispose` removes, and gives its path. */
    save,
    /** `altNames` are IPv4 addresses or begin with `DNS:`, `URI:` or `email:`. With negative `days` it has expired. */
    issue(subject: string | Subject, { altNames = ['DNS:localhost', '127.0.0.1'], days = 30 } = {}) {
      const keys = newKeys();
      const extension = sequence(oid('551d11'), der(0x04, sequence(...altNames.map(altName))));
      const name = nameOf(typeof subject === 'string' ? { CN: subject } : subject);
      const { cert, serial } = certify(name, keys, extension, days);
      const key = keys.privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
      const [certFile, keyFile] = [save(cert), save(key)];
      /** The start of a `[tls]` table, to which more keys can be added. */
      const toml = `[tls]\ncert = "${certFile}"\nkey = "${keyFile}"\nca = "${caFile}"\n`;
      return { cert, key, ca, certFile, keyFile, caFile, serial, toml };
    },
    /** The PEM text of a revocation list. */
    revoke(...issued: { serial: Buffer }[]) {
      const entries = issued.length > 0 ? [sequence(...issued.map(({ serial }) => sequence(serial, inDays(-1))))] : [];
      return signed('X509 CRL', sequence(ECDSA_WITH_SHA256, issuer, inDays(-1), inDays(30), ...entries));
    },
    dispose: () => rmSync(folder, { recursive: true, force: true }),
  };
}
