import { readFileSync, rmSync, statSync, truncateSync } from 'node:fs';
import { dirname } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { FolderSurvey } from '../../src/cli/store/folder-survey.ts';
import { repairFolder } from '../../src/cli/store/repair.ts';
import { localDisk } from '../../src/storage/disk.ts';
import { forgiving } from '../../src/storage/inspect/forgiving-disk.ts';
import { collect, openChannel } from '../support/client.ts';
import { check, health, labelOf, repair, serve, takeLabels } from './commands.ts';
import { edit, filesOf, labelsIn, type Stored, storedIn } from './files.ts';
import { useSample } from './sample.ts';

const SEED = Number(process.env.SEED ?? 20);
const MIB = 1024 * 1024;
const sample = useSample();

const blow = fc.record({
  kind: fc.constantFrom('flip', 'flip', 'zero', 'zero', 'cut', 'delete'),
  target: fc.constantFrom(/segment$/, /segment$/, /segment$/, /compacted$/, /^checkpoint$/, /^catalog$/),
  pick: fc.noBias(fc.nat()),
  place: fc.noBias(fc.nat()),
  aimsAtHead: fc.boolean(),
  sizeBytes: fc.constantFrom(1, 1, 8, 512, 4096, 200_000),
});
const cases = fc.record({
  end: fc.constantFrom('killed', 'stopped'),
  wanted: fc.array(blow, { minLength: 1, maxLength: 3 }),
});

/** Gives the stretches that were changed, one to a file at most. */
function strike(dataDir: string, stored: Stored[], wanted, wasKilled: boolean) {
  const hits = [];
  const files = filesOf(dataDir).filter((path) => statSync(path).size > 0);
  for (const { kind, target, pick, place, aimsAtHead, sizeBytes } of wanted) {
    const paths = filesOf(dataDir, target).filter((path) => files.includes(path));
    const path = paths[pick % paths.length];
    if (path === undefined || hits.some((hit) => hit.path === path)) continue;
    const { size } = statSync(path);
    // Headers and records are too small a part of a file to be hit by chance.
    const batches = aimsAtHead ? stored.filter((message) => message.path === path) : [];
    const aimed = batches.length > 0 ? batches[place % batches.length].start + (pick % 56) : place % size;
    const start = kind === 'delete' ? 0 : aimed;
    const end = kind === 'cut' || kind === 'delete' ? size : Math.min(size, start + sizeBytes);
    const isLast = path === files.findLast((other) => dirname(other) === dirname(path) && /segment$/.test(other));
    // After a crash, damage that has nothing readable after it cannot be told from an unfinished write.
    const looksTorn = wasKilled && isLast && !readFileSync(path).includes('LVB\x01', end + 16);
    if (kind === 'delete') rmSync(path);
    else if (kind === 'cut') truncateSync(path, start);
    else
      edit(path, (bytes) =>
        bytes.set(
          bytes.subarray(start, end).map((byte) => (kind === 'zero' ? 0 : ~byte)),
          start,
        ),
      );
    hits.push({ kind, path, start, end, looksTorn });
  }
  return hits;
}

const isHit = (hits, { path, start, end }: Stored) =>
  hits.some((hit) => hit.path === path && hit.start < end && start < hit.end);

/** Each untouched message is still in its queue, in order, or else the catalog is hit and it is in a recovered one. */
function expectKept(before: Stored[], after: Pick<Stored, 'queue' | 'label'>[], hits) {
  const isCatalogHit = hits.some((hit) => /catalog$/.test(hit.path));
  for (const [queue, messages] of groupByQueue(before.filter((message) => !isHit(hits, message)))) {
    const wanted = messages.map(({ label }) => label);
    const homes = [...groupByQueue(after)].filter(([name]) => name === queue || (isCatalogHit && /^recov/.test(name)));
    const found = homes.map(([, own]) => own.map(({ label }) => label).filter((label) => wanted.includes(label)));
    expect(
      found.map((own) => own.join()),
      `${queue} after ${JSON.stringify(hits)}`,
    ).toContain(wanted.join());
  }
}

const groupByQueue = (stored) =>
  new Map([...new Set(stored.map(({ queue }) => queue))].map((name) => [name, stored.filter((m) => m.queue === name)]));

test('whatever is damaged, a loss is reported, and repair keeps every message of an untouched batch', {
  timeout: 600_000,
}, async () => {
  const disk = forgiving(localDisk);
  for (const { end, wanted } of await fc.sample(cases, { seed: SEED, numRuns: Number(process.env.RUNS ?? 60) })) {
    const { dataDir, stored } = sample(end);
    const hits = strike(dataDir, stored, wanted, end === 'killed');
    const isReported = new FolderSurvey(disk, dataDir).damage.length > 0;
    await repairFolder(disk, dataDir, MIB, () => {});
    const after = storedIn(dataDir);
    expectKept(stored, after, hits);
    const names = (messages: Stored[]) => messages.map(({ queue, label }) => `${queue} ${label}`).sort();
    if (!isReported && !hits.some((hit) => hit.looksTorn)) {
      expect(names(after), JSON.stringify(hits)).toEqual(names(stored));
    }
    rmSync(dataDir, { recursive: true });
  }
});

test.for(await fc.sample(cases, { seed: SEED + 1, numRuns: 4 }))(
  'a broker neither delivers nor skips what is damaged, and has the rest after a repair (%#)',
  async ({ end, wanted }) => {
    const { dataDir, stored } = sample(end);
    const hits = strike(dataDir, stored, wanted, end === 'killed');
    const queues = [...groupByQueue(stored).keys()];
    const checked = await check(dataDir);
    const mayLookTorn = hits.some((hit) => hit.looksTorn);

    const broker = await serve({ dataDir }).catch((error) => {
      expect(error.message).toMatch(new RegExp(`exited with 1 [^]*\\nerror: ${dataDir}`));
      expect(checked.code, checked.output).toBe(1);
    });
    for (const queue of broker && !mayLookTorn ? queues : []) {
      const expected = labelsIn(stored, queue);
      const inbox = await collect(await openChannel(broker), queue, { noAck: false }).catch(() => undefined);
      await expect.poll(() => !inbox || inbox.isCancelled || inbox.messages.length >= expected.length).toBe(true);
      const received = inbox?.messages.map(({ content }) => labelOf(content)) ?? [];
      if (queue !== 'ranked') expect(received).toEqual(expected.slice(0, received.length));
      if (received.length === expected.length) continue;
      expect([checked.code, (await health(dataDir)).code]).toEqual([1, 1]);
    }
    await broker?.stop();

    const repaired = await repair(dataDir);
    expect(repaired.code, repaired.output).toBe(0);
    expect((await check(dataDir)).code).toBe(0);
    const after = storedIn(dataDir);
    if (!(broker && mayLookTorn)) expectKept(stored, after, hits);
    const restarted = await serve({ dataDir });
    for (const queue of groupByQueue(after).keys()) {
      expect((await takeLabels(restarted, queue)).sort()).toEqual(labelsIn(after, queue).sort());
    }
  },
);
