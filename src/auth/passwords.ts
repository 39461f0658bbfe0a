import { createHash, randomBytes, scryptSync, timingSafeEqual } from 'node:crypto';
import type { PasswordHash } from '../catalog/definitions.ts';

/** The name fixes the cost, so that no imported hash can ask for more. */
export const SCRYPT = 'leveret_password_hashing_scrypt';
export const RABBITMQ_SHA256 = 'rabbit_password_hashing_sha256';
export const RABBITMQ_SHA512 = 'rabbit_password_hashing_sha512';
export const RABBITMQ_MD5 = 'rabbit_password_hashing_md5';

/** Of OWASP's equally strong settings, the one that takes 16 MiB. */
const SCRYPT_COST = { N: 2 ** 14, r: 8, p: 5 };

interface Scheme {
  readonly saltBytes: number;
  readonly digestBytes: number;
  digest(salt: Uint8Array, password: Uint8Array): Buffer;
}

const saltedDigest = (name: string, digestBytes: number): Scheme => ({
  saltBytes: 4,
  digestBytes,
  digest: (salt, password) => createHash(name).update(salt).update(password).digest(),
});

const SCHEMES = new Map<string, Scheme>([
  [SCRYPT, { saltBytes: 16, digestBytes: 32, digest: (salt, password) => scryptSync(password, salt, 32, SCRYPT_COST) }],
  [RABBITMQ_SHA256, saltedDigest('sha256', 32)],
  [RABBITMQ_SHA512, saltedDigest('sha512', 64)],
  [RABBITMQ_MD5, saltedDigest('md5', 16)],
]);

/** A slow hash that no password matches. */
export const DECOY: PasswordHash = { algorithm: SCRYPT, hash: Buffer.alloc(48).toString('base64') };

export const HASHING_ALGORITHMS = [...SCHEMES.keys()];

/** A slow hash cannot protect the one password that everyone knows. */
export const defaultAlgorithmFor = (password: string): string => (password === 'guest' ? RABBITMQ_SHA256 : SCRYPT);

/** Whether RabbitMQ can check a password against it. */
export const isPortable = ({ algorithm }: PasswordHash): boolean => algorithm !== SCRYPT;

/** Why no password could ever match it, if that is so. */
export function hashProblem({ algorithm, hash }: PasswordHash): string | undefined {
  const scheme = SCHEMES.get(algorithm);
  if (scheme === undefined) return `hashing algorithm '${algorithm}' is not one of ${HASHING_ALGORITHMS.join(', ')}`;
  const fits = Buffer.from(hash, 'base64').length === scheme.saltBytes + scheme.digestBytes;
  return fits ? undefined : `the password hash is not one of ${algorithm} in base64`;
}

/** With scrypt this takes long, and belongs on the pool. */
export function hashPassword(password: Uint8Array, algorithm: string): PasswordHash {
  const { saltBytes, digest } = SCHEMES.get(algorithm) as Scheme;
  const salt = randomBytes(saltBytes);
  return { algorithm, hash: Buffer.concat([salt, digest(salt, password)]).toString('base64') };
}

/** With scrypt this takes long, and belongs on the pool. */
export function matchesHash(password: Uint8Array, { algorithm, hash }: PasswordHash): boolean {
  const { saltBytes, digest } = SCHEMES.get(algorithm) as Scheme;
  const bytes = Buffer.from(hash, 'base64');
  return timingSafeEqual(digest(bytes.subarray(0, saltBytes), password), bytes.subarray(saltBytes));
}
