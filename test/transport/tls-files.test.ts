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

test('a chain, a locked key, authorities and a revocation list are read', () => {
  const options = readTlsFiles({
    certFile: authority.save(cert + ca),
    keyFile: authority.save(String(locked)),
    keyPassphrase: 'open',
    caFile,
    crlFile: authority.save(authority.revoke()),
    clientCertificates: 'optional',
  });
  expect(options).toMatchObject({ cert: cert + ca, key, ca: [ca], requestCert: true, rejectUnauthorized: false });
  expect(options.crl).toHaveLength(1);
  expect(Math.round((expiryOf(options).getTime() - Date.now()) / 86_400_000)).toBe(10);
});

test.each([
  ['a missing file', { certFile: `${certFile}.gone` }, /^tls.cert_file: .*gone cannot be read/],
  ['a key in place of a certificate', { certFile: keyFile }, /^tls.cert_file: .* holds no "BEGIN CERTIFICATE"/],
  ["another certificate's key", { keyFile: authority.issue('other').keyFile }, /^tls.key_file: .* is not the key of/],
  ['a locked key', { keyFile: authority.save(String(locked)) }, /^tls.key_file: .*key_passphrase/],
  ['a damaged authority', { caFile: damaged(ca) }, /^tls.ca_file: .* damaged certificate/],
  ['a damaged revocation list', { crlFile: damaged(authority.revoke()) }, /^tls.crl_file: .* damaged list/],
  ['client certificates without an authority', { clientCertificates: 'required' as const }, /needs tls.ca_file/],
])('%s is refused, and the key named', (_, change, message) => {
  expect(() => readTlsFiles({ certFile, keyFile, ...change })).toThrow(message);
});
