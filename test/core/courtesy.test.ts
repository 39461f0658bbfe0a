import { expect, test, vi } from 'vitest';
import { KiB, MiB } from '../../src/config/units.ts';
import { Courtesy } from '../../src/queue/wire/courtesy.ts';

test('busy consumers get small windows only while a quiet one shares a crowded turn, on any worker', () => {
  const other = new Courtesy(() => {});
  const askAll = vi.fn(() => other.asked());
  const own = new Courtesy(askAll);
  const turn = (nowMs: number, sizeBytes: number, hasQuiet: boolean) => {
    other.wrote(12, 8 * MiB, false, nowMs);
    own.wrote(24, sizeBytes, hasQuiet, nowMs);
    return [own.windowBytes(256), other.windowBytes(256)];
  };
  expect(turn(0, 8 * MiB, false)).toEqual([Infinity, Infinity]);
  expect(turn(1, 10 * KiB, true)).toEqual([Infinity, Infinity]);
  expect(turn(2, 8 * MiB, true)).toEqual([128 * KiB, 256 * KiB]);
  expect(own.windowBytes(64 * KiB)).toBe(MiB);
  turn(3, 8 * MiB, true);
  expect(askAll).toHaveBeenCalledOnce();
  expect(turn(11_000, 8 * MiB, false)).toEqual([Infinity, Infinity]);
});
