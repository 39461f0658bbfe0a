// The program that cost.test.ts runs. It prints what a publish costs in each workload, and what it costs with waste.
import { BUDGETS, WASTED_ON } from './budgets.ts';
import { startCountingCopies } from './copy-counter.ts';
import { Rig } from './rig.ts';
import { waste } from './waste.ts';

/** In windows. The first lets the optimiser do its work, and counting copies is slow. */
const [WARM_UP, COUNTED, COPIES_COUNTED] = [25, 4, 1];
/** Compiling adds to the heap and a full collection takes from it, so the middle one of these counts. */
const TRIES = 5;

const rigs = new Map(Object.keys(BUDGETS).map((name) => [name, new Rig(name)]));
const costs = {};
const wasted = {};

async function typical(rig: Rig) {
  const counts = [];
  while (counts.length < TRIES) counts.push(await rig.count(COUNTED));
  return counts.sort((a, b) => a.heapBytes - b.heapBytes)[TRIES >> 1];
}

async function countWasting(kind: string, count: () => Promise<object>) {
  waste.of = kind;
  wasted[kind] = (await count())[kind];
  waste.of = '';
}

for (const [name, rig] of rigs) {
  await rig.start();
  await rig.count(WARM_UP);
  costs[name] = await typical(rig);
}
for (const [kind, name] of Object.entries(WASTED_ON)) {
  if (kind !== 'bodyCopies') await countWasting(kind, () => typical(rigs.get(name)));
}

startCountingCopies();
for (const [name, rig] of rigs)
  if ('bodyCopies' in BUDGETS[name]) costs[name].bodyCopies = (await rig.count(COPIES_COUNTED)).bodyCopies;
await countWasting('bodyCopies', () => rigs.get(WASTED_ON.bodyCopies).count(COPIES_COUNTED));

console.log(JSON.stringify({ costs, wasted }));
