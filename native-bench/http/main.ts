/** Measures the HTTP API with autocannon: Leveret on each of its two servers, and any peers that are named. */
import { randomUUID } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { chooseBackend, UWS } from '../../src/http/server/choose.ts';
import { startLeveret } from '../own-leveret.ts';
import { formatCores, formatCount, formatRatio } from '../report/numbers.ts';
import { type Measurement, measure } from './measure.ts';
import { request, type Target, WORKLOADS, type Workload } from './workloads.ts';

const START_TIMEOUT_MS = 30_000;
const WARM_UP_SECONDS = 1;
const MOST_CONNECTIONS = Math.max(...WORKLOADS.map(({ connections }) => connections));
/** For those that prepare a workload. One run's connections may also still be closing as the next begins. */
const SPARE_CONNECTIONS = 128;
const SERVERS = { uws: 'Leveret (uWebSockets.js)', node: 'Leveret (node:http)' } as const;

interface Options {
  readonly peer?: Target[];
  readonly server: (keyof typeof SERVERS)[];
  readonly workload: string[];
  readonly seconds: number;
  readonly rounds: number;
  readonly connections?: number;
}

function positive(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

function addPeer(text: string, peers: Target[] = []): Target[] {
  const [, name, url] = /^([^=]+)=(https?:.+)$/.exec(text) ?? [];
  if (!URL.canParse(url)) throw new InvalidArgumentError('It must be like lavinmq=http://guest:guest@127.0.0.1:15672.');
  return [...peers, { name, url: new URL(url) }];
}

const median = (runs: Measurement[]): Measurement =>
  runs.toSorted((a, b) => a.perSecond - b.perSecond)[runs.length >> 1];

/** The brokers take turns, so that a noisy moment does not fall on one alone. Gives each one's runs. */
async function run(workload: Workload, targets: Target[], { seconds, rounds }: Options): Promise<Measurement[][]> {
  const vhost = `bench-${randomUUID()}`;
  const runs = targets.map((): Measurement[] => []);
  try {
    for (const target of targets) {
      await request(target, 'PUT', `vhosts/${vhost}`, {});
      await request(target, 'PUT', `permissions/${vhost}/${target.url.username}`, {
        configure: '.*',
        write: '.*',
        read: '.*',
      });
      await workload.prepare(target, vhost);
      await measure(target, workload, vhost, WARM_UP_SECONDS);
    }
    for (let round = 0; round < rounds; round++)
      for (const [at, target] of targets.entries()) runs[at].push(await measure(target, workload, vhost, seconds));
    return runs;
  } finally {
    await Promise.allSettled(targets.map((target) => request(target, 'DELETE', `vhosts/${vhost}`)));
  }
}

function report(workload: Workload, targets: Target[], runs: Measurement[][], ownCount: number): void {
  const medians = runs.map(median);
  const fastestPeer = Math.max(...medians.slice(ownCount).map(({ perSecond }) => perSecond));
  const rows = medians.map(({ perSecond, perCpuSecond, p99Ms, answerBytes, generatorCores }, at) => {
    const rates = runs[at].map((one) => one.perSecond);
    const row = {
      'req/s': formatCount(perSecond),
      range: `${formatCount(Math.min(...rates))} to ${formatCount(Math.max(...rates))}`,
      'req/CPU-s': perCpuSecond === undefined ? '' : formatCount(perCpuSecond),
      'p99 ms': p99Ms,
      bytes: formatCount(answerBytes),
      'gen CPU': formatCores(generatorCores),
      ...(at < ownCount && fastestPeer > 0 && { 'x fastest peer': formatRatio(perSecond / fastestPeer) }),
    };
    return [targets[at].name, row];
  });
  console.log(`${workload.name}, ${workload.connections} connections`);
  console.table(Object.fromEntries(rows));
}

const names = WORKLOADS.map(({ name }) => name);
// Without uWebSockets.js a broker serves with node:http, whatever it was asked for.
const installed = chooseBackend('auto').name === UWS ? ['uws', 'node'] : ['node'];
const options = new Command('bench:http')
  .option('--peer <name=url>', "another broker's HTTP API, with an administrator's login; repeatable", addPeer)
  .addOption(new Option('--server <names...>', "Leveret's servers").choices(installed).default(installed))
  .addOption(new Option('--workload <names...>', 'what to measure').choices(names).default(names))
  .option('--seconds <n>', 'the length of one run', positive, 5)
  .option('--rounds <n>', 'runs for each broker, of which the median counts', positive, 3)
  .option('--connections <n>', "in place of each workload's own number", positive)
  .parse()
  .opts<Options>();

const stops: (() => Promise<string | undefined>)[] = [];
try {
  const own: Target[] = [];
  for (const server of options.server) {
    const { httpPort, stop } = await startLeveret([], START_TIMEOUT_MS, {
      LEVERET_HTTP_BACKEND: server,
      LEVERET_HTTP_MAX_CONNECTIONS: `${2 * (options.connections ?? MOST_CONNECTIONS) + SPARE_CONNECTIONS}`,
    });
    stops.push(stop);
    own.push({ name: SERVERS[server], url: new URL(`http://guest:guest@127.0.0.1:${httpPort}`) });
  }
  const targets = [...own, ...(options.peer ?? [])];
  for (const standard of WORKLOADS.filter(({ name }) => options.workload.includes(name))) {
    const workload = { ...standard, connections: options.connections ?? standard.connections };
    report(workload, targets, await run(workload, targets, options), own.length);
  }
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  process.exitCode = 1;
}
for (const badExit of await Promise.all(stops.map((stop) => stop()))) {
  if (badExit === undefined) continue;
  console.error(badExit);
  process.exitCode = 1;
}
