import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';

/** Of each file that start-up reads. */
export function checksumsIn(dataDir: string) {
  const names = readdirSync(dataDir, { recursive: true, encoding: 'utf8' });
  const stored = names.filter((name) =>
    /^(format|catalog|partition-\d+\/(checkpoint|[^/]+\.(segment|compacted)))$/.test(name),
  );
  return stored.sort().map((name) => `${name} ${crc32(readFileSync(join(dataDir, name)))}`);
}
