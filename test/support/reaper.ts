import { spawn } from 'node:child_process';
import { once } from 'node:events';

/** Each line of its input is the pid now running, or empty for none. */
const REAPER = 'while read -r line; do pid=$line; done; [ -n "$pid" ] && kill -9 "$pid"; rm -rf "$0"';

/**
 * Runs beside a server, and kills it and removes its folder when its input closes. That happens however the test
 * process ends, also when it is killed and no hook runs.
 */
export function startReaper(folder: string) {
  const reaper = spawn('sh', ['-c', REAPER, folder], { stdio: ['pipe', 'ignore', 'ignore'], detached: true });
  const exited = once(reaper, 'exit');
  return {
    watch: (pid?: number) => void reaper.stdin.write(`${pid ?? ''}\n`),
    async finish() {
      reaper.stdin.end();
      await exited;
    },
  };
}
