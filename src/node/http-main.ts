/** The entry point of the HTTP thread. It loads little more than its listeners, so that the broker starts no later. */
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { LOG_LEVELS } from '../config/settings.ts';
import { Listeners } from '../http/server/listeners.ts';
import type { MainCalls } from '../http/services.ts';
import type { Log } from '../transport/context.ts';
import type { HttpApi, HttpSetup } from './http-wiring.ts';
import { Rpc } from './rpc.ts';

const setup: HttpSetup = workerData;
const { settings, closed } = setup;

const log: Log = (level, fields, message) => {
  if (LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(settings.logLevel)) main.tell('log', level, fields, message);
};

const listeners = new Listeners(settings, setup.tls, log);

const api: HttpApi = {
  async listen() {
    if (setup.socketPort === undefined) return listeners.listen();
    const { receiveHttpSockets } = await import('./door-http.ts');
    return listeners.listen(receiveHttpSockets(setup.socketPort, settings, log));
  },
  start(start) {
    listeners.serve(
      import('./http-services.ts').then(({ openSite }) => openSite(setup, start, { main, listeners, log })),
    );
  },
  reload({ changes, tls }) {
    Object.assign(settings, changes);
    if (tls !== undefined) listeners.setTls(tls);
  },
  drain: () => listeners.drain(),
  close() {
    listeners.close();
    Atomics.store(closed, 0, 1);
    Atomics.notify(closed, 0);
  },
};

// An uncaught error ends the thread, which must have no sockets by then.
process.on('exit', api.close);

const main: Rpc<MainCalls> = new Rpc(parentPort as MessagePort, api);
