import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFolder } from './scratch.ts';

test('an aborted broker keeps what it confirmed, and leaves no thread, descriptor or timer', async () => {
  const running = promisify(execFile)(process.execPath, ['test/node/abort-host.js', scratchFolder()]);
  onTestFinished(() => void running.child.kill('SIGKILL'));
  // The host never calls exit, so it ends only if nothing is left to keep it.
  const terms = JSON.parse((await running).stdout);
  expect(terms.map(({ messageCount }) => messageCount)).toEqual([0, 1, 2]);
  expect(terms.at(-1).descriptors).toBeLessThanOrEqual(terms[0].descriptors);
  expect(terms.at(-1).threads).toBeLessThanOrEqual(terms[0].threads);
});
