// Installs the package outside the checkout, as a user would. Needs git, and npm's registry or cache.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { cleanEnv, FREE_PORTS } from '../support/broker.ts';
import { declareQueue, drain, openChannel, send, textsOf } from '../support/client.ts';

const INSTALL_MS = 600_000;
const home = mkdtempSync(join(tmpdir(), 'leveret-test-'));
afterAll(() => rmSync(home, { recursive: true, force: true }));

const run = async (cwd: string, program: string, ...args: string[]) =>
  (await promisify(execFile)(program, args, { cwd, env: cleanEnv })).stdout.trim();

async function tarball() {
  return join(home, await run('.', 'npm', 'pack', '--silent', '--pack-destination', home));
}

/** A repository of the working tree, so that what is not committed yet is tried too. */
async function gitUrl() {
  const repository = join(home, 'repository');
  const files = await run('.', 'git', 'ls-files', '--cached', '--others', '--exclude-standard', ':!node_modules');
  for (const file of files.split('\n').filter(existsSync)) cpSync(file, join(repository, file));
  const git = (...args) => run(repository, 'git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args);
  await git('init');
  await git('add', '--all');
  await git('commit', '--no-gpg-sign', '--no-verify', '--message', 'Test');
  return `git+file://${repository}`;
}

describe.each([
  ['npm pack', tarball],
  ['a git URL', gitUrl],
])('installed from %s', (name, source) => {
  const app = join(home, name);

  beforeAll(async () => {
    mkdirSync(app);
    writeFileSync(join(app, 'package.json'), '{ "private": true }');
    await run(app, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', await source());
  }, INSTALL_MS);

  test('leveret serve carries messages, and serves the dashboard and the API', async () => {
    const command = join(app, 'node_modules/.bin/leveret');
    const child = spawn(command, ['serve', ...FREE_PORTS], { cwd: app, env: cleanEnv, stdio: ['ignore', 'pipe', 2] });
    onTestFinished(() => void child.kill('SIGKILL'));
    const logs = [];
    createInterface({ input: child.stdout }).on('line', (line) => logs.push(JSON.parse(line)));
    await expect.poll(() => logs.at(-1)?.msg).toBe('ready');
    const { amqpPort, httpPort } = logs.at(-1);

    const channel = await openChannel({ url: `amqp://127.0.0.1:${amqpPort}` });
    const queue = await declareQueue(channel);
    await send(channel, queue, ['hello']);
    expect(textsOf(await drain(channel, queue))).toEqual(['hello']);

    const httpUrl = `http://127.0.0.1:${httpPort}/`;
    const page = await (await fetch(httpUrl)).text();
    const assets = [...page.matchAll(/(?:src|href)="([^"#]+)"/g)].map(([, path]) => new URL(path, httpUrl));
    expect(assets.map(({ pathname }) => pathname)).toEqual(expect.arrayContaining(['/main.js', '/main.css']));
    for (const asset of assets) {
      expect(await (await fetch(asset)).text()).toBe(readFileSync(join('dist/dashboard', asset.pathname), 'utf8'));
    }
    expect(await run(app, command, 'queues', 'list', '--json', '--url', httpUrl)).toContain(queue);

    child.kill();
    expect(await once(child, 'exit')).toEqual([0, null]);
  });

  test("no one else's copy of uWebSockets.js comes with it", () => {
    expect(existsSync(join(app, 'node_modules/uWebSockets.js'))).toBe(false);
  });

  test.each(['mts', 'cts'])('startBroker has types and works, in a .%s file', async (extension) => {
    const program = `
      import { type Broker, startBroker } from 'leveret';
      // @ts-expect-error
      const mistaken = () => startBroker({ port: 'any' });
      startBroker({ redisPort: 0 }).then(async (broker: Broker) => {
        console.log(broker.url, (await fetch(broker.httpUrl)).status);
        await broker.stop();
      });`;
    writeFileSync(join(app, `use.${extension}`), program);
    await run(app, resolve('node_modules/.bin/tsc'), '--strict', '--module', 'node16', `use.${extension}`);
    const output = await run(app, process.execPath, `use.${extension.replace('t', 'j')}`);
    expect(output).toMatch(/^amqp:\/\/guest:guest@127\.0\.0\.1:\d+ 200$/);
  });
});
