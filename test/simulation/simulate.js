// `npm run simulate -- [--count N] [--first-seed N] [--trace]`: runs seeds, and exits with 1 if any fails.
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { createViteServer } from 'vitest/node';

const { values } = parseArgs({
  options: {
    count: { type: 'string', default: '1000' },
    'first-seed': { type: 'string', default: '1' },
    trace: { type: 'boolean', default: false },
  },
});
const [count, firstSeed] = [values.count, values['first-seed']].map(Number);
if (![count, firstSeed].every(Number.isSafeInteger)) throw new Error('--count and --first-seed take whole numbers');

// Node only strips types, and the sources have parameter properties, so the test runner loads them. It opens no port.
const loader = await createViteServer({ configFile: false, server: { middlewareMode: true, ws: false, watch: null } });
const { simulate } = await loader.ssrLoadModule(fileURLToPath(new URL('simulation.ts', import.meta.url)));
await loader.close();

const totals = new Map();
let failureCount = 0;
for (let seed = firstSeed; seed < firstSeed + count; seed++) {
  try {
    const { events } = await simulate(seed, { print: values.trace ? console.log : undefined });
    for (const [event, times] of events) totals.set(event, (totals.get(event) ?? 0) + times);
  } catch (error) {
    failureCount++;
    console.log(count === 1 ? error : error.message);
  }
}
for (const [event, times] of [...totals].sort()) console.log(`${String(times).padStart(9)}  ${event}`);
console.log(`${failureCount} of ${count} seeds failed`);
process.exitCode = failureCount > 0 ? 1 : 0;
