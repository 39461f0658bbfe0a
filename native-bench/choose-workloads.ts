import { readFileSync } from 'node:fs';
import { parse, TomlError } from 'smol-toml';
import { messageOf, UsageError } from './errors.ts';
import { STANDARD_WORKLOADS } from './standard-workloads.ts';
import { WIDE_WORKLOADS } from './wide-workloads.ts';
import type { Protocol } from './wire/endpoint.ts';
import { type Fields, parseWorkload, rowNames, type Workload } from './workload.ts';

export const SUITES = {
  standard: STANDARD_WORKLOADS,
  wide: WIDE_WORKLOADS,
  all: { ...STANDARD_WORKLOADS, ...WIDE_WORKLOADS },
};
export type Suite = keyof typeof SUITES;

/** A suite's workloads that no broker can run are left out, unless they were asked for, which is a mistake. */
export function chooseWorkloads(
  names: string[],
  suite: Suite | undefined,
  file: string | undefined,
  flags: Fields,
  spoken: readonly Protocol[],
  startsLeveret: boolean,
): Workload[] {
  const workloads = described(names, suite, file, flags);
  const askedFor = names.length > 0 || file || Object.keys(flags).length > 0;
  const stranded = workloads.find(({ protocol }) => !spoken.includes(protocol));
  if (stranded && askedFor) {
    throw new UsageError(`${stranded.name} needs a broker with a URL that starts with ${stranded.protocol}://`);
  }
  const linked = workloads.find(({ link }) => link);
  if (linked && askedFor && !startsLeveret) {
    throw new UsageError(`${linked.name} starts its own brokers: leave out --leveret and --no-leveret`);
  }
  return workloads.filter(({ protocol, link }) => spoken.includes(protocol) && (startsLeveret || !link));
}

/**
 * With no names, it gives all of the file, else the one workload that the flags describe, else the suite.
 * Flags that change a named workload also change its name, so that its figures cannot pass for the original's.
 */
function described(names: string[], suite: Suite | undefined, file: string | undefined, flags: Fields): Workload[] {
  const hasFlags = Object.keys(flags).length > 0;
  if (hasFlags && names.length === 0 && !file && !suite) return [parseWorkload('custom', flags)];

  const standard = Object.entries(SUITES.all).map(([name, fields]) => parseWorkload(name, fields));
  const inSuite = standard.filter(({ name }) => name in SUITES[suite ?? 'standard']);
  const own = file ? readWorkloadFile(file) : undefined;
  const known = [...(own ?? []), ...standard];
  const chosen = names.length > 0 ? [...new Set(names.map((name) => find(name, known)))] : (own ?? inSuite);
  if (!hasFlags) return chosen;
  return chosen.map(({ name, ...fields }) => parseWorkload(`custom-${name}`, { ...fields, ...flags }));
}

function find(name: string, known: Workload[]): Workload {
  const workload = known.find((each) => each.name === name || rowNames(each).includes(name));
  if (workload) return workload;
  throw new UsageError(`unknown workload ${name}: the names are ${known.flatMap(rowNames).join(', ')}`);
}

function readWorkloadFile(file: string): Workload[] {
  const tables = Object.entries(parseFile(file));
  if (tables.length === 0) throw new UsageError(`${file}: no workloads: start each with a [name] line`);
  return tables.map(([name, fields]) => {
    if (typeof fields !== 'object' || Array.isArray(fields) || fields instanceof Date) {
      throw new UsageError(`${file}: ${name} is not a workload: start each with a [name] line`);
    }
    if (Object.hasOwn(SUITES.all, name)) {
      throw new UsageError(`${file}: [${name}] is a standard workload: choose another name`);
    }
    return parseWorkload(name, fields as Fields, `${file}: [${name}]`);
  });
}

function parseFile(file: string): Fields {
  try {
    return parse(readFileSync(file, 'utf8'));
  } catch (error) {
    const place = error instanceof TomlError ? `${file}:${error.line}:${error.column}` : file;
    throw new UsageError(`${place}: ${messageOf(error).split('\n')[0]}`);
  }
}
