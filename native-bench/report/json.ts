import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, platform, totalmem } from 'node:os';
import { version } from '../../src/config/version.ts';
import { messageOf, UsageError } from '../errors.ts';
import { parseWorkload } from '../workload.ts';
import { isOurs, LEVERET, type Row } from './summary.ts';

export interface Results {
  readonly version: string;
  readonly date: string;
  readonly machine: { cpu?: string; cores: number; memoryBytes: number; platform: string; node: string };
  readonly rows: Row[];
}

export function newResults(): Results {
  const machine = {
    cpu: cpus()[0]?.model,
    cores: availableParallelism(),
    memoryBytes: totalmem(),
    platform: platform(),
    node: process.version,
  };
  return { version, date: new Date().toISOString(), machine, rows: [] };
}

export function writeResults(file: string, results: Results): void {
  try {
    writeFileSync(file, `${JSON.stringify(results, null, 2)}\n`);
  } catch (error) {
    throw new UsageError(`--json: ${messageOf(error)}`);
  }
}

export const comparesWorkers = ({ brokers }: Row): boolean =>
  brokers.some(({ broker }) => isOurs(broker) && broker !== LEVERET);

/** A later row replaces an earlier one whole, since a ratio means something only within one run. */
export function readResults(files: string[]): Results {
  const all = files.map(readOne);
  const kindOf = ({ machine }: Results): string => `${machine.cores} ${machine.cpu} ${machine.node}`;
  const stranger = all.findIndex((results) => kindOf(results) !== kindOf(all[0]));
  if (stranger >= 0)
    throw new UsageError(`--from: ${files[stranger]} is from another machine or Node than ${files[0]}`);
  const keyOf = (row: Row): string => `${row.name} ${row.scale?.factor} ${comparesWorkers(row)}`;
  const rows = new Map(all.flatMap((results) => results.rows).map((row) => [keyOf(row), row]));
  return { ...all[0], rows: [...rows.values()] };
}

function readOne(file: string): Results {
  try {
    const results: Results = JSON.parse(readFileSync(file, 'utf8'));
    if (!results.machine || !results.rows) throw new Error('it was not written by --json');
    const rows = results.rows.map((row) => {
      const { name, ...fields } = row.workload;
      return { ...row, workload: parseWorkload(name, fields) };
    });
    return { ...results, rows };
  } catch (error) {
    throw new UsageError(`--from: ${file}: ${messageOf(error)}`);
  }
}
