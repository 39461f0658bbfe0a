import type { Command } from 'commander';

/** A command that finds its data folder as `serve` does. */
export function folderCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option('--config <file>', 'TOML settings file')
    .option('--data-dir <folder>', 'where queues and messages are kept (default: ./data)');
}
