/** The process behind `startBroker`. It gets the options as its first message, and stops at the next or when its parent goes. */
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Choices } from '../config/choices.ts';
import { readConfigText } from '../config/file.ts';
import { type Field, keyOf } from '../config/keys.ts';
import { type Loaded, settle } from '../config/load.ts';
import { formatEndpoint, type Ports, type Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import type { BrokerAddresses, BrokerOptions } from '../index.ts';
import { createLogger } from './logger.ts';
import { startBroker } from './start.ts';

export type Report = { scratch: string } | { log: string } | { ready: BrokerAddresses } | { failure: string };

type Options = Omit<BrokerOptions, 'onLog'>;

const FIELDS: Record<Exclude<keyof Options, 'config'>, Field> = {
  port: 'amqpPort',
  httpPort: 'httpPort',
  metricsPort: 'metricsPort',
  redisPort: 'redisPort',
  websocketPort: 'websocketPort',
  dataDir: 'dataDir',
  workers: 'workers',
  definitions: 'definitionsFile',
};

const LOOPBACK_OF: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** Resolves once all reports so far have left, or cannot as the parent has gone. */
let reported: Promise<unknown> = Promise.resolve();

function report(message: Report): void {
  reported = new Promise((resolve) => process.send?.(message, resolve));
}

function load({ config = '', ...options }: Options, scratch: string): Loaded {
  if (typeof options.definitions === 'object') {
    const file = join(scratch, 'definitions.json');
    writeFileSync(file, JSON.stringify(options.definitions), { mode: 0o600 });
    options.definitions = file;
  }
  const choices = new Choices();
  Object.assign(choices.values, {
    amqpPort: 0,
    httpPort: 0,
    metricsPort: 0,
    workers: 1,
    dataDir: join(scratch, 'data'),
  });
  readConfigText(config, 'config', choices);
  for (const [name, value] of Object.entries(options)) {
    if (Object.hasOwn(FIELDS, name)) choices.choose(keyOf(FIELDS[name as keyof typeof FIELDS]), value, name);
    else
      choices.problems.push(`unknown option ${name}: the options are ${Object.keys(FIELDS).join(', ')}, config, onLog`);
  }
  if ((choices.values.amqpPort ?? choices.values.amqpTlsPort) === undefined) {
    choices.problems.push('an embedded broker needs amqp_port or amqp_tls_port');
  }
  if (choices.values.clusterName !== undefined)
    choices.problems.push('config: a node of a [cluster] cannot be embedded: run leveret serve');
  return settle(choices);
}

function addressesOf(settings: Settings, { amqpPort, ...ports }: Ports): BrokerAddresses {
  const host = LOOPBACK_OF[settings.bind] ?? settings.bind;
  const login = [settings.defaultUser, settings.defaultPassword].map(encodeURIComponent).join(':');
  const port = amqpPort ?? (ports.amqpTlsPort as number);
  return {
    ...ports,
    port,
    url: `${amqpPort === undefined ? 'amqps' : 'amqp'}://${login}@${formatEndpoint({ host, port })}`,
    httpUrl: `${settings.httpTls ? 'https' : 'http'}://${formatEndpoint({ host, port: ports.httpPort })}`,
    dataDir: settings.dataDir,
  };
}

async function run(options: Options): Promise<void> {
  const stopping = new Promise((resolve) => {
    process.on('message', resolve).on('disconnect', resolve).on('SIGTERM', resolve);
    if (!process.connected) resolve(undefined);
  });
  const scratch = mkdtempSync(join(tmpdir(), 'leveret-'));
  process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
  report({ scratch });
  const { settings, warnings } = load(options, scratch);
  const log = createLogger(settings.logLevel, { write: (line) => report({ log: line }) });
  for (const warning of warnings) log.warn(warning);
  const broker = await startBroker(settings, log);
  log.info({ ...broker.ports, dataDir: settings.dataDir }, 'ready');
  report({ ready: addressesOf(settings, broker.ports) });
  const failure = broker.failed.then((error) => Promise.reject(error));
  await Promise.race([failure, stopping.then(() => broker.stop())]);
}

try {
  await run((await once(process, 'message'))[0]);
} catch (error) {
  report({ failure: error instanceof StartupError ? error.message : `the broker failed: ${(error as Error).stack}` });
  process.exitCode = 1;
}
await reported;
process.exit();
