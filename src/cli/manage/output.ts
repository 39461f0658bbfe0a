/** All that these commands print goes through here, because names and bodies come from clients. */
import stringWidth from 'string-width';
import { printable } from '../../config/printable.ts';

/** A heading that starts with `>` marks a column of figures, which is set flush right. */
export type Columns<T> = Record<string, (row: T) => string | undefined>;

/** What a command found or did: as data for `--json`, and in words. */
export interface Report {
  /** Absent if the lines are JSON already. */
  readonly data?: unknown;
  readonly lines: () => string[];
  readonly exitCode?: number;
}

export const done = (line: string, data: object = {}): Report => ({ data: { ok: true, ...data }, lines: () => [line] });

export const listing = <T>(rows: T[], columns: Columns<T>): Report => ({
  data: rows,
  lines: () => table(rows, columns),
});

/** One long name must not push every other row off the screen. */
const WIDEST_COLUMN = 60;

export function table<T>(rows: T[], columns: Columns<T>): string[] {
  const headings = Object.keys(columns);
  const readers = Object.values(columns);
  const grid = [
    headings.map((heading) => heading.replace('>', '').toUpperCase()),
    ...rows.map((row) => readers.map((read) => read(row) || '-')),
  ];
  return align(
    grid,
    headings.map((heading) => heading.startsWith('>')),
  );
}

/** Labels and values, without the empty ones. */
export const facts = (values: Record<string, string | null | undefined>): string[] =>
  align(Object.entries(values).flatMap(([label, value]) => (value ? [[label, value]] : [])));

/** A titled part of a longer report, left out if it has no rows. */
export const section = <T>(title: string, rows: T[], columns: Columns<T>): string[] =>
  rows.length === 0 ? [] : ['', title, ...table(rows, columns).map((line) => `  ${line}`)];

function align(grid: string[][], isFlushRight: boolean[] = []): string[] {
  const cells = grid.map((row) => row.map(printable).map((text) => ({ text, width: stringWidth(text) })));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [at, { width }] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, Math.min(width, WIDEST_COLUMN));
  }
  return cells.map((row) =>
    row
      .map(({ text, width }, at) => {
        const padding = ' '.repeat(Math.max(0, widths[at] - width));
        if (isFlushRight[at]) return padding + text;
        return at === row.length - 1 ? text : text + padding;
      })
      .join('  '),
  );
}

/** In JSON, what `printable` rewrites can only be inside a string, where its escapes mean the same. */
export function print({ data, lines }: Report, asJson: boolean): void {
  const text = (asJson && data !== undefined ? JSON.stringify(data, undefined, 2).split('\n') : lines())
    .map(printable)
    .join('\n');
  if (text !== '') process.stdout.write(`${text}\n`);
}

export const warn = (line: string): void => console.error(printable(line));
