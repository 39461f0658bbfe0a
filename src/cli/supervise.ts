import type { Ports, Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import type { Logger } from '../node/logger.ts';

interface Supervised {
  readonly ports: Ports;
  readonly failed: Promise<Error>;
  stop(): Promise<void>;
}

/** Gives the exit code. A signal during start-up takes effect once the broker is up, so there is one way to stop. */
export async function supervise(
  starting: Promise<Supervised>,
  signalled: Promise<NodeJS.Signals>,
  { bind, workers, dataDir }: Settings,
  log: Logger,
): Promise<number> {
  try {
    const broker = await starting;
    log.info({ ...broker.ports, bind, workers, dataDir }, 'ready');
    const failure = broker.failed.then((error) => Promise.reject(error));
    const signal = await Promise.race([failure, signalled]);
    log.info({ signal }, 'stopping');
    await Promise.race([failure, broker.stop()]);
    log.info('stopped');
    return 0;
  } catch (error) {
    if (error instanceof StartupError) throw error;
    log.fatal({ err: error }, 'the broker failed');
    return 1;
  }
}
