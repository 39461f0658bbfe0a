import { join } from 'node:path';
import type { QueueObserver } from '../catalog/catalog.ts';
import type { QueueEntry } from '../catalog/entities.ts';
import type { InsightCalls } from '../insight/reports.ts';
import { createInsightCalls } from '../insight/worker/calls.ts';
import { isForNetwork, Network } from '../network/network.ts';
import { isForHub, readForHub } from '../pubsub/records.ts';
import { LengthLimit } from '../queue/features/length-limit.ts';
import { Mover } from '../queue/mover.ts';
import { Partition } from '../queue/partition.ts';
import { Peer } from '../queue/peer.ts';
import { readForConnection, ToConnection } from '../queue/wire/to-connection.ts';
import { isForPartition, readForPartition } from '../queue/wire/to-partition.ts';
import { type LinkReader, NO_RECORD } from '../shared-memory/link.ts';
import type { Disk } from '../storage/disk.ts';
import type { JobRunner } from '../storage/jobs.ts';
import { type HeldFile, openStorage } from '../storage/partition-storage.ts';
import { alarmsOf } from '../transport/context.ts';
import { Front, type FrontParts } from './front.ts';

/** The partitions' caches together may fill this much of the arena. The rest is for messages on their way. */
const CACHE_SHARE = 0.5;
/** A turn stops reading records once it has this much for its sockets. */
const TURN_OUTPUT_BYTES = 16 * 1024 * 1024;
/** A publish reaches its queue in the first round, and a consumer on the same worker in the second. */
const ROUNDS = 2;
/** What all partitions together may keep in settled segments, to be written over. */
const SPARE_BYTES = 128 * 1024 * 1024;
const MAINTAIN_MS = 1000;
const MAY_SERVE_AGAIN_MS = 20;

/** Everything outside a worker's own logic, so that it can run on any disk, clock and transport. */
export interface EngineParts extends FrontParts {
  readonly nextQueueId: number;
  /** These two are for a cluster's leader. `mayServe` is false while another node may be leading. */
  readonly isInDoubt?: boolean;
  readonly mayServe?: (() => boolean) | undefined;
  readonly disk: Disk;
  /** From each worker, this one included. */
  readonly readers: readonly LinkReader[];
  /** Runs `turn` soon, after the input that is waiting has been read. */
  defer(turn: () => void): void;
  readonly runJob: JobRunner;
  damaged(what: string, queue: string): void;
}

/** One worker's two halves, its connections and its partitions, and the turn that moves records between all workers. */
export class Engine implements QueueObserver {
  readonly front: Front;
  /** Only in a network of brokers. */
  readonly network: Network | undefined;
  readonly insight: InsightCalls;
  /** Indexed by number, with holes for those of other workers. */
  readonly partitionsByNumber: Partition[] = [];
  private readonly partitions: Partition[] = [];
  private readonly peers: Peer[];
  private readonly mover: Mover;
  private isRunning = false;
  private isTurnDeferred = false;
  /** While true, a request for a turn is met by the one that is running. */
  private isInTurn = false;
  private firstReader = 0;

  constructor(private readonly parts: EngineParts) {
    const { clock, arena, catalog, writers } = parts;
    this.front = new Front(parts, this.requestTurn, this.turn);
    const { posts, switchboard } = this.front;
    this.network = posts && new Network({ ...parts, switchboard, posts });
    this.insight = createInsightCalls(parts.index, this.front, this.partitionsByNumber);
    this.mover = new Mover(this.front.switchboard, this.front.router, catalog, arena, clock);
    this.peers = writers.map((link) => new Peer(this.partitionsByNumber, new ToConnection(link)));
  }

  /** Recovers this worker's partitions. */
  async open(): Promise<void> {
    const { index, writers, partitionCount, catalog, catchUp } = this.parts;
    catchUp();
    for (let number = index; number < partitionCount; number += writers.length) await this.openPartition(number);
    catalog.observer = this;
  }

  /** Every worker must have opened first, since recovered messages may at once be moved to another's queues. */
  start(): void {
    this.isRunning = true;
    this.network?.start();
    this.front.hub.start();
    this.parts.clock.setTimer(MAINTAIN_MS, this.maintain);
    this.requestTurn();
  }

  /** The first step of stopping, on all workers: from here on no message is delivered or moved. */
  quiesce(): void {
    for (const partition of this.partitions) partition.isStopping = true;
    this.front.events.stop();
  }

  /** The second step: afterwards this worker has nothing more for any partition. */
  async disconnect(): Promise<void> {
    await Promise.all([this.front.disconnect(), this.mover.drain(), this.network?.stop()]);
  }

  async close(): Promise<void> {
    await Promise.all(this.partitions.map((partition) => partition.close()));
    this.isRunning = false;
  }

  /** The steps of a backup: see `PartitionStorage`. */
  async hold(): Promise<void> {
    await Promise.all(this.partitions.map(({ storage }) => storage.hold()));
  }

  async freeze(): Promise<HeldFile[]> {
    return (await Promise.all(this.partitions.map(({ storage }) => storage.freeze()))).flat();
  }

  thaw(): void {
    for (const { storage } of this.partitions) storage.thaw();
  }

  release(): void {
    for (const { storage } of this.partitions) storage.release();
  }

  queueAdded(queue: QueueEntry): void {
    const partition = this.partitionsByNumber[queue.definition.partition];
    partition?.announce('new', partition.add(queue));
  }

  queueChanged(queue: QueueEntry): void {
    this.partitionsByNumber[queue.definition.partition]?.reconfigure(queue);
  }

  queueRemoved(queue: QueueEntry): void {
    this.partitionsByNumber[queue.definition.partition]?.remove(queue);
    this.front.amqp.queueRemoved(queue);
  }

  readonly requestTurn = (): void => {
    if (this.isTurnDeferred || this.isInTurn || !this.isRunning) return;
    this.isTurnDeferred = true;
    this.parts.defer(this.deferredTurn);
  };

  private readonly deferredTurn = (): void => {
    this.isTurnDeferred = false;
    this.turn();
  };

  private postponeTurn(): void {
    if (this.isTurnDeferred) return;
    this.isTurnDeferred = true;
    this.parts.clock.setTimer(MAY_SERVE_AGAIN_MS, this.deferredTurn);
  }

  private readonly maintain = (): void => {
    if (!this.isRunning) return;
    const { clock, index, memory, space } = this.parts;
    if (index === 0) this.front.events.alarms(alarmsOf(memory, space));
    for (const { storage } of this.partitions) storage.maintain(clock.now());
    clock.setTimer(MAINTAIN_MS, this.maintain);
  };

  private readonly turn = (): void => {
    const { writers, arena, index, mayServe } = this.parts;
    if (mayServe !== undefined && !mayServe()) {
      this.postponeTurn();
      return;
    }
    this.isInTurn = true;
    let isBehind = false;
    for (let round = 0; round < ROUNDS; round++) {
      for (const writer of writers) writer.flush();
      isBehind = !this.receive();
      if (round === 0) this.front.retryStalled();
      for (const partition of this.partitions) {
        partition.commit();
        partition.dispatch();
      }
      this.mover.endTurn();
      this.front.seal();
    }
    for (let other = 0; other < writers.length; other++) if (other !== index) writers[other].flush();
    this.front.flush();
    this.network?.flush();

    this.isInTurn = false;
    for (const partition of this.partitions) partition.endTurn();
    if (isBehind || !writers[index].isEmpty) this.requestTurn();
    for (const writer of writers) writer.flush();
    arena.endTurn();
  };

  /** Handles the records that have come. Returns false if some had to be left. */
  private receive(): boolean {
    const { readers } = this.parts;
    for (const reader of readers) reader.pull();
    // After the pull, so that this worker knows every queue that the senders did.
    this.parts.catchUp();
    this.firstReader = (this.firstReader + 1) % readers.length;
    for (let i = 0; i < readers.length; i++) {
      const from = (this.firstReader + i) % readers.length;
      const reader = readers[from];
      for (;;) {
        if (this.front.pendingBytes >= TURN_OUTPUT_BYTES) return false;
        const type = reader.next();
        if (type === NO_RECORD) break;
        if (isForPartition(type)) readForPartition(type, reader, this.peers[from]);
        else if (isForNetwork(type)) this.network?.read(type, reader);
        else if (isForHub(type)) readForHub(type, from, reader, this.front.hub);
        else readForConnection(type, reader, this.front.switchboard);
      }
    }
    return true;
  }

  private async openPartition(number: number): Promise<void> {
    const { settings, disk, arena, clock, catalog, partitionCount, log, edit } = this.parts;
    const entries = (): QueueEntry[] =>
      [...catalog.queuesByHandle.values()].filter((queue) => queue.definition.partition === number);
    const { storage, queues, tornTail } = await openStorage({
      disk,
      space: this.parts.space,
      arena,
      spareBytes: SPARE_BYTES / partitionCount,
      folder: join(settings.dataDir, `partition-${number}`),
      segmentBytes: settings.segmentBytes,
      cacheBytes: (arena.slabCount * arena.slabBytes * CACHE_SHARE) / partitionCount,
      queueIds: () => entries().flatMap((queue) => (queue.isStored ? queue.definition.id : [])),
      nextQueueId: this.parts.nextQueueId,
      isInDoubt: this.parts.isInDoubt,
      mayLoad: (sizeBytes) => this.parts.memory.mayLoad(sizeBytes),
      run: this.parts.runJob,
      progressed: this.requestTurn,
    });
    if (tornTail !== undefined) log('warn', tornTail, 'cut off a write that a crash left unfinished');
    const partition = new Partition(storage, {
      arena,
      clock,
      counters: this.parts.counters,
      mover: this.mover,
      requestTurn: this.requestTurn,
      requestDeletion: (queue) => void edit({ kind: 'delete-queue', id: queue.definition.id }),
      announce: (event, queue) => this.front.events.queue(event, queue),
      damaged: (what, queue) => this.parts.damaged(what, queue.definition.name),
    });
    for (const entry of entries()) {
      const queue = partition.add(entry);
      const stored = queues.get(entry.definition.id);
      if (stored !== undefined) queue.recover(stored);
    }
    LengthLimit.recover(partition.queues.values(), partition);
    this.network?.attach(partition, number);
    this.partitionsByNumber[number] = partition;
    this.partitions.push(partition);
  }
}
