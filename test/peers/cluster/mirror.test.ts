// One thread's mirror and one follower over real wires, with no broker: the two folders must come out the same.
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Follower } from '../../../src/cluster/follower.ts';
import { MAX_FRAME_BYTES } from '../../../src/cluster/frames.ts';
import { Mirror } from '../../../src/cluster/mirror.ts';
import { ReplicaFile } from '../../../src/cluster/replica-file.ts';
import { Session } from '../../../src/cluster/session.ts';
import { MiB } from '../../../src/config/units.ts';
import { Segment } from '../../../src/storage/segment.ts';
import { seededRandom } from '../../robustness/seeded.ts';
import { range } from '../../support/client.ts';
import { checksumsIn } from './checksums.ts';

const PARTITION = 'partition-0';
const credentialsOf = (name) => ({
  name,
  secret: 's',
  heartbeatMs: 10_000,
  tls: undefined,
  maxFrameBytes: MAX_FRAME_BYTES,
});

/** The leader's partition begins with five segments of 4 MiB, more than a copy sends without an answer. */
async function ownPair() {
  const home = mkdtempSync(join(tmpdir(), 'leveret-mirror-'));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const [leaderDir, dataDir] = ['leader', 'follower'].map((name) => join(home, name));
  const [original, copy] = [leaderDir, dataDir].map((folder) => join(folder, PARTITION));
  for (const folder of [original, copy]) mkdirSync(folder, { recursive: true });
  let count = 0;
  const nextPath = () => new Segment(original, ++count, count).path;
  const paths = range(5).map(nextPath);
  for (const path of paths) writeFileSync(path, Buffer.alloc(4 * MiB, path));

  const listen = { host: '127.0.0.1', port: 0 };
  const parts = { dataDir, listen, credentials: credentialsOf('follower'), replica: new ReplicaFile(dataDir) };
  const follower = new Follower({ ...parts, log() {}, mayCopy: () => true, failed: expect.unreachable });
  const address = { ...listen, port: await follower.linker.listen() };
  follower.linker.start();
  const mirrors = range(2).map(() => new Mirror(leaderDir, (_, reason) => session.close(reason)));
  const threads = mirrors.map((mirror) => ({ call: async (name, ...args) => mirror[name](...args) }));
  const host = { credentials: credentialsOf('leader'), threads, maxLagMs: 30_000, changed() {} };
  const session = new Session({ name: 'follower', address, hasData: false }, host);
  onTestFinished(async () => {
    for (const mirror of mirrors) mirror.close();
    await follower.stop();
  });
  await vi.waitUntil(() => session.stage === 'connected');

  const [, mirror] = mirrors;
  return {
    mirror,
    paths,
    nextPath,
    copy,
    catchUp: () => session.copy('cluster', 1, 1),
    write(path: string, bytes: Buffer, position: number) {
      const file = mirror.disk.open(path, 'write');
      file.write([bytes], position);
      file.close();
    },
    async expectSame() {
      await session.fallInStep();
      expect(session.isInStep).toBe(true);
      expect(checksumsIn(dataDir)).toEqual(checksumsIn(leaderDir));
      expect(readdirSync(copy).sort()).toEqual(readdirSync(original).sort());
    },
  };
}

test.each(range(5, 1))(
  'a copy comes out right while files are written, recycled and removed (seed %i)',
  async (seed) => {
    const { mirror, paths, nextPath, catchUp, write, expectSame } = await ownPair();
    const random = seededRandom(seed);
    const copied = catchUp();
    await vi.waitUntil(() => mirror.feeds.size > 0, { interval: 0 });
    for (const step of range(60)) {
      const [index, kind] = [random.below(paths.length), random.below(10)];
      if (kind < 8) write(paths[index], Buffer.alloc(random.below(100_000), step), random.below(5 * MiB));
      else {
        const [old] = paths.splice(index, 1, nextPath());
        if (kind === 8) await mirror.disk.remove(old);
        else mirror.disk.rename(old, paths[index]);
        write(paths[index], Buffer.alloc(0), 0);
      }
      await nextTurn();
    }
    await copied;
    await expectSame();
  },
);

test('a copy ends though the leader writes more during each sync than the copy may send', async () => {
  const { mirror, paths, catchUp, write, expectSame } = await ownPair();
  let [isCopied, writeCount] = [false, 0];
  const copied = catchUp().then(() => (isCopied = true));
  await vi.waitUntil(() => mirror.feeds.size > 0, { interval: 0 });
  // Each sync is followed at once by a large write, so more than the copy's window is always unanswered.
  const feed = mirror.feeds.get('follower');
  const sync = feed.sync.bind(feed);
  feed.sync = (done) => {
    sync(done);
    if (!isCopied && writeCount++ < 12) write(paths[0], Buffer.alloc(9 * MiB, writeCount), 0);
  };
  await copied;
  expect(writeCount).toBeLessThan(12);
  await expectSame();
});

test('a file that another thread removes before its turn is left out, and so are old overflow files', async () => {
  const { mirror, paths, copy, catchUp, expectSame } = await ownPair();
  mkdirSync(join(copy, 'overflow'));
  writeFileSync(join(copy, 'overflow', 'left-over'), 'transient');
  const answered = vi.spyOn(mirror, 'answered').mockImplementationOnce(() => rmSync(paths[4]));
  await catchUp();
  expect(answered).toHaveBeenCalled();
  await expectSame();
});
