// Joins the modules that tsc has written. Each thread loads its own copy of them, and loading hundreds of files one by
// one is two fifths of the broker's start-up work. The single modules stay, for the tests and the benchmark.
import { copyFileSync } from 'node:fs';
import { build } from 'rolldown';

const ENTRIES = ['cli/main', 'node/embedded', 'node/worker', 'node/http-main', 'node/pool-jobs', 'node/pool-passwords'];

await build({
  input: Object.fromEntries(ENTRIES.map((entry) => [entry, `dist/src/${entry}.js`])),
  platform: 'node',
  external: (id, importer) => importer !== undefined && /^[^./]|native-bench/.test(id),
  output: {
    dir: 'dist/src',
    // Code finds the threads' entry points, the dashboard and package.json by paths from this folder.
    chunkFileNames: 'node/chunk-[name].js',
    // V8 folds a const into the code that uses it, but not a var, which is all that esbuild would leave.
    topLevelVar: false,
  },
});

// For test runners that can only require().
await build({ input: 'dist/src/index.js', platform: 'node', output: { file: 'dist/src/index.cjs', format: 'cjs' } });
copyFileSync('dist/src/index.d.ts', 'dist/src/index.d.cts');
