import type { Command } from 'commander';
import { addConfigCommands } from './config.ts';
import { addHealthCommand } from './health.ts';
import { addBindingCommands } from './manage/bindings.ts';
import { addClusterCommands } from './manage/cluster.ts';
import { examplesHelp, exitOnMisuse } from './manage/command.ts';
import { addConnectionCommands } from './manage/connections.ts';
import { addDefinitionCommands } from './manage/definitions.ts';
import { addExchangeCommands } from './manage/exchanges.ts';
import { EXIT_HELP } from './manage/exit.ts';
import { addMessageCommands } from './manage/messages.ts';
import { addNetworkCommands } from './manage/network.ts';
import { addPermissionCommands } from './manage/permissions.ts';
import { addPolicyCommands } from './manage/policies.ts';
import { addQueueCommands } from './manage/queues.ts';
import { addStatusCommand } from './manage/status.ts';
import { addUserCommands } from './manage/users.ts';
import { addVhostCommands } from './manage/vhosts.ts';
import { addStoreCommands } from './store-commands.ts';

const EXAMPLES = [
  'serve',
  'queues --sort ready --limit 10',
  'publish orders \'{"id": 1}\'',
  'status --url https://mq.example.com:15672 --user ada',
  'users add --help',
];

const SECTIONS = {
  'Run a broker:': [addHealthCommand, addConfigCommands, addStoreCommands, addBenchCommand],
  'Look at and change a running broker:': [
    addStatusCommand,
    addQueueCommands,
    addExchangeCommands,
    addBindingCommands,
    addConnectionCommands,
    addPolicyCommands,
    addDefinitionCommands,
    addNetworkCommands,
    addClusterCommands,
  ],
  'Messages:': [addMessageCommands],
  'Access:': [addVhostCommands, addUserCommands, addPermissionCommands],
};

/** Every command but `serve`. */
export function addCommands(program: Command): void {
  exitOnMisuse(program).helpCommand(true);
  for (const [heading, adders] of Object.entries(SECTIONS)) {
    for (const add of adders) add(program.commandsGroup(heading));
  }
  program.addHelpText('after', `${examplesHelp(EXAMPLES)}\n\n${EXIT_HELP}`);
}

function addBenchCommand(program: Command): void {
  program
    .command('bench')
    .description('measure a broker (see leveret bench --help)')
    .helpOption(false)
    .allowUnknownOption()
    .allowExcessArguments()
    .action(async () => {
      const { runBench } = await import('../../native-bench/main.ts');
      process.exitCode = await runBench(process.argv.slice(process.argv.indexOf('bench', 2) + 1));
    });
}
