import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'rolldown';
import { beforeAll, describe, expect, test } from 'vitest';
import { BUDGETS, WASTED_ON } from './budgets.ts';

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
/** As deep in dist/ as the modules that look for package.json. */
const PROGRAM = pathOf('../../dist/test/cost/count.mjs');
/** Without background threads, code is optimised at the same points however busy the machine is. */
const FLAGS = ['--single-threaded', '--expose-gc', '--min-semi-space-size=32'];

let counted: { costs: object; wasted: object };

beforeAll(async () => {
  // Bundled as the broker is, since the test runner's loader changes what the optimiser can do.
  await build({
    input: pathOf('count.ts'),
    platform: 'node',
    external: /^[^./]/,
    output: { file: PROGRAM, codeSplitting: false, topLevelVar: false },
  });
  const { stdout } = await promisify(execFile)(process.execPath, [...FLAGS, PROGRAM]);
  counted = JSON.parse(stdout);
  if (process.env.SHOW_COSTS) console.table(counted.costs);
}, 180_000);

const overBudget = (name: string, costs: object) =>
  Object.entries(BUDGETS[name])
    .filter(([kind, most]) => !(costs[kind] <= most))
    .map(([kind, most]) => `${kind} is ${costs[kind]}, above ${most}`);

describe.each(Object.keys(BUDGETS))('a publish in %s', (name) => {
  test('stays within its budget', () => {
    expect(overBudget(name, counted.costs[name])).toEqual([]);
  });

  test('is seen by every counter that it has a budget for', () => {
    const costs = counted.costs[name];
    for (const [kind, most] of Object.entries(BUDGETS[name])) {
      // A body's head and seal are not counted, so one copy comes to a little less than 1.
      if (most > 0) expect(costs[kind], kind).toBeGreaterThan(kind === 'bodyCopies' ? 0.9 : 0);
    }
  });
});

test.each(Object.entries(WASTED_ON))('waste of %s takes %s over its budget', (kind, name) => {
  const costs = { ...counted.costs[name], [kind]: counted.wasted[kind] };
  expect(overBudget(name, costs)).toContainEqual(expect.stringContaining(kind));
});
