import { readFileSync, writeFileSync } from 'node:fs';
import { buildSync } from 'esbuild';

const { metafile } = buildSync({
  entryPoints: ['main.tsx', 'index.html', 'icon.svg'].map((name) => `src/dashboard/${name}`),
  outdir: 'dist/dashboard',
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  loader: { '.html': 'copy', '.svg': 'copy' },
  metafile: true,
});

// The bundled libraries ask that their licences travel with them.
const libraries = Object.keys(metafile.inputs).flatMap(
  (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
);
const licences = [...new Set(libraries)].map(
  (folder) => `${folder.split('node_modules/').at(-1)}\n\n${readFileSync(`${folder}/LICENSE`, 'utf8')}`,
);
writeFileSync('dist/dashboard/licenses.txt', licences.join('\n\n'));
