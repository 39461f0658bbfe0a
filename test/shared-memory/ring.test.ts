import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Doorbell } from '../../src/shared-memory/doorbell.ts';
import { createRing, Ring } from '../../src/shared-memory/ring.ts';
import { range } from '../support/client.ts';

const RING_WORDS = 16;

function countingBell() {
  const bell = { count: 0, ring: () => void bell.count++ };
  return bell as typeof bell & Doorbell;
}

/** An empty ring through which this many words have passed. Its counters are the header words that traffic moves. */
function ringAfter(wordCount: number) {
  const memory = createRing(4 * RING_WORDS);
  const ring = new Ring(memory, undefined);
  ring.write(Int32Array.of(0), 0, 1);
  ring.read(new Int32Array(1), 0, 1);
  const words = new Int32Array(memory);
  words.set(words.map((word) => (word === 1 ? wordCount : word)));
  return memory;
}

test.each([0, 2 ** 31 - 40, 2 ** 32 - 40])(
  'a ring is a bounded list that rings when it must, from word %i on',
  async (start) => {
    const steps = fc.array(fc.tuple(fc.boolean(), fc.integer({ min: 1, max: 24 })), { maxLength: 80, size: 'max' });
    const property = fc.property(steps, (moves) => {
      const memory = ringAfter(start);
      const [readerBell, writerBell] = [countingBell(), countingBell()];
      const [writer, reader] = [new Ring(memory, readerBell), new Ring(memory, writerBell)];
      let [written, read, isWriterWaiting] = [0, 0, false];
      for (const [isWrite, wanted] of moves) {
        readerBell.count = writerBell.count = 0;
        const count = Math.min(wanted, isWrite ? RING_WORDS - (written - read) : written - read);
        if (isWrite) {
          expect(writer.write(Int32Array.from(range(wanted + 1, written - 1)), 1, wanted + 1)).toBe(count + 1);
          expect(readerBell.count).toBe(Math.min(count, 1));
          written += count;
          isWriterWaiting ||= count < wanted;
        } else {
          const target = new Int32Array(count + 1);
          reader.read(target, 1, count);
          expect([...target.subarray(1)]).toEqual(range(count, read));
          expect(writerBell.count).toBe(isWriterWaiting ? 1 : 0);
          read += count;
          isWriterWaiting = false;
        }
        expect(reader.readableWords).toBe(written - read);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });
  },
);
