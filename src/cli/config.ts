import type { Command } from 'commander';

export interface ConfigOptions {
  readonly config?: string;
  readonly json?: boolean;
}

export function addConfigCommands(program: Command): void {
  const parent = program.command('config').description('check the settings, or see which apply to a queue');
  const command = (usage: string, description: string): Command =>
    parent
      .command(usage)
      .description(description)
      .option('--config <file>', 'TOML settings file')
      .option('--json', 'print JSON');

  command('check', 'read the settings and the files that they name, and start nothing')
    .addHelpText('after', '\nLEVERET_* variables count too. Exit code: 0 if the settings are sound, 1 if not.')
    .action(async (options: ConfigOptions) => {
      const { check } = await import('./config-check.ts');
      process.exitCode = await check(options);
    });

  command('explain <queue>', 'show the [[queue_settings]] of a queue name, and where each value comes from').action(
    async (queue: string, options: ConfigOptions) => {
      const { explain } = await import('./config-explain.ts');
      explain(queue, options);
    },
  );
}
