import { Authority } from '../catalog/authority.ts';
import { type Change, SYSTEM_VHOST } from '../catalog/definitions.ts';
import { isNetworked, type Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import { Board } from '../pubsub/board.ts';
import { localDisk } from '../storage/disk.ts';
import { readTlsFiles } from '../transport/tls-files.ts';
import { Acceptor } from './acceptor.ts';
import { Admin } from './admin.ts';
import { Broker } from './broker.ts';
import { Cleanups } from './cleanups.ts';
import { makePartitionFolders, openDataFolder } from './data-folder.ts';
import { lockFolder } from './folder-lock.ts';
import { HttpThread } from './http-thread.ts';
import type { Logger } from './logger.ts';
import { Monitor } from './monitor.ts';
import { Services } from './services.ts';
import { HandoffServer } from './socket-handoff.ts';
import { createSharedMemory, openDiskSpace, openMemoryMeter } from './wiring.ts';
import { Workers } from './workers.ts';

async function start(settings: Settings, log: Logger, cleanups: Cleanups): Promise<Broker> {
  const { dataDir } = settings;
  const tls = readTlsFiles(settings);
  const lock = cleanups.add(await lockFolder(dataDir), (it) => it.release());
  const shared = createSharedMemory(settings);
  const acceptor = cleanups.add(new Acceptor(shared.loads, settings), (it) => it.close());
  const clientPorts = await acceptor.open(log);
  const handoff = cleanups.add(await HandoffServer.open(settings.workers), (it) => it.close());
  const space = openDiskSpace(shared.diskSpace, settings);
  const memory = openMemoryMeter(shared.memoryGauge, settings.workers, settings);
  const monitor = cleanups.add(new Monitor(memory, space, log), (it) => it.stop());
  const board = new Board(shared.board);
  const http: HttpThread = new HttpThread(settings, tls, {
    edit: (edit) => services.apiFor(0).edit(edit),
    verify: (attempt) => services.doorkeeper.verify(attempt),
    hashPassword: (text, algorithm) => services.doorkeeper.hash(text, algorithm),
    problems: () => monitor.problems,
    log: (level, fields, message) => log[level](fields, message),
  });
  cleanups.add(http, (it) => it.terminate());

  const { snapshot, tornTail } = await space.persist(() => openDataFolder(localDisk, dataDir));
  if (tornTail !== undefined) log.warn(tornTail, 'cut off a write that a crash left unfinished');
  const publish = (changes: Change[]): void => workers.publish(changes);
  const network = isNetworked(settings) ? settings : undefined;
  const authority = new Authority(localDisk, space, dataDir, snapshot, settings.workers, publish, settings, network);
  if (network === undefined && authority.catalog.vhost(SYSTEM_VHOST).queues.size > 0) {
    log.warn('this broker has been in a network: any messages for other brokers wait until [network] is set again');
  }
  const setup = {
    ...shared,
    settings: { ...settings, ...clientPorts },
    tls,
    partitionCount: authority.partitionCount,
    nextQueueId: snapshot.nextQueueId,
    handoffPath: handoff.path,
  };
  const services = cleanups.add(new Services(settings, authority, monitor, log), (it) => it.close());
  const workers: Workers = new Workers(setup, http, (worker) => services.apiFor(worker));
  cleanups.add(workers, (it) => it.terminate());
  const httpPorts = await http.ports(log);
  await space.persist(() => makePartitionFolders(localDisk, dataDir, authority.partitionCount));
  await authority.open();
  const networkPort = (await workers.all('open')).at(-1);
  const ports = { ...clientPorts, ...httpPorts, networkPort };
  // The queues for other brokers are declared once every partition has its files.
  await authority.edit({ kind: 'advertise', put: [], drop: [] });
  await handoff.connected();
  await workers.all('start');
  await services.loadDefinitions();
  await http.start({ ...shared, ports, feed: workers.feed.memory });
  acceptor.start((worker, socket, label) => handoff.send(worker, socket, label));
  const admin = new Admin(dataDir, workers, authority, monitor, log);
  return new Broker(ports, {
    settings,
    log,
    lock,
    admin,
    acceptor,
    http,
    workers,
    authority,
    monitor,
    board,
    cleanups,
  });
}

/** Throws a StartupError for what the operator can mend. */
export async function startBroker(settings: Settings, log: Logger): Promise<Broker> {
  const cleanups = new Cleanups();
  try {
    return await start(settings, log, cleanups);
  } catch (error) {
    await cleanups.run();
    // The class does not survive the trip from a worker, but the name does.
    const { name, message } = error as Error;
    if (name === 'StartupError') throw new StartupError(message);
    if (name !== 'DamageError') throw error;
    throw new StartupError(`${message}: run leveret store check, then leveret store repair`);
  }
}
