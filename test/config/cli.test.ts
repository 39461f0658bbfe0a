import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder } from '../node/scratch.ts';
import { CLI, cleanEnv } from '../support/broker.ts';

const run = (args, options = {}) =>
  spawnSync(process.execPath, [CLI, ...args], { env: cleanEnv, encoding: 'utf8', ...options });
const leveret = (...args) => run(args);

function config(toml, args, env = {}) {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'leveret.toml'), toml);
  return run(['config', ...args, '--config', 'leveret.toml'], { cwd, env: { ...cleanEnv, ...env } });
}

test("--version prints the package's version", () => {
  expect(leveret('--version').stdout).toBe(`${JSON.parse(readFileSync('package.json', 'utf8')).version}\n`);
});

test('bad settings give one line on stderr and exit code 1', () => {
  const { status, stdout, stderr } = leveret('serve', '--workers', '0', '--config', 'no\nsuch.toml');
  expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
  expect(stderr).toMatch(/^error: no\\u000asuch\.toml: .*; --workers = "0": .*\n$/);
});

test('config explain prints what the manual shows', () => {
  const manual = readFileSync('docs/configuration.md', 'utf8');
  const [, toml] = /```toml\n(\[\[queue_settings[^`]*)```/.exec(manual);
  const [, queue, output] = /\$ leveret config explain (\S+).*\n([^`]*)```/.exec(manual);
  expect(config(toml, ['explain', queue]).stdout).toBe(output);
  expect(JSON.parse(config(toml, ['explain', 'orders', '--json']).stdout).settings).toEqual({
    redistribution_delay: { value: 3000, from: { file: 'leveret.toml', block: 1, match: 'orders.#' } },
    decrease_network_consumer_priority: { value: true, from: null },
    conduit_subscriptions: { value: true, from: null },
  });
});

test('config check lists what is set and where, and hides secrets', () => {
  const { status, stdout } = config('network.secret = "hunter2"', ['check', '--json'], { LEVERET_BIND: '::' });
  expect(status).toBe(0);
  expect(JSON.parse(stdout).settings).toEqual([
    { key: 'bind', value: '::', source: 'LEVERET_BIND' },
    { key: 'network.secret', value: '(hidden)', source: 'leveret.toml' },
  ]);
});

test('config check gives a line for each problem, and reads the files that the settings name', () => {
  const mistaken = config('wrokers = 1\nbind = 1', ['check']);
  expect(mistaken).toMatchObject({ status: 1, stdout: '' });
  expect(mistaken.stderr).toMatch(/^error: .*write workers\nerror: .*bind = 1.*\n$/);
  const missing = config('tls.cert = "a.pem"\ntls.key = "a.key"\ndefinitions = "a.json"', ['check', '--json']);
  expect(missing.status).toBe(1);
  expect(JSON.parse(missing.stdout)).toMatchObject({
    ok: false,
    problems: [/definitions.*a.json/, /tls.cert.*a.pem/].map((pattern) => expect.stringMatching(pattern)),
  });
});
