import { CommanderError } from 'commander';
import { UsageError } from './errors.ts';
import { measure } from './measure.ts';
import { type Plan, parsePlan } from './options.ts';
import { newResults, readResults, writeResults } from './report/json.ts';
import { markdownOf } from './report/markdown.ts';
import { printLine } from './report/progress.ts';
import { updatePage, writeReport } from './report/publish.ts';
import type { Row } from './report/summary.ts';
import { formatReport } from './report/table.ts';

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
async function follow(plan: Plan, signal: AbortSignal): Promise<boolean> {
  const { savedFiles, jsonFile, reportFolder, page } = plan;
  const results = savedFiles ? readResults(savedFiles) : newResults();
  // Written first and after each workload, so that neither a bad path nor an interruption costs any results.
  const save = (rows: Row[]): void => {
    results.rows.push(...rows);
    if (jsonFile) writeResults(jsonFile, results);
  };
  save([]);
  if (reportFolder) writeReport(reportFolder, newResults(), false);
  if (page) updatePage(page, newResults());
  const badExits = savedFiles ? [] : await measure(plan, save, signal);

  const { rows } = results;
  for (const badExit of badExits) printLine(badExit);
  if (rows.length > 0) console.log(`\n${formatReport(rows)}`);
  for (const [name, text] of markdownOf(results)) if (name === 'scale' || name === 'workers') console.log(`\n${text}`);
  if (reportFolder) printLine(`wrote ${writeReport(reportFolder, results, !page).join(', ')}`);
  if (page) updatePage(page, results);
  return badExits.length === 0 && rows.every((row) => row.brokers.every(({ failure }) => failure === undefined));
}
