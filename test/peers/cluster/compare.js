// Runs under vitest so that it shares the tests' servers. The arguments go to `leveret bench`.
import { startVitest } from 'vitest/node';

await startVitest('test', [], {
  config: false,
  watch: false,
  include: ['test/peers/cluster/{compare,handover}.ts'],
  fileParallelism: false,
  env: { BENCH_ARGS: JSON.stringify(process.argv.slice(2)) },
  testTimeout: 0,
  expect: { poll: { timeout: 60_000, interval: 100 } },
});
