// Runs a broker for each TOML file in this folder, or in the one that is named. When one ends, or on Ctrl-C, all stop.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { createInterface } from 'node:readline';

const CLI = join(import.meta.dirname, '../../dist/src/cli/leveret.cjs');
const folder = process.argv[2] ?? import.meta.dirname;
const env = { LEVERET_NETWORK_SECRET: randomUUID(), ...process.env };

function show(name, line) {
  if (!line.startsWith('{"level"')) return console.log(`${name}: ${line}`);
  const { level, time, pid, hostname, msg, ...fields } = JSON.parse(line);
  console.log(`${name}: ${msg} ${JSON.stringify(fields)}`);
}

function start(file) {
  const args = [CLI, 'serve', '--config', join(folder, file)];
  const broker = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  createInterface({ input: broker.stdout }).on('line', (line) => show(basename(file, '.toml'), line));
  return broker.on('exit', (code) => {
    process.exitCode ||= code ?? 1;
    stopAll();
  });
}

function stopAll() {
  for (const broker of brokers.splice(0)) broker.kill();
}

const brokers = readdirSync(folder)
  .filter((file) => file.endsWith('.toml'))
  .map(start);
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stopAll);
