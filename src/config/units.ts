export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

/** Unit names, in lower case, with how many bytes or milliseconds each stands for. A bare number has the name ''. */
export type Units = ReadonlyMap<string, number>;

export const NO_UNITS: Units = new Map([['', 1]]);

export const SIZE_UNITS: Units = new Map(
  Object.entries({ '': 1, b: 1, kib: KiB, mib: MiB, gib: GiB, tib: 1024 * GiB, kb: 1e3, mb: 1e6, gb: 1e9, tb: 1e12 }),
);

export const DURATION_UNITS: Units = new Map(
  Object.entries({ '': 1, ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }),
);

export function isBareNumber(value: unknown): boolean {
  return parseQuantity(value, NO_UNITS) !== undefined;
}

/** Reads `64`, `"64"` or `"1.5 GiB"` as a whole number of the smallest unit. */
export function parseQuantity(value: unknown, units: Units): number | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  const [, amount, unit] = /^\s*(\d+(?:\.\d+)?)\s*([a-z]*)\s*$/.exec(String(value).toLowerCase()) ?? [];
  const scale = units.get(unit);
  if (scale === undefined || (scale === 1 && !Number.isInteger(Number(amount)))) return undefined;
  return Math.round(Number(amount) * scale);
}

/** Writes a size as it would be typed, to a tenth of its unit. */
export function formatSize(bytes: number): string {
  const [scale, unit] = bytes > 0 && bytes % GiB === 0 ? [GiB, 'GiB'] : bytes >= MiB ? [MiB, 'MiB'] : [KiB, 'KiB'];
  return `${Number((bytes / scale).toFixed(1))}${unit}`;
}

/** Writes a duration as it would be typed, in the largest unit that divides it. */
export function formatDuration(ms: number): string {
  const [unit, scale] = [...DURATION_UNITS].findLast(([, scale]) => ms >= scale && ms % scale === 0) ?? ['s', 1000];
  return `${ms / scale}${unit}`;
}
