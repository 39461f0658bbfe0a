import { createPrivateKey } from 'node:crypto';
import { afterAll, expect, test } from 'vitest';
import { expiryOf, readTlsFiles } from '../../src/transport/tls-files.ts';
import { makeAuthority } from '../support/certificates.ts';

const authority = makeAuthority();
const { certFile, keyFile, caFile, cert, key, ca } = authority.issue('broker', { days: 10 });
const locked = createPrivateKey(key).export({
  type: 'pkcs8',
  format: 'pem',
  cipher: 'aes-128-cbc',
  passphrase: 'open',
});
const damaged = (pem: string) => authority.save(pem.replace(/\n.{8}/, '\nAAAAAAAA'));
afterAll(authority.dispose);

const files = { tlsCertFile: certFile, tlsKeyFile: keyFile, tlsClientCertificates: 'optional', tlsMinVersion: '1.2' };

test('a chain, a locked key, authorities and a revocation list are read', () => {
  const options = readTlsFiles({
    ...files,
    tlsCertFile: authority.save(cert + ca),
    tlsKeyFile: authority.save(String(locked)),
    tlsKeyPassphrase: 'open',
    tlsCaFile: caFile,
    tlsCrlFile: authority.save(authority.revoke()),
  });
  expect(options).toMatchObject({ cert: cert + ca, key, ca: [ca], requestCert: true, rejectUnauthorized: false });
  expect(options.crl).toHaveLength(1);
  expect(Math.round((expiryOf(options).getTime() - Date.now()) / 86_400_000)).toBe(10);
});

test.each([
  ['a missing file', { tlsCertFile: `${certFile}.gone` }, /^tls.cert: .*gone cannot be read/],
  ['a key in place of a certificate', { tlsCertFile: keyFile }, /^tls.cert: .* holds no "BEGIN CERTIFICATE"/],
  ["another certificate's key", { tlsKeyFile: authority.issue('other').keyFile }, /^tls.key: .* is not the key of/],
  ['a locked key', { tlsKeyFile: authority.save(String(locked)) }, /^tls.key: .*key_passphrase/],
  ['a damaged authority', { tlsCaFile: damaged(ca) }, /^tls.ca: .* damaged certificate/],
  ['a damaged revocation list', { tlsCrlFile: damaged(authority.revoke()) }, /^tls.crl: .* damaged list/],
])('%s is refused, and the key named', (_, change, message) => {
  expect(() => readTlsFiles({ ...files, ...change })).toThrow(message);
});
