/** What the main thread and a worker share, and what each may ask of the other. */
import { setTimeout as sleep } from 'node:timers/promises';
import { MessageChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import type { Doorkeeper } from '../auth/doorkeeper.ts';
import { createSeats } from '../auth/seats.ts';
import type { Edit } from '../catalog/editor.ts';
import type { Settings } from '../config/settings.ts';
import { Board } from '../pubsub/board.ts';
import type { Arena, ArenaMemory } from '../shared-memory/arena.ts';
import { createCounters } from '../shared-memory/counters.ts';
import { createDoorbell, Doorbell } from '../shared-memory/doorbell.ts';
import { LinkReader, LinkWriter, type SideChannel } from '../shared-memory/link.ts';
import { createMemoryGauge, MemoryGauge } from '../shared-memory/memory-gauge.ts';
import { createRing, Ring } from '../shared-memory/ring.ts';
import { localDisk } from '../storage/disk.ts';
import { createDiskSpace, DiskSpace } from '../storage/disk-space.ts';
import type { JobInput, JobName, JobResult } from '../storage/jobs.ts';
import type { Log } from '../transport/context.ts';
import type { TlsOptions } from '../transport/tls-files.ts';
import type { Engine } from './engine.ts';
import { MemoryMeter } from './memory-meter.ts';
import type { MirrorSetup } from './mirror-thread.ts';

/** What a reload gives every thread. */
export interface Update {
  readonly changes: Partial<Settings>;
  readonly tls: TlsOptions | undefined;
}

export interface MainApi {
  edit(edit: Edit): Promise<boolean>;
  verify: Doorkeeper['verify'];
  hashPassword: Doorkeeper['hash'];
  runJob(name: JobName, input: JobInput<JobName>): Promise<JobResult<JobName> | undefined>;
  damaged(what: string, queue: string): void;
  log: Log;
}

export type WorkerApi = Pick<
  Engine,
  'start' | 'quiesce' | 'disconnect' | 'close' | 'hold' | 'freeze' | 'thaw' | 'release'
> & {
  /** Resolves to the port for links, on the worker that listens for them. */
  open(): Promise<number | undefined>;
  reload(update: Update): void;
};

/** One worker's ends of its links with another. */
export interface LinkEnds {
  readonly outRing: SharedArrayBuffer;
  readonly inRing: SharedArrayBuffer;
  readonly outPort: MessagePort;
  readonly inPort: MessagePort;
  readonly doorbell: SharedArrayBuffer;
}

/** The memory that the main thread and the workers all use. */
export interface SharedMemory {
  readonly diskSpace: SharedArrayBuffer;
  readonly memoryGauge: SharedArrayBuffer;
  readonly board: SharedArrayBuffer;
  readonly seats: SharedArrayBuffer;
  /** Indexed by worker. */
  readonly counters: readonly SharedArrayBuffer[];
  /** How many connections each worker has. The acceptor adds and the workers subtract. */
  readonly loads: Int32Array;
}

export function createSharedMemory(settings: Settings): SharedMemory {
  return {
    diskSpace: createDiskSpace(),
    memoryGauge: createMemoryGauge(settings.workers + 2),
    board: Board.create(settings).memory,
    seats: createSeats(),
    counters: Array.from({ length: settings.workers }, () => createCounters()),
    loads: new Int32Array(new SharedArrayBuffer(settings.workers * Int32Array.BYTES_PER_ELEMENT)),
  };
}

/** What is the same for every worker. */
export interface CommonSetup extends SharedMemory {
  /** With the ports that the listeners got. */
  readonly settings: Settings;
  readonly tls: TlsOptions | undefined;
  readonly partitionCount: number;
  /** The stored catalog's. */
  readonly nextQueueId: number;
  /** See `Leading`. */
  readonly isInDoubt: boolean;
}

export interface WorkerSetup extends CommonSetup {
  readonly index: number;
  /** Only on a cluster's leader. */
  readonly mirror: MirrorSetup | undefined;
  readonly arena: ArenaMemory;
  /** Indexed by the other worker. */
  readonly links: LinkEnds[];
  readonly feed: { readonly memory: SharedArrayBuffer; readonly port: MessagePort };
  /** Where the acceptor's sockets come. */
  readonly socketPort: MessagePort;
  /** Where the HTTP thread's calls come. */
  readonly httpPort: MessagePort;
}

/** The main thread reports as the one after the last worker, and the HTTP thread as the next. */
export function openMemoryMeter(memory: SharedArrayBuffer, thread: number, settings: Settings): MemoryMeter {
  const sharedBytes = settings.arenaBytes + settings.workers ** 2 * settings.ringBytes;
  return new MemoryMeter(new MemoryGauge(memory, thread, settings.memoryBudgetBytes, sharedBytes));
}

export const openDiskSpace = (memory: SharedArrayBuffer, settings: Settings): DiskSpace =>
  new DiskSpace(memory, localDisk, settings.dataDir, sleep);

/** A ring for each ordered pair of workers, and a port for each pair. The result is indexed by worker. */
export function createLinks(workerCount: number, ringBytes: number): LinkEnds[][] {
  const doorbells = Array.from({ length: workerCount }, createDoorbell);
  const links: LinkEnds[][] = doorbells.map(() => []);
  for (let a = 0; a < workerCount; a++) {
    for (let b = a; b < workerCount; b++) {
      const { port1, port2 } = new MessageChannel();
      const outRing = createRing(ringBytes);
      const inRing = a === b ? outRing : createRing(ringBytes);
      links[b][a] = { outRing: inRing, inRing: outRing, outPort: port2, inPort: port2, doorbell: doorbells[a] };
      links[a][b] = { outRing, inRing, outPort: port1, inPort: a === b ? port2 : port1, doorbell: doorbells[b] };
    }
  }
  return links;
}

export function openLinks(
  links: LinkEnds[],
  index: number,
  arena: Arena,
): { writers: LinkWriter[]; readers: LinkReader[] } {
  const pairs = links.map((ends, other) => {
    const doorbell = other === index ? undefined : new Doorbell(ends.doorbell);
    const side: SideChannel = {
      post: (memory) => ends.outPort.postMessage(memory),
      take: () => receiveMessageOnPort(ends.inPort)?.message,
    };
    return {
      writer: new LinkWriter(new Ring(ends.outRing, doorbell), side, arena),
      reader: new LinkReader(new Ring(ends.inRing, doorbell), side, arena),
    };
  });
  return { writers: pairs.map((pair) => pair.writer), readers: pairs.map((pair) => pair.reader) };
}
