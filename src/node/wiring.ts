/** What the main thread and a worker share, and what each may ask of the other. */
import { setTimeout as sleep } from 'node:timers/promises';
import { MessageChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import type { Edit } from '../catalog/editor.ts';
import type { Settings } from '../config/settings.ts';
import type { Arena, ArenaMemory } from '../shared-memory/arena.ts';
import { createDoorbell, Doorbell } from '../shared-memory/doorbell.ts';
import { LinkReader, LinkWriter, type SideChannel } from '../shared-memory/link.ts';
import { MemoryGauge } from '../shared-memory/memory-gauge.ts';
import { createRing, Ring } from '../shared-memory/ring.ts';
import { localDisk } from '../storage/disk.ts';
import { DiskSpace } from '../storage/disk-space.ts';
import type { JobInput, JobName, JobResult } from '../storage/jobs.ts';
import type { Log } from '../transport/context.ts';
import type { Engine } from './engine.ts';
import { MemoryMeter } from './memory-meter.ts';

/** What a hand-off says of the listener that a socket came from. */
export const LISTENER_LABELS = { amqp: 'a', redis: 'r' } as const;
export type Listener = keyof typeof LISTENER_LABELS;

/** What a reload gives every thread. */
export interface Update {
  readonly changes: Partial<Settings>;
}

export interface MainApi {
  edit(edit: Edit): Promise<boolean>;
  runJob(name: JobName, input: JobInput<JobName>): Promise<JobResult<JobName> | undefined>;
  damaged(what: string, queue: string): void;
  log: Log;
}

export type WorkerApi = Pick<
  Engine,
  'open' | 'start' | 'quiesce' | 'disconnect' | 'close' | 'hold' | 'freeze' | 'thaw' | 'release'
> & {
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

export interface WorkerSetup {
  readonly index: number;
  readonly settings: Settings;
  readonly partitionCount: number;
  /** The stored catalog's. */
  readonly nextQueueId: number;
  readonly arena: ArenaMemory;
  /** Indexed by the other worker. */
  readonly links: LinkEnds[];
  readonly feed: { readonly memory: SharedArrayBuffer; readonly port: MessagePort };
  readonly handoffPath: string;
  readonly diskSpace: SharedArrayBuffer;
  readonly memoryGauge: SharedArrayBuffer;
  readonly board: SharedArrayBuffer;
  /** How many connections each worker has. The acceptor adds and the workers subtract. */
  readonly loads: Int32Array;
}

/** The main thread reports as the one after the last worker. */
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
