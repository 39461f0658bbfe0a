import { loadSettings, type Sources } from '../config/load.ts';
import { isClustered } from '../config/settings.ts';
import { reloadOnHangUp } from '../node/hang-up.ts';
import { createLogger } from '../node/logger.ts';
import { startBroker } from '../node/start.ts';
import { supervise } from './supervise.ts';

export type ServeOptions = Sources['flags'] & { config?: string; definitions?: string };

/** Runs the broker until a signal or a failure, and gives the exit code. */
export function serve(
  { config, definitions, ...flags }: ServeOptions,
  signalled: Promise<NodeJS.Signals>,
): Promise<number> {
  if (definitions !== undefined) flags.definitionsFile = definitions;
  const sources = { file: config, env: process.env, flags };
  const { settings, warnings } = loadSettings(sources);
  const log = createLogger(settings.logLevel);
  for (const warning of warnings) log.warn(warning);
  const starting = isClustered(settings)
    ? import('../node/cluster-node.ts').then(({ startClusterNode }) => startClusterNode(settings, log))
    : startBroker(settings, log);
  reloadOnHangUp(starting, sources, signalled, log);
  return supervise(starting, signalled, settings, log);
}
