import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UsageError } from '../errors.ts';
import { chartsOf } from './charts.ts';
import type { Results } from './json.ts';
import { markdownOf } from './markdown.ts';

const MARKED = /(<!-- bench:(\w+) -->).*?(<!-- \/bench -->)/gs;

function withFiles<T>(flag: string, job: () => T): T {
  try {
    return job();
  } catch (error) {
    throw error instanceof Error && 'syscall' in error ? new UsageError(`${flag}: ${messageOf(error)}`) : error;
  }
}

/** Writes the charts, and with `ownPage` a page that holds them and the tables. Gives the files' paths. */
export function writeReport(folder: string, results: Results, ownPage: boolean): string[] {
  const files = chartsOf(results);
  if (ownPage) {
    const image = (name: string): string[] => (files.has(`${name}.svg`) ? [`![${name}](${name}.svg)`] : []);
    const parts = [...markdownOf(results)].flatMap(([name, text]) =>
      name === 'machine' ? [text, ...image('headline')] : [`## ${name}`, ...image(name), text],
    );
    files.set('report.md', `# Benchmark report\n\n${parts.join('\n\n')}\n`);
  }
  return withFiles('--report', () => {
    mkdirSync(folder, { recursive: true });
    for (const [name, contents] of files) writeFileSync(join(folder, name), contents);
    return [...files.keys()].map((name) => join(folder, name));
  });
}

/** Rewrites what stands between `<!-- bench:NAME -->` and `<!-- /bench -->`, for each section that has results. */
export function updatePage(file: string, results: Results): void {
  const page = withFiles('--page', () => readFileSync(file, 'utf8'));
  if (!page.match(MARKED)) throw new UsageError(`--page: ${file} has no <!-- bench:NAME --> … <!-- /bench --> to fill`);
  if (results.rows.length === 0) return;
  const texts = markdownOf(results);
  const fill = (old: string, start: string, name: string, end: string): string =>
    texts.has(name) ? `${start}\n\n${texts.get(name)}\n\n${end}` : old;
  withFiles('--page', () => writeFileSync(file, page.replace(MARKED, fill)));
}
