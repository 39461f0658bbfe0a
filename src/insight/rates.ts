export const SAMPLE_MS = 2500;
/** Over less than this, as just after the start, a single message would make a large rate. */
const LEAST_WINDOW_MS = 1000;

export const perSecond = (change: number, windowMs: number): number =>
  Math.round((change * 100_000) / Math.max(windowMs, LEAST_WINDOW_MS)) / 100;

interface Mark {
  readonly counts: Record<string, number>;
  readonly timeMs: number;
}

const marks = new WeakMap<object, { older: Mark; newer: Mark }>();

/** Rates for something that is sampled only when it is listed, so that it costs nothing while nobody looks. */
export function ratesOf<C extends Record<string, number>>(owner: object, counts: C, bornMs: number, nowMs: number): C {
  const birth: Mark = { counts: {}, timeMs: bornMs };
  const known = marks.get(owner) ?? { older: birth, newer: birth };
  if (nowMs - known.newer.timeMs >= SAMPLE_MS) [known.older, known.newer] = [known.newer, { counts, timeMs: nowMs }];
  marks.set(owner, known);
  const { older } = known;
  const rates: Record<string, number> = {};
  for (const name in counts) rates[name] = perSecond(counts[name] - (older.counts[name] ?? 0), nowMs - older.timeMs);
  return rates as C;
}
