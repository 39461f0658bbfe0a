import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { cleanEnv } from '../support/broker.ts';
import { freePorts } from '../support/rabbitmq.ts';

export const CONFIG = join(import.meta.dirname, '../../config');
const PORT = /(?<=_port = |127\.0\.0\.1:)\d+/g;

/** Runs a copy of an example in which each port is swapped for a free one, until its three brokers are ready. */
export async function startExample(name: string) {
  const folder = mkdtempSync(join(tmpdir(), 'leveret-test-'));
  const files = readdirSync(join(CONFIG, name)).map((file) => [file, readFileSync(join(CONFIG, name, file), 'utf8')]);
  const ports = [...new Set(files.join().match(PORT))];
  const free = await freePorts(ports.length);
  for (const [file, text] of files) {
    const moved = text.replace(PORT, (port) => `${free[ports.indexOf(port)]}`).replace('../../data', 'data');
    writeFileSync(join(folder, file), moved);
  }

  const child = spawn(process.execPath, [join(CONFIG, 'start.js'), folder], { env: cleanEnv });
  const exited = once(child, 'close');
  const example = {
    output: '',
    /** Gives the exit code. */
    interrupt: async () => (child.kill('SIGINT') && (await exited))?.[0],
  };
  onTestFinished(async () => {
    await example.interrupt();
    rmSync(folder, { recursive: true });
  });
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (example.output += text));
  const readyLines = () => example.output.match(/^.: ready .*\}$/gm) ?? [];
  await expect.poll(() => example.output).toSatisfy(() => readyLines().length === 3);
  const brokers = readyLines()
    .sort()
    .map((line) => JSON.parse(line.slice(line.indexOf('{'))))
    .map(({ pid, amqpPort: port, httpPort }) => ({
      pid,
      port,
      url: `amqp://127.0.0.1:${port}`,
      httpUrl: `http://127.0.0.1:${httpPort}`,
    }));
  return Object.assign(example, { brokers });
}
