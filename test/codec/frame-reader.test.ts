import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { FrameReader } from '../../src/codec/frame-reader.ts';
import { Region } from '../../src/shared-memory/region.ts';
import { range } from '../support/client.ts';
import { frame } from '../support/raw-client.ts';

const FRAME_MAX = 4096;

/** Like a connection, it leaves payloads where they lie until `detach`, and has one read buffer that is overwritten. */
function harness(refuses: () => boolean = () => false) {
  const seen: Buffer[] = [];
  const borrowed: [type: number, channel: number, payload: Uint8Array][] = [];
  const sink = {
    frame(type: number, channel: number, region: Region, start: number, end: number) {
      return !refuses() && borrowed.push([type, channel, region.slice(start, end)]) > 0;
    },
    detach: () => void seen.push(...borrowed.splice(0).map((parts) => frame(...parts))),
  };
  const reader = new FrameReader(sink, FRAME_MAX);
  function feed(chunk: Buffer) {
    const region = new Region(Buffer.concat([Buffer.alloc(3), chunk, Buffer.alloc(8, 0xce)]));
    reader.feed(region, 3, 3 + chunk.length);
    region.bytes.fill(0xff);
  }
  return { reader, feed, seen };
}

const hex = (frames: Buffer[]) => frames.map((bytes) => bytes.toString('hex'));

test('a stream split at any two bytes gives the same frames', () => {
  const frames = [0, 1, 7, 0, 9, 20].map((size, index) => frame(index, 0xce00 + index, Buffer.alloc(size, 0xce)));
  const stream = Buffer.concat(frames);
  for (const second of range(stream.length + 1)) {
    for (const first of range(second + 1)) {
      const { feed, seen } = harness();
      for (const [start, end] of [[0, first], [first, second], [second]]) feed(stream.subarray(start, end));
      expect(hex(seen), `split at ${first} and ${second}`).toEqual(hex(frames));
    }
  }
});

const payload = fc.oneof(
  fc.uint8Array({ maxLength: 20 }),
  fc
    .tuple(fc.constantFrom(300, 700, FRAME_MAX), fc.string({ minLength: 1 }))
    .map(([size, text]) => Buffer.alloc(size, text)),
);
const anyFrame = fc.tuple(fc.nat(255), fc.nat(0xffff), payload).map((parts) => frame(...parts));
const chunkBytes = fc.oneof(fc.integer({ min: 1, max: 12 }), fc.integer({ min: 1, max: 9000 }));

test('each frame comes once and in order, however reads, stops and resumes fall', async () => {
  const property = fc.property(
    fc.array(anyFrame, { maxLength: 30, size: 'max' }),
    fc.iterator(fc.tuple(chunkBytes, fc.boolean(), fc.boolean()), { minLength: Infinity }),
    fc.array(fc.boolean(), { maxLength: 60, size: 'max' }),
    (frames, steps, refusals) => {
      const stops = [...refusals];
      const { reader, feed, seen } = harness(() => stops.pop() ?? false);
      let rest = Buffer.concat(frames);
      while (rest.length > 0) {
        const [sizeBytes, resumes, shrinks] = steps.next().value;
        const [wasStopped, seenCount] = [reader.isStopped, seen.length];
        feed(rest.subarray(0, sizeBytes));
        rest = rest.subarray(sizeBytes);
        if (wasStopped) expect(seen.length).toBe(seenCount);
        if (shrinks) reader.shrink();
        if (resumes) reader.resume();
      }
      while (reader.isStopped) reader.resume();
      expect(hex(seen)).toEqual(hex(frames));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([
  ['larger than frame_max', frame(3, 1, Buffer.alloc(FRAME_MAX + 1)).subarray(0, 7)],
  ['lacks its end marker', frame(3, 1, Buffer.alloc(5)).fill(0, 12)],
])('"%s" is found wherever the frame is split', (problem, bytes) => {
  for (const split of range(bytes.length)) {
    const { feed } = harness();
    feed(bytes.subarray(0, split));
    expect(() => feed(bytes.subarray(split))).toThrow(problem);
  }
});
