// `node config/start.js FOLDER` runs a broker for each TOML file there, and etcd if there is an etcd.yaml. Ctrl-C stops
// them all, and so does one that fails. One that is stopped or killed by hand leaves the others running.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';

const CLI = join(import.meta.dirname, '../dist/src/cli/leveret.js');
const folder = resolve(process.argv[2]);
const hasEtcd = existsSync(join(folder, 'etcd.yaml'));
const env = { [hasEtcd ? 'LEVERET_CLUSTER_SECRET' : 'LEVERET_NETWORK_SECRET']: randomUUID(), ...process.env };

function show(name, line) {
  if (!line.startsWith('{"level"')) return console.log(`${name}: ${line}`);
  const { level, time, ts, pid, hostname, msg, ...fields } = JSON.parse(line);
  console.log(`${name}: ${msg} ${JSON.stringify(msg === 'ready' ? { pid, ...fields } : fields)}`);
}

function run(name, command, args) {
  const child = spawn(command, args, { cwd: folder, env, stdio: ['ignore', 'pipe', 'pipe'] });
  for (const input of [child.stdout, child.stderr]) createInterface({ input }).on('line', (line) => show(name, line));
  child.on('error', (error) => show(name, `cannot run ${command}: ${error.message}`));
  return child.on('close', (code) => {
    if (!code) return;
    process.exitCode = 1;
    stopAll();
  });
}

function stopAll() {
  for (const broker of brokers.splice(0)) broker.kill();
}

const etcd = hasEtcd ? run('etcd', 'etcd', ['--config-file', 'etcd.yaml']) : undefined;
const brokers = readdirSync(folder)
  .filter((file) => file.endsWith('.toml'))
  .map((file) => run(basename(file, '.toml'), process.execPath, [CLI, 'serve', '--config', file]));
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stopAll);
await Promise.all(brokers.map((broker) => once(broker, 'close')));
etcd?.kill();
