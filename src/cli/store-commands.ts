import type { Command } from 'commander';
import { printable } from '../config/printable.ts';
import { StartupError } from '../config/startup-error.ts';
import type { FolderOptions } from './folder-command.ts';
import { folderCommand } from './folder-option.ts';

/** How a store command exits if it could not do its job. 1 means that it found damage. */
const NOT_DONE = 2;

export function addStoreCommands(program: Command): void {
  const store = program
    .command('store')
    .description('check, repair or back up a data folder')
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : NOT_DONE));

  /** The system's errors, such as a full disk, are the operator's to mend, and need no stack. */
  async function runStoreCommand(run: (commands: typeof import('./store/index.ts')) => Promise<number>): Promise<void> {
    try {
      process.exitCode = await run(await import('./store/index.ts'));
    } catch (error) {
      const { message, stack, syscall } = error as NodeJS.ErrnoException;
      store.error(`error: ${error instanceof StartupError || syscall !== undefined ? printable(message) : stack}`);
    }
  }

  folderCommand(store, 'check', "verify a stopped broker's data, and change nothing")
    .addHelpText('after', '\nExit code: 0 if the data is sound, 1 if it is damaged, 2 if it could not be checked.')
    .action((options: FolderOptions) => runStoreCommand(({ check }) => check(options)));

  folderCommand(store, 'repair', "save what can be saved of a stopped broker's data, and keep the damaged files")
    .addHelpText('after', '\nExit code: 0 if the data is sound afterwards, 2 if not. It is safe to run it again.')
    .action((options: FolderOptions) => runStoreCommand(({ repair }) => repair(options)));

  folderCommand(store, 'backup <dest>', "copy a running or stopped broker's data to a new or empty folder")
    .addHelpText('after', '\nExit code: 0 if the backup is whole, 2 if not.')
    .action((dest: string, options: FolderOptions) => runStoreCommand(({ backup }) => backup(dest, options)));

  folderCommand(store, 'reset-admin', 'make auth.default_user an administrator of a stopped broker')
    .addHelpText('after', '\nIts password becomes auth.default_password. This is the way back in after a lock-out.')
    .action((options: FolderOptions) => runStoreCommand(({ resetAdmin }) => resetAdmin(options)));
}
