import { CommanderError } from 'commander';
import { UsageError } from './errors.ts';
import { type Plan, parsePlan } from './options.ts';
import { startLeveret, startLinkedPair } from './own-leveret.ts';
import { writeJson } from './report/json.ts';
import { printLine } from './report/progress.ts';
import { LEVERET, LINKED, type Row } from './report/summary.ts';
import { formatReport } from './report/table.ts';
import { type Broker, runRounds } from './rounds.ts';
import type { Workload } from './workload.ts';

const EXIT_FAILED = 1;
const EXIT_USAGE = 2;
const EXIT_INTERRUPTED = 130;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** `argv` is what follows `leveret bench`. Gives the exit code. */
export async function runBench(argv: string[]): Promise<number> {
  const interruption = new AbortController();
  // Under npm one Ctrl-C arrives twice, so the handler stays on until the clean-up is over.
  const interrupt = (): void => interruption.abort(new Error('interrupted'));
  for (const name of STOP_SIGNALS) process.on(name, interrupt);
  try {
    const passed = await follow(parsePlan(argv), interruption.signal);
    return interruption.signal.aborted ? EXIT_INTERRUPTED : passed ? 0 : EXIT_FAILED;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_USAGE;
    if (!(error instanceof UsageError)) throw error;
    printLine(`error: ${error.message}`);
    return EXIT_USAGE;
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, interrupt);
  }
}

/** Gives whether every run passed its checks. */
async function follow(
  { workloads, schedule, brokers, serveFlags, jsonFile }: Plan,
  signal: AbortSignal,
): Promise<boolean> {
  const rows: Row[] = [];
  // Written first and after each workload, so that neither a bad path nor an interruption costs any results.
  const save = (): void => (jsonFile ? writeJson(jsonFile, schedule, rows) : undefined);
  save();

  const own = serveFlags && (await startLeveret(serveFlags, schedule.timeoutMs));
  const started = own?.endpoints.map((endpoint): Broker => ({ name: LEVERET, endpoint, temporary: true })) ?? [];
  const all = [...started, ...brokers];
  const badExits: (string | undefined)[] = [];
  const runLinked = async (workload: Workload): Promise<Row[]> => {
    const { endpoint, upstream, stop } = await startLinkedPair(serveFlags ?? [], schedule.timeoutMs);
    const pair: Broker = { name: LINKED, endpoint, upstream, temporary: true };
    return runRounds(workload, [...started, pair], schedule, signal).finally(async () => badExits.push(await stop()));
  };
  try {
    for (const workload of workloads) {
      if (signal.aborted) break;
      rows.push(...(await (workload.link ? runLinked(workload) : runRounds(workload, all, schedule, signal))));
      save();
    }
  } finally {
    badExits.push(await own?.stop());
  }

  const badExit = badExits.filter(Boolean).join('\n');
  if (badExit) printLine(badExit);
  if (rows.length > 0) console.log(`\n${formatReport(rows)}`);
  return !badExit && rows.every((row) => row.brokers.every(({ median }) => median));
}
