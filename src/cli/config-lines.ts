import { printable } from '../config/printable.ts';

export interface Explained {
  readonly key: string;
  readonly value: unknown;
  readonly source: string;
}

/** A longer assignment does not push the comments of the others out. */
const MAX_ALIGNED_WIDTH = 48;

/** Prints `key = value  # source`, with the comments in a column. */
export function printExplained(rows: readonly Explained[]): void {
  const assignments = rows.map(({ key, value }) => `${key} = ${JSON.stringify(value)}`);
  const width = Math.max(0, ...assignments.map((text) => text.length).filter((length) => length <= MAX_ALIGNED_WIDTH));
  rows.forEach(({ source }, row) => {
    console.log(printable(`${assignments[row].padEnd(width)}  # ${source}`));
  });
}
