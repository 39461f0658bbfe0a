import { loadSettings, type Sources } from '../config/load.ts';
import { StartupError } from '../config/startup-error.ts';
import type { Broker } from './broker.ts';
import type { Logger } from './logger.ts';

type Reloadable = Pick<Broker, 'reload'>;

/** Reloads one at a time, and only between start-up and the signal to stop. */
export function reloadOnHangUp(
  starting: Promise<Reloadable>,
  sources: Sources,
  stopping: Promise<unknown>,
  log: Logger,
): void {
  let turn: Promise<Reloadable | undefined> = starting.catch(() => undefined);
  let isStopping = false;
  void stopping.then(() => {
    isStopping = true;
  });
  process.on('SIGHUP', () => {
    turn = turn.then(async (broker) => {
      if (broker !== undefined && !isStopping) await reload(broker, sources, log);
      return broker;
    });
  });
}

async function reload(broker: Reloadable, sources: Sources, log: Logger): Promise<void> {
  try {
    const { settings, warnings } = loadSettings(sources);
    const { changed, needRestart } = await broker.reload(settings);
    for (const warning of warnings) log.warn(warning);
    if (needRestart.length > 0) log.warn({ keys: needRestart }, 'these settings change only at a restart');
    log.info({ changed }, 'reloaded');
  } catch (error) {
    if (error instanceof StartupError)
      log.error({ problem: error.message }, 'could not reload, so nothing has changed');
    else log.error({ err: error }, 'a reload failed');
  }
}
