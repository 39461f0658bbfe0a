import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { ByteMap } from '../../src/routing/byte-map.ts';

const rangeOf = (key) => [Buffer.from(`<${key}>`, 'latin1'), 1, key.length + 1];

describe('ByteMap', () => {
  it('behaves as a Map', async () => {
    const keys = fc.string({ unit: fc.constantFrom('\x00', '\xff'), maxLength: 6 });
    const actions = fc.constantFrom('set', 'set', 'set', 'delete', 'delete', 'delete', 'delete', 'clear');
    await fc.assert(
      fc.property(fc.array(fc.tuple(actions, keys, keys), { maxLength: 100, size: 'max' }), (steps) => {
        const map = new ByteMap();
        const model = new Map();
        steps.forEach(([action, key, probe], value) => {
          const result = map[action](...rangeOf(key), value);
          if (action === 'delete') expect(result).toBe(model.has(key));
          model[action](key, value);
          expect(map.size).toBe(model.size);
          expect(map.get(...rangeOf(key))).toBe(model.get(key));
          expect(map.get(...rangeOf(probe))).toBe(model.get(probe));
        });
      }),
      { seed: 91 },
    );
  });

  it('keeps its entries as it grows and shrinks', () => {
    const map = new ByteMap();
    const keys = Array.from({ length: 5000 }, (_, index) => `orders.${index}`);
    for (const key of keys) map.set(...rangeOf(key), key);
    const taken = keys.map((key) => {
      const value = map.get(...rangeOf(key));
      map.delete(...rangeOf(key));
      return value;
    });
    expect(taken).toEqual(keys);
    expect(map.size).toBe(0);
  });

  it('copies its keys', () => {
    const map = new ByteMap();
    const key = Buffer.from('key');
    map.set(key, 0, 3, 1);
    key.fill(0);
    expect(map.get(...rangeOf('key'))).toBe(1);
  });
});
