import { createHash, randomBytes } from 'node:crypto';
import * as fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { FrameReader, HEADER_BYTES, writeHeader } from '../../src/network/link/frames.ts';
import { makeAuthority } from '../support/certificates.ts';
import { range } from '../support/client.ts';
import { linkedPair, untilLinked } from './linkers.ts';

const authority = makeAuthority();
const { cert, key } = authority.issue('localhost');
afterAll(() => authority.dispose());

const digestOf = (bytes: Uint8Array) => createHash('sha1').update(bytes).digest('hex');

describe.each([
  ['plain', undefined],
  ['TLS', { cert, key }],
])('a %s wire', (_, tls) => {
  test('carries frames of every size both ways, in order, from shared memory that is reused at once', async () => {
    const { a, b } = await linkedPair({ tls });
    expect([a.wire.isTls, b.wire.isTls]).toEqual([tls !== undefined, tls !== undefined]);
    const sizes = [0, 1, 100, 16_384, 16_385, 0, 65_530, 262_144, 3_000_000, 5, 9_000_000, ...Array(40).fill(4000)];
    const shared = Buffer.from(new SharedArrayBuffer(9_000_001));
    for (const [from, to] of [
      [a, b],
      [b, a],
    ]) {
      const sent = sizes.map((size, type) => {
        const payload = randomBytes(size);
        shared.set(payload, 1);
        const half = 1 + (size >> 1);
        from.wire.send(type, [shared.subarray(1, half), Buffer.alloc(0), shared.subarray(half, 1 + size)]);
        shared.fill(0, 0, 1 + size);
        return [type, digestOf(payload)];
      });
      from.wire.flush();
      await expect.poll(() => to.frames.length).toBe(sizes.length);
      expect(to.frames.map(({ type, payload }) => [type, digestOf(payload)])).toEqual(sent);
      expect(to.wire.receivedBytes).toBe(from.wire.sentBytes);
    }
  });

  test('gives no frame while paused, backs the sender up, and loses nothing', async () => {
    const { a, b } = await linkedPair({ tls });
    const types: number[] = [];
    let isPaused = false;
    b.onFrame = (type) => {
      types.push(isPaused ? -1 : type);
      if (type !== 3) return;
      isPaused = true;
      b.wire.pause();
    };
    for (const type of range(200)) a.wire.send(type, [Buffer.alloc(type < 10 ? 10 : 262_144)]);
    await expect.poll(() => types).toEqual(range(4));
    expect(a.wire.backlogBytes).toBeGreaterThan(0);
    const drainCount = a.drainCount;
    isPaused = false;
    b.wire.resume();
    expect(types).toEqual(range(4));
    await expect.poll(() => types).toEqual(range(200));
    await expect.poll(() => [a.wire.backlogBytes, a.drainCount > drainCount]).toEqual([0, true]);
  });

  test('keeps every byte in order when its reader pauses again and again', async () => {
    const { a, b } = await linkedPair({ tls });
    const source = randomBytes(200_000);
    const sent = range(400).map((index) => source.subarray(index, index + ((index * 7919) % 150_000)));
    const matches: boolean[] = [];
    b.onFrame = (type, payload) => {
      matches.push(payload.equals(sent[matches.length]));
      if (type % 5 > 1) return;
      b.wire.pause();
      setImmediate(() => b.wire.resume());
    };
    for (const [type, payload] of sent.entries()) a.wire.send(type, [payload]);
    a.wire.flush();
    await expect.poll(() => matches).toEqual(sent.map(() => true));
  });

  test('delivers what was sent before a close, and tells the peer why', async () => {
    const { a, b } = await linkedPair({ tls });
    const { wire } = a;
    wire.send(1, [Buffer.from('last words')]);
    wire.close('enough');
    expect(a.reasons).toEqual(['enough']);
    wire.send(2, [Buffer.from('too late')]);
    wire.close('again');
    await expect.poll(() => b.reasons).toEqual(['the peer said: enough']);
    expect([a.reasons, b.frames.map(({ payload }) => `${payload}`)]).toEqual([['enough'], ['last words']]);
  });
});

test('a frame over the limit closes the wire, which is then made again', async () => {
  const { a, b } = await linkedPair({}, { maxFrameBytes: 100_000 });
  expect(a.wire.peer).toEqual({ name: 'b', boot: 1, maxFrameBytes: 100_000 });
  a.wire.send(1, [Buffer.alloc(100_000)]);
  a.wire.send(2, [Buffer.alloc(100_001)]);
  await expect.poll(() => b.reasons).toEqual(['a frame of 100001 bytes is over the limit of 100000']);
  expect(b.frames.map(({ type }) => type)).toEqual([1]);
  await untilLinked(a, b);
});

test('the reader finds the same frames however the stream is split', async () => {
  const frames = fc.array(fc.record({ type: fc.nat(0xffff), payload: fc.uint8Array({ maxLength: 40 }) }));
  const sizes = fc.iterator(fc.integer({ min: 1, max: 60 }), { minLength: Infinity });
  const property = fc.property(frames, sizes, (sent, cuts) => {
    const stream = Buffer.concat(
      sent.flatMap(({ type, payload }) => {
        const header = Buffer.alloc(HEADER_BYTES);
        writeHeader(header, 0, type, payload.length);
        return [header, payload];
      }),
    );
    const found = [];
    const reader = new FrameReader(40, {
      frame: (type, payload) => found.push({ type, payload: Uint8Array.from(payload) }) % 3 !== 0,
      oversized: () => expect.unreachable(),
    });
    for (let at = 0; at < stream.length;) at += reader.read(stream.subarray(at, at + cuts.next().value));
    expect(found).toEqual(sent);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
