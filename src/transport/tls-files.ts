import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import type { Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';

export type TlsFiles = Pick<
  Settings,
  | 'tlsCertFile'
  | 'tlsKeyFile'
  | 'tlsKeyPassphrase'
  | 'tlsCaFile'
  | 'tlsCrlFile'
  | 'tlsClientCertificates'
  | 'tlsMinVersion'
>;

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

/** Undefined if there is no certificate. Throws a StartupError that names the key, the file and what is wrong. */
export function readTlsFiles(files: TlsFiles): TlsOptions | undefined {
  const { tlsCertFile: certFile, tlsKeyFile: keyFile, tlsCaFile: caFile, tlsCrlFile: crlFile } = files;
  if (certFile === undefined || keyFile === undefined) return undefined;
  const chain = readCertificates('cert', certFile);
  const keyText = read('key', keyFile);
  const key = checking('key', keyFile, 'is not a PEM private key, or needs another tls.key_passphrase', () =>
    createPrivateKey({ key: keyText, passphrase: files.tlsKeyPassphrase ?? '' }),
  );
  if (!chain[0].checkPrivateKey(key)) {
    throw new StartupError(`tls.key: ${keyFile} is not the key of the first certificate in ${certFile}`);
  }
  const crl = crlFile === undefined ? undefined : readPem('crl', crlFile, 'X509 CRL');
  if (crlFile !== undefined) checking('crl', crlFile, 'holds a damaged list', () => createSecureContext({ crl }));
  const options: TlsOptions = {
    cert: chain.join(''),
    key: key.export({ type: 'pkcs8', format: 'pem' }).toString(),
    ca: caFile === undefined ? undefined : readCertificates('ca', caFile).map(String),
    crl,
    minVersion: `TLSv${files.tlsMinVersion}`,
    requestCert: files.tlsClientCertificates !== 'none',
    rejectUnauthorized: files.tlsClientCertificates === 'required',
  };
  checking('cert', certFile, 'cannot be served', () => createSecureContext(options));
  return options;
}

/** When the served certificate stops being valid. */
export const expiryOf = ({ cert }: TlsOptions): Date => new Date(new X509Certificate(cert).validTo);
