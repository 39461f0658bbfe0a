import { availableParallelism } from 'node:os';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

// Time-outs only catch a hang: they are far above what a busy two-core machine needs.
const shared = {
  testTimeout: 180_000,
  hookTimeout: 60_000,
  // Hundreds of brokers are started, each a tenth sooner with this.
  env: { NODE_COMPILE_CACHE: fileURLToPath(new URL('../node_modules/.cache/compiled', import.meta.url)) },
  expect: { poll: { timeout: 20_000, interval: 20 } },
};

/** A long file that starts last would run alone at the end, and a fresh clone has no timings to sort by. */
const LONGEST_FIRST = [
  '/simulation/',
  '/cluster/',
  '/faults/ring',
  '/package.',
  '/rabbitmq',
  '/robustness/',
  '/overload',
  '/store/',
  '/network',
  '/core/',
  '/features/',
];

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) =>
      [...LONGEST_FIRST, ''].findIndex((part) => `/${relative(this.ctx.config.root, moduleId)}`.includes(part));
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  root: fileURLToPath(new URL('..', import.meta.url)),
  test: {
    // Each test file may run a broker with several threads of its own, but many of them mostly wait.
    maxWorkers: Math.max(3, Math.floor(availableParallelism() / 2)),
    sequence: { sequencer: LongestFirst },
    projects: [
      { test: { ...shared, name: 'node', include: ['test/**/*.test.ts'], exclude: ['test/peers/**'] } },
      { test: { ...shared, name: 'peers', include: ['test/peers/**/*.test.ts'] } },
    ],
  },
});
