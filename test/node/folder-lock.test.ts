import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { StartupError } from '../../src/config/startup-error.ts';
import { lockFolder } from '../../src/node/folder-lock.ts';
import { built, scratchFolder } from './scratch.ts';

async function hold(dir) {
  const lock = await lockFolder(dir);
  onTestFinished(() => lock.release());
  return lock;
}

async function holdInProcess(dir) {
  const script = `
    const { lockFolder } = await import('${built('node/folder-lock')}');
    console.log(await lockFolder(process.argv[1]).then(() => 'held', (error) => error.message));
    process.stdin.resume();`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script, dir]);
  const exited = once(child, 'exit');
  const kill = () => {
    child.kill('SIGKILL');
    return exited;
  };
  onTestFinished(async () => void (await kill()));
  const [line] = await once(child.stdout, 'data');
  return { child, kill, outcome: String(line).trim() };
}

test('the folder is created for its owner alone', async () => {
  const dir = join(scratchFolder(), 'a/b');
  await hold(dir);
  expect(statSync(dir).mode & 0o777).toBe(0o700);
});

test('a held folder is refused until it is released', async () => {
  const dir = scratchFolder();
  const lock = await hold(dir);
  await expect(lockFolder(dir)).rejects.toThrow(`${dir} is in use by another broker`);
  expect(readdirSync(dir)).toEqual(['lock']);
  await lock.release();
  await hold(dir);
});

test('a paused holder keeps the folder, and a killed one frees it at once', async () => {
  const dir = scratchFolder();
  const holder = await holdInProcess(dir);
  holder.child.kill('SIGSTOP');
  await expect(lockFolder(dir)).rejects.toThrow('in use');
  await holder.kill();
  await hold(dir);
});

test('simultaneous starts have exactly one winner, also after a kill', async () => {
  const dir = scratchFolder();
  for (let round = 0; round < 3; round++) {
    const starts = await Promise.all(Array.from({ length: 4 }, () => holdInProcess(dir)));
    expect(starts.filter(({ outcome }) => outcome === 'held')).toHaveLength(1);
    expect(starts.filter(({ outcome }) => outcome.includes('in use'))).toHaveLength(3);
    await Promise.all(starts.map(({ kill }) => kill()));
  }
  const attempts = await Promise.allSettled(Array.from({ length: 50 }, () => hold(dir)));
  expect(attempts.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
});

test('a symlink leads to the same lock', async () => {
  const home = scratchFolder();
  await hold(join(home, 'real'));
  symlinkSync('real', join(home, 'link'));
  await expect(lockFolder(join(home, 'link'))).rejects.toThrow('in use');
});

test('long paths that differ only at the end have separate locks', async () => {
  const parent = join(scratchFolder(), 'x'.repeat(200), 'y'.repeat(200));
  await hold(join(parent, 'a'));
  await hold(join(parent, 'b'));
  await expect(lockFolder(join(parent, 'a'))).rejects.toThrow('in use');
});

test('a path that cannot be a folder is a start-up error', async () => {
  const file = join(scratchFolder(), 'file');
  writeFileSync(file, '');
  await expect(lockFolder(file)).rejects.toBeInstanceOf(StartupError);
});

test('a TMPDIR too long for a socket path does no harm', async () => {
  const dir = scratchFolder();
  vi.stubEnv('TMPDIR', join(dir, 'x'.repeat(120)));
  onTestFinished(() => void vi.unstubAllEnvs());
  await hold(dir);
  await expect(lockFolder(dir)).rejects.toThrow(/in use/);
});
