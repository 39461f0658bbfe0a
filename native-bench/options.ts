import { Command, InvalidArgumentError, Option } from 'commander';
import { chooseWorkloads, SUITES, type Suite } from './choose-workloads.ts';
import { UsageError } from './errors.ts';
import { isOurs, LEVERET, withWorkers } from './report/summary.ts';
import type { Broker, Schedule } from './rounds.ts';
import { isSameWay, PROTOCOLS, parseEndpoint, schemeOf } from './wire/endpoint.ts';
import { FIELDS, scaled, type Workload } from './workload.ts';

export interface Plan {
  readonly workloads: Workload[];
  readonly schedule: Schedule;
  /** Those that are running already. */
  readonly brokers: Broker[];
  /** The flags for `leveret serve` of each Leveret that is to be started, by its name. */
  readonly serveFlags: Record<string, string[]>;
  /** Each workload is also run at this many times its size. */
  readonly scale?: number;
  readonly jsonFile?: string;
  /** Saved results, which take the place of a run. */
  readonly savedFiles?: string[];
  readonly reportFolder?: string;
  /** A Markdown file whose marked tables are rewritten. */
  readonly page?: string;
}

interface Flags extends Record<string, unknown> {
  file?: string;
  peer?: string[];
  leveret?: string[] | false;
  workers?: string;
  config?: string;
  runs: number;
  seconds: number;
  warmup: number;
  timeout: number;
  json?: string;
  suite?: Suite;
  skip?: string[];
  scale?: number;
  from?: string[];
  report?: string;
  page?: string;
}

function between(min: number, max: number, whole = false): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? Number.NaN : Number(text);
    if (value >= min && value <= max && (!whole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Use a ${whole ? 'whole ' : ''}number from ${min} to ${max}.`);
  };
}

const collect = (value: string, earlier: string[] | false = []): string[] => [...(earlier || []), value];

function fieldOption(key: keyof typeof FIELDS): Option {
  const value = FIELDS[key].parse(undefined);
  const flag = `--${key.replaceAll('_', '-')}`;
  const { description } = FIELDS[key];
  if (typeof value === 'boolean') return new Option(flag, description);
  return new Option(`${flag} <value>`, `${description} (default: ${value})`);
}

/** Throws a CommanderError once commander has printed help or a complaint, and a UsageError for the rest. */
export function parsePlan(argv: string[]): Plan {
  const fieldOptions = (Object.keys(FIELDS) as (keyof typeof FIELDS)[]).map((key) => ({
    key,
    option: fieldOption(key),
  }));
  const command = new Command('leveret bench')
    .description('Measure Leveret and other AMQP 0-9-1 or Redis Pub/Sub brokers in alternating runs')
    .argument('[workloads...]', `any of ${Object.keys(SUITES.all).join(', ')}`)
    .addOption(
      new Option('--suite <name>', 'the workloads to run if none is named (default: standard)').choices(
        Object.keys(SUITES),
      ),
    )
    .option('--skip <names>', 'leave these workloads out, such as tls,get', (text) => text.split(','))
    .option('--scale <factor>', 'also run each workload at this many times its size', between(2, 100, true))
    .option('--file <file>', 'TOML file of your own workloads')
    .option('--peer <name=url>', 'another broker, amqp[s]://, ws:// or redis[s]://; repeat for more', collect)
    .option('--leveret <url>', 'use a running Leveret instead of starting one; repeat for each of its URLs', collect)
    .option('--no-leveret', 'measure the peers only')
    .addOption(
      new Option('--workers <counts>', 'passed to the Leveret that is started; 1,2,4 compares three').conflicts(
        'leveret',
      ),
    )
    .addOption(new Option('--config <file>', 'passed to the Leveret that is started').conflicts('leveret'))
    .option('--runs <count>', 'runs on each broker', between(1, 1000, true), 5)
    .option('--seconds <seconds>', 'time measured in each run', between(0.1, 3600), 4)
    .option('--warmup <seconds>', 'time before that', between(0, 60), 1)
    .option('--timeout <seconds>', 'silence after which a broker has stalled', between(0.1, 3600), 30)
    .option('--json <file>', 'also write the results, with every run, as JSON')
    .addOption(
      new Option('--report [folder]', 'also write SVG charts and, without --page, the tables').preset('bench-report'),
    )
    .option('--page <file>', 'rewrite the marked tables of this Markdown file')
    .option('--from <files...>', 'run nothing, and merge these --json results; later rows replace earlier ones')
    .optionsGroup('Workload fields, for one of your own or to change those named:');
  for (const { option } of fieldOptions) command.addOption(option);
  command.exitOverride().parse(argv, { from: 'user' });

  const flags = command.opts<Flags>();
  const fields = fieldOptions
    .map(({ key, option }) => [key, flags[option.attributeName()]])
    .filter(([, value]) => value !== undefined);
  const brokers = runningBrokers(flags);
  const spoken = flags.leveret === undefined ? PROTOCOLS : brokers.map(({ endpoint }) => endpoint.protocol);
  const chosen = chooseWorkloads(
    command.args,
    flags.suite,
    flags.file,
    Object.fromEntries(fields),
    spoken,
    flags.leveret === undefined,
  );
  const stray = flags.skip?.find((skipped) => !chosen.some(({ name }) => name === skipped));
  if (stray !== undefined) throw new UsageError(`--skip: ${stray} is not among the workloads to run`);
  const workloads = chosen.filter(({ name }) => !flags.skip?.includes(name));
  // A size that is past a limit is refused before anything runs.
  for (const workload of workloads) scaled(workload, flags.scale ?? 1);
  return {
    workloads,
    schedule: {
      runs: flags.runs,
      measureMs: flags.seconds * 1000,
      warmupMs: flags.warmup * 1000,
      timeoutMs: flags.timeout * 1000,
    },
    brokers,
    serveFlags: flags.leveret === undefined ? serveFlagsOf(flags) : {},
    scale: flags.scale,
    jsonFile: flags.json,
    savedFiles: flags.from,
    reportFolder: flags.report,
    page: flags.page,
  };
}

function serveFlagsOf({ workers, config }: Flags): Plan['serveFlags'] {
  const common = config ? ['--config', config] : [];
  const counts = workers?.split(',');
  if (!counts) return { [LEVERET]: common };
  return Object.fromEntries(
    counts.map((count) => [counts.length > 1 ? withWorkers(count) : LEVERET, ['--workers', count, ...common]]),
  );
}

function runningBrokers({ leveret, peer: peers = [] }: Flags): Broker[] {
  if (leveret === false && peers.length === 0) throw new UsageError('--no-leveret needs at least one --peer');
  const brokers: Broker[] = [];
  const add = (name: string, url: string, flag: string): void => {
    const endpoint = parseEndpoint(url, flag);
    if (brokers.some((broker) => broker.name === name && isSameWay(broker.endpoint, endpoint))) {
      throw new UsageError(`${flag}: the name ${name} is taken by another ${schemeOf(endpoint)} URL`);
    }
    brokers.push({ name, endpoint });
  };
  for (const url of leveret || []) add(LEVERET, url, '--leveret');
  for (const peer of peers) {
    const [, name, url] = /^([\w.-]+)=(.*)$/.exec(peer) ?? [];
    if (!name) throw new UsageError('--peer: write a name and a URL, such as rabbitmq=amqp://127.0.0.1:5673');
    if (isOurs(name)) throw new UsageError(`--peer: the name ${name} is taken`);
    add(name, url, `--peer ${name}`);
  }
  return brokers;
}
