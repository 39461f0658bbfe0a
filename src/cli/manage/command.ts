/** The frame of every command that calls the HTTP API. */
import { type Command, Option } from 'commander';
import type { Api } from '../../client/api.ts';
import { printable } from '../../config/printable.ts';
import { EXIT, exitCodeOf } from './exit.ts';
import { addLoginOptions, type LoginOptions, logIn } from './login.ts';
import { print, type Report, warn } from './output.ts';

export interface Call<Options> {
  readonly api: Api;
  /** The positional arguments, with any list of them flattened. */
  readonly args: string[];
  readonly options: Options;
  /** The vhost to act in. */
  readonly vhost: string;
  /** The vhost to list, or undefined for all. */
  readonly scope: string | undefined;
}

export interface Spec<Options> {
  readonly usage: string;
  readonly summary: string;
  readonly details?: string;
  /** Each without the leading `leveret`. */
  readonly examples?: string[];
  /** Gives the command a `--vhost`, and says what its absence means. */
  readonly vhost?: 'one' | 'all';
  readonly options?: Option[];
  readonly run: (call: Call<Options>) => Promise<Report>;
}

export function option<T>(flags: string, description: string, parse?: (text: string, previous: T) => T): Option {
  const made = new Option(flags, description);
  return parse ? made.argParser(parse) : made;
}

export const exitOnMisuse = (command: Command): Command =>
  command.exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT.usage));

export function group(program: Command, name: string, summary: string): Command {
  // A misspelt command would otherwise pass for an argument of the default one.
  return exitOnMisuse(program.command(name).description(summary)).hook('preSubcommand', (parent, chosen) => {
    const [word] = parent.args;
    if (word === undefined || word === 'help' || word.startsWith('-') || word === chosen.name()) return;
    const names = parent.commands.map((command) => command.name());
    parent.error(`error: unknown command '${printable(word)}': ${name} has ${names.join(', ')}`);
  });
}

export function examplesHelp(examples: string[]): string {
  return ['\nExamples:', ...examples.map((line) => `  ${line.includes('leveret ') ? line : `leveret ${line}`}`)].join(
    '\n',
  );
}

/** A group's `list` or `status` also runs when the group is named alone. */
export function define<Options = object>(parent: Command, spec: Spec<Options>): void {
  const isDefault = parent.parent !== null && /^(list|status)\b/.test(spec.usage);
  const command = exitOnMisuse(parent.command(spec.usage, { isDefault }).summary(spec.summary));
  command.description([spec.summary, spec.details].filter(Boolean).join('\n\n'));
  for (const each of spec.options ?? []) command.addOption(each);
  if (spec.vhost) {
    const absent = spec.vhost === 'one' ? 'by default /' : 'by default all';
    command.addOption(new Option('-p, --vhost <name>', `the vhost, ${absent}`).env('LEVERET_VHOST'));
  }
  addLoginOptions(command.option('--json', 'print JSON'));
  if (spec.examples) command.addHelpText('after', examplesHelp(spec.examples));

  command.action(() => {
    const options = command.opts() as Options & LoginOptions & { vhost?: string; json?: boolean };
    const scope = options.vhost || undefined;
    return conclude(options.json, async () =>
      spec.run({ api: await logIn(options), args: command.args, options, vhost: scope ?? '/', scope }),
    );
  });
}

export async function conclude(asJson: boolean | undefined, work: () => Promise<Report>): Promise<void> {
  // `leveret queues | head` is no failure.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  try {
    const report = await work();
    print(report, asJson === true);
    process.exitCode = report.exitCode;
  } catch (error) {
    process.exitCode = exitCodeOf(error);
    if (process.exitCode === undefined) throw error;
    warn(`error: ${(error as Error).message}`);
  }
}
