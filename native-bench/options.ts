import { Command, InvalidArgumentError, Option } from 'commander';
import { chooseWorkloads } from './choose-workloads.ts';
import { UsageError } from './errors.ts';
import { LEVERET } from './report/summary.ts';
import type { Broker, Schedule } from './rounds.ts';
import { STANDARD_WORKLOADS } from './standard-workloads.ts';
import { PROTOCOLS, parseEndpoint } from './wire/endpoint.ts';
import { FIELDS, type Workload } from './workload.ts';

export interface Plan {
  readonly workloads: Workload[];
  readonly schedule: Schedule;
  /** Those that are running already. */
  readonly brokers: Broker[];
  /** Flags for `leveret serve`, if a Leveret is to be started. */
  readonly serveFlags?: string[];
  readonly jsonFile?: string;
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
    .argument('[workloads...]', `any of ${Object.keys(STANDARD_WORKLOADS).join(', ')} (default: all)`)
    .option('--file <file>', 'TOML file of your own workloads')
    .option('--peer <name=url>', 'another broker, amqp:// or redis://; repeat for more', collect)
    .option('--leveret <url>', 'use a running Leveret instead of starting one; repeat for both protocols', collect)
    .option('--no-leveret', 'measure the peers only')
    .addOption(new Option('--workers <count>', 'passed to the Leveret that is started').conflicts('leveret'))
    .addOption(new Option('--config <file>', 'passed to the Leveret that is started').conflicts('leveret'))
    .option('--runs <count>', 'runs on each broker', between(1, 1000, true), 5)
    .option('--seconds <seconds>', 'time measured in each run', between(0.1, 3600), 4)
    .option('--warmup <seconds>', 'time before that', between(0, 60), 1)
    .option('--timeout <seconds>', 'silence after which a broker has stalled', between(0.1, 3600), 30)
    .option('--json <file>', 'also write the results, with every run, as JSON')
    .optionsGroup('Workload fields, for one of your own or to change those named:');
  for (const { option } of fieldOptions) command.addOption(option);
  command.exitOverride().parse(argv, { from: 'user' });

  const flags = command.opts<Flags>();
  const fields = fieldOptions
    .map(({ key, option }) => [key, flags[option.attributeName()]])
    .filter(([, value]) => value !== undefined);
  const serveFlags = (['workers', 'config'] as const).flatMap((name) =>
    flags[name] ? [`--${name}`, flags[name]] : [],
  );
  const brokers = runningBrokers(flags);
  const spoken = flags.leveret === undefined ? PROTOCOLS : brokers.map(({ endpoint }) => endpoint.protocol);
  return {
    workloads: chooseWorkloads(
      command.args,
      flags.file,
      Object.fromEntries(fields),
      spoken,
      flags.leveret === undefined,
    ),
    schedule: {
      runs: flags.runs,
      measureMs: flags.seconds * 1000,
      warmupMs: flags.warmup * 1000,
      timeoutMs: flags.timeout * 1000,
    },
    brokers,
    serveFlags: flags.leveret === undefined ? serveFlags : undefined,
    jsonFile: flags.json,
  };
}

function runningBrokers({ leveret, peer: peers = [] }: Flags): Broker[] {
  if (leveret === false && peers.length === 0) throw new UsageError('--no-leveret needs at least one --peer');
  const brokers: Broker[] = [];
  const add = (name: string, url: string, flag: string): void => {
    const endpoint = parseEndpoint(url, flag);
    if (brokers.some((broker) => broker.name === name && broker.endpoint.protocol === endpoint.protocol)) {
      throw new UsageError(`${flag}: the name ${name} is taken by another ${endpoint.protocol}:// URL`);
    }
    brokers.push({ name, endpoint });
  };
  for (const url of leveret || []) add(LEVERET, url, '--leveret');
  for (const peer of peers) {
    const [, name, url] = /^([\w.-]+)=(.*)$/.exec(peer) ?? [];
    if (!name) throw new UsageError('--peer: write a name and a URL, such as rabbitmq=amqp://127.0.0.1:5673');
    if (name === LEVERET) throw new UsageError(`--peer: the name ${name} is taken`);
    add(name, url, `--peer ${name}`);
  }
  return brokers;
}
