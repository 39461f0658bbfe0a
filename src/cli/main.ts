import { Command } from 'commander';
import { printable } from '../config/printable.ts';
import { StartupError } from '../config/startup-error.ts';
import { version } from '../config/version.ts';
import { folderCommand } from './folder-option.ts';
import type { ServeOptions } from './serve.ts';

const program = new Command('leveret')
  .description('An AMQP 0-9-1 broker built for fan-out')
  .version(version)
  .enablePositionalOptions();

folderCommand(program, 'serve', 'run the broker')
  .option('--amqp-port <port>', 'AMQP port, or 0 for a free one (default: 5672)')
  .option('--http-port <port>', 'dashboard and HTTP API port, or 0 for a free one (default: 15672)')
  .option('--metrics-port <port>', 'Prometheus metrics port, or 0 for a free one (default: 15692)')
  .option('--redis-port <port>', 'Redis Pub/Sub port, or 0 for a free one (default: off)')
  .option('--amqp-tls-port <port>', 'AMQP over TLS port, or 0 for a free one (default: off)')
  .option('--redis-tls-port <port>', 'Redis over TLS port, or 0 for a free one (default: off)')
  .option('--websocket-port <port>', 'AMQP over WebSocket port, or 0 for a free one (default: off)')
  .option('--workers <count>', 'worker threads, 1 to 64 (default: one per core, at most 8)')
  .option('--definitions <file>', 'definitions to load at start')
  .helpGroup('Run a broker:')
  .addHelpText('after', '\nFlags beat LEVERET_* variables, which beat the file. config/default.toml lists every key.')
  .action(async (options: ServeOptions) => {
    // Listening comes before the slow imports, so that a signal during start-up is a clean stop too.
    const signalled = nextStopSignal();
    const { serve } = await import('./serve.ts');
    process.exit(await serve(options, signalled));
  });

// A broker runs for months, and should carry none of the other commands' code.
if (process.argv[2] !== 'serve') (await import('./commands.ts')).addCommands(program);

/** The handlers stay on: under npm, one Ctrl-C arrives twice, and the second must not cut the shutdown short. */
function nextStopSignal(): Promise<NodeJS.Signals> {
  // A SIGHUP that comes before the settings are read has nothing to reload, and must not end the process.
  process.on('SIGHUP', () => {});
  return new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
}

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof StartupError)) throw error;
  console.error(`error: ${printable(error.message)}`);
  process.exit(1);
}
