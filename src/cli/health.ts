import type { Command } from 'commander';
import { ApiError } from '../client/api.ts';
import type { FolderOptions } from './folder-command.ts';
import { folderCommand } from './folder-option.ts';
import { conclude, examplesHelp } from './manage/command.ts';
import { EXIT, Failure } from './manage/exit.ts';
import { addLoginOptions, type LoginOptions, logIn } from './manage/login.ts';

type HealthOptions = FolderOptions & LoginOptions & { json?: boolean };

const HELP = `
Without a URL it asks the broker that has the data folder, and needs no login.
Exit code: 0 if healthy, 1 if not or if it cannot tell, 2 for wrong usage.`;

async function httpProblems(options: LoginOptions): Promise<string[]> {
  try {
    await (await logIn(options)).get('healthchecks/node');
    return [];
  } catch (error) {
    if (error instanceof ApiError) return [error.message];
    throw error;
  }
}

async function problemsOf(command: Command): Promise<string[]> {
  const options = command.opts<HealthOptions>();
  const { url, config, dataDir } = options;
  const namesFolder = config !== undefined || dataDir !== undefined;
  if (namesFolder && command.getOptionValueSource('url') === 'cli') {
    throw new Failure(EXIT.usage, 'give either --url, or --data-dir and --config');
  }
  if (url && !namesFolder) return httpProblems(options);
  const { folderProblems } = await import('./folder-health.ts');
  return folderProblems({ config, ...(dataDir !== undefined && { dataDir }) });
}

export function addHealthCommand(program: Command): void {
  const command = folderCommand(program, 'health', 'exit with 0 if the broker is up and has no alarm');
  addLoginOptions(command.option('--json', 'print JSON'), 'instead of the data folder')
    .addHelpText('after', HELP)
    .addHelpText('after', examplesHelp(['health --data-dir /var/lib/leveret', 'health --url http://127.0.0.1:15672']))
    .action(({ json }: HealthOptions) =>
      conclude(json, async () => {
        const problems = await problemsOf(command);
        const healthy = problems.length === 0;
        return {
          data: { healthy, problems },
          lines: () => (healthy ? ['healthy'] : problems),
          exitCode: healthy ? 0 : 1,
        };
      }),
    );
}
