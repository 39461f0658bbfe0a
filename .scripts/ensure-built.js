// Installs and builds whatever is missing or stale, so that the npm scripts work on a fresh clone.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const STAMP = 'node_modules/.cache/leveret-sources';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

/** Output goes to stderr, because stdout belongs to the command that follows. */
function run(command) {
  console.error(`> ${command}`);
  const { status } = spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

function isInstalled() {
  return Object.entries(readJson('package-lock.json').packages).every(([path, { version, optional }]) => {
    if (path === '' || optional) return true;
    const manifest = join(path, 'package.json');
    return existsSync(manifest) && readJson(manifest).version === version;
  });
}

// npm would link the command to a temporary clone, delete the clone, and report success.
const { npm_config_global, npm_config_install_links } = process.env;
if (npm_config_global === 'true' && npm_config_install_links !== 'true' && /_cacache/.test(process.cwd())) {
  console.error('To install Leveret globally from a git URL, add --install-links.');
  process.exit(1);
}

// The compiler and the test runner are development dependencies, which NODE_ENV=production would leave out.
// Under `npm install --global`, this npm would inherit the flag. With scripts, it would run this file again.
if (!isInstalled()) run('npm install --global=false --include=dev --ignore-scripts --no-save --no-audit --no-fund');

const sources = readJson('tsconfig.json')
  .include.filter((folder) => existsSync(folder))
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
  .filter((path) => /(?<!\.d)\.(ts|tsx|css|html|svg)$/.test(path));
const state = [...sources, 'tsconfig.json', 'package-lock.json', '.scripts/bundle.js', '.scripts/bundle-dashboard.js']
  .map((path) => `${path} ${statSync(path).mtimeMs}`)
  .join('\n');
const isBundled = (source) => source.startsWith(join('src', 'dashboard'));
const hasOutput = (source) =>
  existsSync(join('dist', isBundled(source) ? 'dashboard/main.js' : source.replace(/ts$/, 'js')));

if (!existsSync(STAMP) || readFileSync(STAMP, 'utf8') !== state || !sources.every(hasOutput)) {
  run('npm run --silent build');
  mkdirSync(dirname(STAMP), { recursive: true });
  writeFileSync(STAMP, state);
}
