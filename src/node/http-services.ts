import { Logins } from '../auth/logins.ts';
import { Catalog } from '../catalog/catalog.ts';
import { FeedReader } from '../catalog/feed.ts';
import { Dispatcher } from '../http/agent/dispatcher.ts';
import { Callers } from '../http/callers.ts';
import type { Listeners } from '../http/server/listeners.ts';
import type { Line, MainCalls, WorkerCalls } from '../http/services.ts';
import { Site } from '../http/site.ts';
import { Insight } from '../insight/insight.ts';
import { Board } from '../pubsub/board.ts';
import { RESERVE_BYTES } from '../storage/disk-space.ts';
import { alarmsOf, type Log } from '../transport/context.ts';
import { expiryOf } from '../transport/tls-files.ts';
import type { HttpSetup, HttpStart } from './http-wiring.ts';
import { Rpc } from './rpc.ts';
import { openDiskSpace, openMemoryMeter } from './wiring.ts';

const MEASURE_MS = 500;

interface Parts {
  readonly main: Line<MainCalls>;
  readonly listeners: Listeners;
  readonly log: Log;
}

/** Joins the routes to the other threads and to what they share. */
export function openSite(setup: HttpSetup, start: HttpStart, { main, listeners, log }: Parts): Site {
  const { settings } = setup;
  const catalog = new Catalog(false);
  const feed = new FeedReader(start.feed, setup.feedPort, catalog);
  const catchUp = (): void => feed.catchUp();
  const workers = setup.workerPorts.map((port) => new Rpc<WorkerCalls>(port, {}));
  const memory = openMemoryMeter(start.memoryGauge, settings.workers + 1, settings);
  const space = openDiskSpace(start.diskSpace, settings);
  const insight = new Insight({ catalog, workers, counters: start.counters });
  insight.start(catchUp);
  setInterval(() => {
    catchUp();
    memory.measure();
  }, MEASURE_MS);
  const logins = new Logins(catalog, settings, (attempt) => main.call('verify', attempt).finally(catchUp));
  const basics = { settings, catalog, main, workers, catchUp };
  return new Site({
    ...basics,
    ports: start.ports,
    serverName: listeners.serverName,
    startedAtMs: Date.now(),
    insight,
    board: new Board(start.board),
    loads: start.loads,
    callers: new Callers(basics, logins),
    dispatcher: new Dispatcher(basics),
    log,
    edit: (edit) => main.call('edit', edit).finally(catchUp),
    alarms: () => alarmsOf(memory, space),
    diskFreeBytes: () => space.spareBytes + RESERVE_BYTES,
    certificateExpiry: () => listeners.tls && expiryOf(listeners.tls),
    networkStatus: () => workers[workers.length - 1].call('networkStatus'),
  });
}
