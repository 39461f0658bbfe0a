import { seededRandom } from '../../robustness/seeded.ts';
import { range } from '../../support/client.ts';

/** Seed 1, or those of `SEEDS=7` or `SEEDS=1-50`. */
export function seedsToRun() {
  const [first, last = first] = (process.env.SEEDS ?? '1').split('-').map(Number);
  return range(last - first + 1, first);
}

/** Each call gives a new source of chance, so that one actor's pace does not change another's choices. */
export function seededStreams(seed: number) {
  let count = 0;
  return () => seededRandom(seed * 1000 + count++);
}
