import { Authority } from '../catalog/authority.ts';
import { planReload, type ReloadPlan } from '../config/reload.ts';
import type { Ports, Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import { createMetricsServer } from '../http/metrics-server.ts';
import { Board } from '../pubsub/board.ts';
import { createMemoryGauge } from '../shared-memory/memory-gauge.ts';
import { localDisk } from '../storage/disk.ts';
import { createDiskSpace } from '../storage/disk-space.ts';
import { Acceptor, listen } from './acceptor.ts';
import { Admin } from './admin.ts';
import { makePartitionFolders, openDataFolder } from './data-folder.ts';
import { lockFolder } from './folder-lock.ts';
import type { Logger } from './logger.ts';
import { Monitor } from './monitor.ts';
import { Pool } from './pool.ts';
import { HandoffServer } from './socket-handoff.ts';
import { LISTENER_LABELS, type Listener, openDiskSpace, openMemoryMeter } from './wiring.ts';
import { Workers } from './workers.ts';

export interface Broker {
  readonly ports: Ports;
  /** Resolves with the cause if the broker can go on no longer. The process must then end. */
  readonly failed: Promise<Error>;
  /** Takes what can change while it runs. A StartupError means that nothing has changed. */
  reload(next: Settings): Promise<ReloadPlan>;
  /** Closes the clients, and resolves once everything is on disk. */
  stop(): Promise<void>;
}

/** What has been started so far, to be undone in reverse order. */
type Cleanups = (() => Promise<void> | void)[];

async function cleanUp(cleanups: Cleanups): Promise<void> {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

async function start(settings: Settings, log: Logger, cleanups: Cleanups): Promise<Broker> {
  const { dataDir } = settings;
  const lock = await lockFolder(dataDir);
  cleanups.push(() => lock.release());
  const loads = new Int32Array(new SharedArrayBuffer(settings.workers * Int32Array.BYTES_PER_ELEMENT));
  const acceptor = new Acceptor(loads, settings.maxConnections);
  cleanups.push(() => acceptor.close());
  const open = async (listener: Listener, port: number | undefined) =>
    port === undefined ? undefined : acceptor.listen(listener, settings.bind, port, log);
  const amqpPort = await open('amqp', settings.amqpPort);
  const redisPort = await open('redis', settings.redisPort);
  const handoff = await HandoffServer.open(settings.workers);
  cleanups.push(() => handoff.close());
  const pool = new Pool(Math.ceil(settings.workers / 2));
  cleanups.push(() => pool.close());

  const diskSpace = createDiskSpace();
  const memoryGauge = createMemoryGauge(settings.workers + 1);
  const space = openDiskSpace(diskSpace, settings);
  const monitor = new Monitor(openMemoryMeter(memoryGauge, settings.workers, settings), space, log);
  cleanups.push(() => monitor.stop());
  const board = Board.create(settings);
  const metrics = createMetricsServer(
    () => ({
      cutOffCount: board.get('cutOffCount'),
      connectionCount: acceptor.connectionCount,
      alarms: monitor.alarms,
    }),
    (error) => log.warn({ error: error.message }, 'could not answer a scrape'),
  );
  cleanups.push(() => metrics.close().closeAllConnections());
  const metricsPort = await listen(metrics, 'metrics', settings.bind, settings.metricsPort, log);
  const ports = { amqpPort, httpPort: settings.httpPort, metricsPort, redisPort };

  const { snapshot, tornTail } = await space.persist(() => openDataFolder(localDisk, dataDir));
  if (tornTail !== undefined) log.warn(tornTail, 'cut off a write that a crash left unfinished');
  const authority = new Authority(localDisk, space, dataDir, snapshot, settings.workers, (changes) =>
    workers.publish(changes),
  );
  const shared = {
    board: board.memory,
    partitionCount: authority.partitionCount,
    nextQueueId: snapshot.nextQueueId,
    handoffPath: handoff.path,
    loads,
    diskSpace,
    memoryGauge,
  };
  const workers: Workers = new Workers({ ...settings, ...ports }, shared, (worker) => ({
    edit: (edit) => authority.edit(edit, worker),
    async runJob(name, input) {
      const { result, damage } = await pool.run(name, input);
      if (damage !== undefined) monitor.damaged(damage, undefined);
      return result;
    },
    damaged: (what, queue) => monitor.damaged(what, queue),
    log: (level, fields, message) => log[level](fields, message),
  }));
  cleanups.push(() => workers.terminate());
  await space.persist(() => makePartitionFolders(localDisk, dataDir, authority.partitionCount));
  await authority.open();
  await workers.all('open');
  await handoff.connected();
  await workers.all('start');
  acceptor.start((worker, socket, listener) => handoff.send(worker, socket, LISTENER_LABELS[listener]));
  const admin = new Admin(dataDir, workers, authority, monitor, log);
  lock.onCall = (caller) => void admin.serve(caller);

  async function reload(next: Settings): Promise<ReloadPlan> {
    const plan = planReload(settings, next);
    const { changes } = plan;
    Object.assign(settings, changes);
    log.level = settings.logLevel;
    await workers.all('reload', { changes });
    return plan;
  }

  async function stop(): Promise<void> {
    lock.onCall = undefined;
    admin.close();
    acceptor.close();
    await workers.all('quiesce');
    await workers.all('disconnect');
    await workers.all('close');
    await authority.close();
    await cleanUp(cleanups);
  }
  return {
    ports,
    failed: workers.failed,
    reload,
    stop: () => Promise.race([stop(), monitor.stuck()]),
  };
}

/** Throws a StartupError for what the operator can mend. */
export async function startBroker(settings: Settings, log: Logger): Promise<Broker> {
  const cleanups: Cleanups = [];
  try {
    return await start(settings, log, cleanups);
  } catch (error) {
    await cleanUp(cleanups);
    // The class does not survive the trip from a worker, but the name does.
    if ((error as Error).name !== 'DamageError') throw error;
    throw new StartupError(`${(error as Error).message}: run leveret store check, then leveret store repair`);
  }
}
