/**
 * How a passed-on connection begins. The follower greets with its port's number and a nonce, and the leader answers
 * with a nonce. The follower proves that it knows the secret, and only then the leader, so that a stranger gets nothing
 * to guess at. Each end speaks only when the other waits, so no byte of the client's is ever read with these.
 */
import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Socket } from 'node:net';
import { PORTS, type Port } from '../../transport/listeners.ts';

const MAGIC = Buffer.from('LEVPASS1');
const NONCE_BYTES = 16;
const GREETING_BYTES = MAGIC.length + 1 + NONCE_BYTES;
const PROOF_BYTES = 32;
const TIMEOUT_MS = 3000;

export class WrongSecretError extends Error {
  override readonly message = 'the cluster secrets differ';
}

/** Rejects if the socket ends first. */
function read(socket: Socket, sizeBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const check = (): void => {
      const bytes: Buffer | null = socket.destroyed ? null : socket.read(sizeBytes);
      if (bytes === null && socket.readable) return;
      socket.off('readable', check).off('end', check).off('close', check);
      if (bytes?.length === sizeBytes) resolve(bytes);
      else reject(socket.errored ?? new Error('the other end hung up'));
    };
    socket.on('readable', check).on('end', check).on('close', check);
    check();
  });
}

const proofOf = (secret: string, role: 'follower' | 'leader', greeting: Buffer, nonce: Buffer): Buffer =>
  createHmac('sha256', secret).update(greeting).update(nonce).update(role).digest();

async function checkProof(socket: Socket, expected: Buffer): Promise<void> {
  if (!timingSafeEqual(await read(socket, PROOF_BYTES), expected)) throw new WrongSecretError();
}

/** A failure destroys the socket. */
async function inTime<T>(socket: Socket, steps: () => Promise<T>): Promise<T> {
  const timer = setTimeout(() => socket.destroy(new Error('the other end did not answer in time')), TIMEOUT_MS);
  socket.on('error', () => {});
  try {
    return await steps();
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

/** Resolves once the leader is ready for the client's bytes. */
export const greetLeader = (socket: Socket, secret: string, port: Port): Promise<void> =>
  inTime(socket, async () => {
    const greeting = Buffer.concat([MAGIC, Buffer.of(PORTS.indexOf(port)), randomBytes(NONCE_BYTES)]);
    socket.write(greeting);
    const nonce = await read(socket, NONCE_BYTES);
    socket.write(proofOf(secret, 'follower', greeting, nonce));
    await checkProof(socket, proofOf(secret, 'leader', greeting, nonce));
  });

/** Resolves to the port that the client came to. `beforeLastWord` must keep this thread from reading any further. */
export const challengeFollower = (socket: Socket, secret: string, beforeLastWord: () => void): Promise<Port> =>
  inTime(socket, async () => {
    const greeting = await read(socket, GREETING_BYTES);
    const port = PORTS[greeting[MAGIC.length]];
    if (!greeting.subarray(0, MAGIC.length).equals(MAGIC) || port === undefined) throw new Error('it is no follower');
    const nonce = randomBytes(NONCE_BYTES);
    socket.write(nonce);
    await checkProof(socket, proofOf(secret, 'follower', greeting, nonce));
    beforeLastWord();
    await new Promise((resolve) => socket.write(proofOf(secret, 'leader', greeting, nonce), resolve));
    return port;
  });
