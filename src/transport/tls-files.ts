import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { StartupError } from '../config/startup-error.ts';

/** The keys of `[tls]` that go into a secure context. */
export interface TlsFiles {
  readonly certFile: string;
  readonly keyFile: string;
  readonly keyPassphrase?: string | undefined;
  readonly caFile?: string | undefined;
  readonly crlFile?: string | undefined;
  readonly clientCertificates?: 'none' | 'optional' | 'required';
  readonly minVersion?: 'TLSv1.2' | 'TLSv1.3';
}

/**
 * Options for `tls.createServer`, `https.createServer` and `setSecureContext`. They are plain data, so that one reading
 * of the files serves every thread. They hold the private key: never log them.
 */
export interface TlsOptions {
  /** The certificate, then its chain. */
  readonly cert: string;
  /** Without a passphrase. */
  readonly key: string;
  readonly ca: string[] | undefined;
  readonly crl: string[] | undefined;
  readonly minVersion: 'TLSv1.2' | 'TLSv1.3';
  readonly requestCert: boolean;
  /** A server's meaning: a client must have a valid certificate. To connect with these options, set it to true. */
  readonly rejectUnauthorized: boolean;
}

/** Runs a step that can fail because of the file that the key names. */
function checking<T>(key: string, path: string, problem: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw new StartupError(`tls.${key}: ${path} ${problem} (${(error as Error).message})`);
  }
}

const read = (key: string, path: string): string =>
  checking(key, path, 'cannot be read', () => readFileSync(path, 'utf8'));

function readPem(key: string, path: string, label: string): string[] {
  const blocks = read(key, path).match(new RegExp(`-----BEGIN ${label}-----[^-]+-----END ${label}-----`, 'g'));
  if (blocks === null) throw new StartupError(`tls.${key}: ${path} holds no "BEGIN ${label}" block; it must be PEM`);
  return blocks;
}

/** OpenSSL skips an authority that it cannot parse without a word, so each is parsed here. */
function readCertificates(key: string, path: string): X509Certificate[] {
  return readPem(key, path, 'CERTIFICATE').map((block) =>
    checking(key, path, 'holds a damaged certificate', () => new X509Certificate(block)),
  );
}

/** Throws a StartupError that names the key, the file and what is wrong with it. */
export function readTlsFiles(files: TlsFiles): TlsOptions {
  const { certFile, keyFile, caFile, crlFile, clientCertificates = 'none', minVersion = 'TLSv1.2' } = files;
  const chain = readCertificates('cert_file', certFile);
  const keyText = read('key_file', keyFile);
  const key = checking('key_file', keyFile, 'is not a PEM private key, or needs another tls.key_passphrase', () =>
    createPrivateKey({ key: keyText, passphrase: files.keyPassphrase ?? '' }),
  );
  if (!chain[0].checkPrivateKey(key)) {
    throw new StartupError(`tls.key_file: ${keyFile} is not the key of the first certificate in ${certFile}`);
  }
  // Without it, any certificate from a public authority would do.
  if (clientCertificates !== 'none' && caFile === undefined) {
    throw new StartupError(`tls.client_certificates = "${clientCertificates}" needs tls.ca_file`);
  }
  const crl = crlFile === undefined ? undefined : readPem('crl_file', crlFile, 'X509 CRL');
  if (crlFile !== undefined) checking('crl_file', crlFile, 'holds a damaged list', () => createSecureContext({ crl }));
  const options: TlsOptions = {
    cert: chain.join(''),
    key: key.export({ type: 'pkcs8', format: 'pem' }).toString(),
    ca: caFile === undefined ? undefined : readCertificates('ca_file', caFile).map(String),
    crl,
    minVersion,
    requestCert: clientCertificates !== 'none',
    rejectUnauthorized: clientCertificates === 'required',
  };
  checking('cert_file', certFile, 'cannot be served', () => createSecureContext(options));
  return options;
}

/** When the served certificate stops being valid. */
export const expiryOf = ({ cert }: TlsOptions): Date => new Date(new X509Certificate(cert).validTo);
