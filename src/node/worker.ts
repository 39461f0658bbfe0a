/** The entry point of a worker thread: it joins an engine to the real disk, clock and threads. */

import { setFlagsFromString } from 'node:v8';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { Logins } from '../auth/logins.ts';
import { Seats } from '../auth/seats.ts';
import { Catalog } from '../catalog/catalog.ts';
import { FeedReader } from '../catalog/feed.ts';
import { LOG_LEVELS } from '../config/settings.ts';
import { watchVitals } from '../insight/worker/vitals.ts';
import { Board } from '../pubsub/board.ts';
import { systemClock } from '../queue/clock.ts';
import { Arena } from '../shared-memory/arena.ts';
import { Counters } from '../shared-memory/counters.ts';
import { Doorbell } from '../shared-memory/doorbell.ts';
import { localDisk } from '../storage/disk.ts';
import type { JobRunner } from '../storage/jobs.ts';
import type { Log } from '../transport/context.ts';
import { Lobby } from '../transport/lobby.ts';
import { Engine } from './engine.ts';
import { serveHttpThread } from './http-calls.ts';
import { Rpc } from './rpc.ts';
import { receiveSockets } from './socket-handoff.ts';
import { type MainApi, openDiskSpace, openLinks, openMemoryMeter, type WorkerApi, type WorkerSetup } from './wiring.ts';

const MEASURE_MS = 250;

const setup: WorkerSetup = workerData;
const { index, settings, links, loads } = setup;
const arena = new Arena(setup.arena);
const catalog = new Catalog();
const feed = new FeedReader(setup.feed.memory, setup.feed.port, catalog);
const memory = openMemoryMeter(setup.memoryGauge, index, settings);
const counters = new Counters(setup.counters[index]);
const connectionClosed = (): void => void Atomics.sub(loads, index, 1);
const log: Log = (level, fields, message) => {
  if (LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(settings.logLevel)) main.tell('log', level, fields, message);
};
const runJob = ((name, input) => main.call('runJob', name, input)) as JobRunner;
const mirror = setup.mirror && (await import('./mirror-thread.ts')).openMirror(setup.mirror, settings.dataDir);

const engine: Engine = new Engine({
  index,
  settings,
  partitionCount: setup.partitionCount,
  nextQueueId: setup.nextQueueId,
  isInDoubt: setup.isInDoubt,
  mayServe: mirror?.mayServe,
  disk: mirror?.disk ?? localDisk,
  space: openDiskSpace(setup.diskSpace, settings),
  memory,
  board: new Board(setup.board),
  counters,
  logins: new Logins(catalog, settings, (attempt) => main.call('verify', attempt).finally(() => feed.catchUp())),
  seats: new Seats(setup.seats),
  clock: systemClock,
  arena,
  catalog,
  ...openLinks(links, index, arena),
  defer: setImmediate,
  catchUp: () => feed.catchUp(),
  edit: (edit) => main.call('edit', edit).finally(() => feed.catchUp()),
  runJob: mirror?.shipping(runJob) ?? runJob,
  damaged: (what, queue) => main.tell('damaged', what, queue),
  connectionCount: () => loads.reduce((sum, load) => sum + load),
  connectionClosed,
  log,
});
const lobby = new Lobby({ settings, clock: systemClock, log }, engine.front, connectionClosed);
lobby.useTls(setup.tls);

const api: WorkerApi = {
  async open() {
    await engine.open();
    receiveSockets(setup.socketPort, (open, label) => lobby.accept(open, label));
    return engine.network?.listen(setup.tls);
  },
  start() {
    // The message path is many small functions, and takes a quarter less time when V8 may inline more of them. Set
    // any earlier, the flags would cost each new thread its cached start-up code.
    setFlagsFromString('--max-inlined-bytecode-size=1000');
    setFlagsFromString('--max-inlined-bytecode-size-cumulative=3000');
    engine.start();
    serveHttpThread(setup.httpPort, engine);
    setInterval(() => memory.measure(), MEASURE_MS);
    const inRings = links.map((ends) => ends.inRing);
    setInterval(watchVitals(counters, engine.partitionsByNumber, inRings), MEASURE_MS);
    new Doorbell(links[index].doorbell).listen(engine.requestTurn);
  },
  reload({ changes, tls }) {
    Object.assign(settings, changes);
    lobby.useTls(tls);
    if ('queueSettings' in changes || 'networkLinks' in changes || settings.networkTls) engine.network?.reload(tls);
  },
  quiesce: () => engine.quiesce(),
  disconnect: () => engine.disconnect(),
  close: () => engine.close(),
  hold: () => engine.hold(),
  freeze: () => engine.freeze(),
  thaw: () => engine.thaw(),
  release: () => engine.release(),
};

const main: Rpc<MainApi> = new Rpc(parentPort as MessagePort, api);
