import { Authority } from '../catalog/authority.ts';
import { type Change, SYSTEM_VHOST } from '../catalog/definitions.ts';
import { isNetworked, type Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import { Board } from '../pubsub/board.ts';
import { type Disk, localDisk } from '../storage/disk.ts';
import type { DiskSpace } from '../storage/disk-space.ts';
import { readTlsFiles } from '../transport/tls-files.ts';
import { Acceptor } from './acceptor.ts';
import { Admin } from './admin.ts';
import { Broker } from './broker.ts';
import { Cleanups } from './cleanups.ts';
import { makePartitionFolders, openDataFolder } from './data-folder.ts';
import { lockFolder } from './folder-lock.ts';
import { HttpThread } from './http-thread.ts';
import type { Leading } from './leading.ts';
import type { Logger } from './logger.ts';
import { Monitor } from './monitor.ts';
import { revocable } from './revocable-disk.ts';
import { Services } from './services.ts';
import { Handoff } from './socket-handoff.ts';
import { createSharedMemory, openDiskSpace, openMemoryMeter } from './wiring.ts';
import { Workers } from './workers.ts';

/** Takes the folder and the ports, and starts what does not depend on the stored data. */
async function prepare(settings: Settings, log: Logger, cleanups: Cleanups, role: Leading | undefined) {
  const tls = readTlsFiles(settings);
  const lock = role?.lock ?? cleanups.add(await lockFolder(settings.dataDir), (it) => it.release());
  const shared = createSharedMemory(settings);
  const acceptor = cleanups.add(new Acceptor(shared.loads, settings), (it) => it.close());
  const clientPorts = role?.door.ports ?? (await acceptor.open(log));
  // The door hands over the HTTP thread's sockets too.
  const threadCount = settings.workers + (role === undefined ? 0 : 1);
  const handoff = cleanups.add(new Handoff(threadCount), (it) => it.close());
  const space = openDiskSpace(shared.diskSpace, settings);
  const memory = openMemoryMeter(shared.memoryGauge, settings.workers, settings);
  const monitor = cleanups.add(new Monitor(memory, space, log, role), (it) => it.stop());
  return { tls, lock, shared, acceptor, clientPorts, handoff, space, monitor };
}

async function openCatalog(
  settings: Settings,
  log: Logger,
  disk: Disk,
  space: DiskSpace,
  publish: (changes: Change[]) => void,
) {
  const { dataDir, workers } = settings;
  const { snapshot, tornTail } = await space.persist(() => openDataFolder(localDisk, dataDir));
  if (tornTail !== undefined) log.warn(tornTail, 'cut off a write that a crash left unfinished');
  const network = isNetworked(settings) ? settings : undefined;
  const authority = new Authority(disk, space, dataDir, snapshot, workers, publish, settings, network);
  if (network === undefined && authority.catalog.vhost(SYSTEM_VHOST).queues.size > 0) {
    log.warn('this broker has been in a network: any messages for other brokers wait until [network] is set again');
  }
  return { authority, nextQueueId: snapshot.nextQueueId };
}

async function start(settings: Settings, log: Logger, cleanups: Cleanups, role: Leading | undefined): Promise<Broker> {
  const { tls, lock, shared, acceptor, clientPorts, handoff, space, monitor } = await prepare(
    settings,
    log,
    cleanups,
    role,
  );
  const disk = role === undefined ? localDisk : cleanups.add(revocable(role.disk), (it) => it.revoke());
  const { authority, nextQueueId } = await openCatalog(settings, log, disk, space, (changes) =>
    workers.publish(changes),
  );
  const { partitionCount } = authority;
  const services = cleanups.add(new Services(settings, authority, monitor, log), (it) => it.close());
  const http = new HttpThread(settings, tls, services.apiForHttp(role), role && handoff.ports[settings.workers]);
  cleanups.add(http, (it) => it.terminate());
  const setup = {
    ...shared,
    settings: { ...settings, ...clientPorts },
    tls,
    partitionCount,
    nextQueueId,
    isInDoubt: role?.isInDoubt ?? false,
  };
  const workers: Workers = new Workers(setup, handoff.ports, http, role?.mirrors, (worker) => services.apiFor(worker));
  cleanups.add(workers, (it) => it.terminate());

  await space.persist(() => makePartitionFolders(localDisk, settings.dataDir, partitionCount));
  await authority.open();
  const [httpPorts, linkPorts] = await Promise.all([http.ports(log), workers.all('open')]);
  const ports = { ...httpPorts, ...clientPorts, networkPort: linkPorts.at(-1) };
  // The queues for other brokers are declared once every partition has its files.
  await authority.edit({ kind: 'advertise', put: [], drop: [] });
  await workers.all('start');
  await services.loadDefinitions();
  await role?.opened(partitionCount, space);
  await http.start({ ...shared, ports, feed: workers.feed.memory });
  acceptor.start((worker, socket, label) => handoff.send(worker, socket, label));
  await role?.door.serve(acceptor);

  const admin = new Admin(settings.dataDir, workers, authority, monitor, log);
  const board = new Board(shared.board);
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
export async function startBroker(settings: Settings, log: Logger, role?: Leading): Promise<Broker> {
  const cleanups = new Cleanups();
  try {
    return await start(settings, log, cleanups, role);
  } catch (error) {
    await cleanups.run();
    // The class does not survive the trip from a worker, but the name does.
    const { name, message } = error as Error;
    if (name === 'StartupError') throw new StartupError(message);
    if (name !== 'DamageError') throw error;
    throw new StartupError(`${message}: run leveret store check, then leveret store repair`);
  }
}
