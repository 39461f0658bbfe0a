// What src/node/ does with threads, done with tasks: the real engines, links and catalog in one process's life.

import { pack, unpack } from 'msgpackr';
import { Logins } from '../../src/auth/logins.ts';
import { createSeats, Seats } from '../../src/auth/seats.ts';
import { Authority } from '../../src/catalog/authority.ts';
import { Catalog } from '../../src/catalog/catalog.ts';
import { loadSettings } from '../../src/config/load.ts';
import { makePartitionFolders, openDataFolder } from '../../src/node/data-folder.ts';
import { Engine } from '../../src/node/engine.ts';
import { Board } from '../../src/pubsub/board.ts';
import { Arena } from '../../src/shared-memory/arena.ts';
import { Counters } from '../../src/shared-memory/counters.ts';
import { LinkReader, LinkWriter } from '../../src/shared-memory/link.ts';
import { createRing, Ring } from '../../src/shared-memory/ring.ts';
import type { Disk } from '../../src/storage/disk.ts';
import { createDiskSpace, DiskSpace } from '../../src/storage/disk-space.ts';
import { type JobRunner, runJob } from '../../src/storage/jobs.ts';
import { DATA_DIR } from './fake-disk.ts';
import { FakeSocket } from './fake-socket.ts';
import { check, type Life } from './world.ts';

const KIB = 1024;
const MONITOR_MS = 250;
const DEFAULTS = loadSettings(
  {},
  { hostName: 'simulated', cores: 1, memoryBytes: 2 ** 32, openFiles: Infinity },
).settings;

/** Ways to break the broker from outside, which the simulation must notice. */
export interface Sabotage {
  disk?(disk: Disk): Disk;
  jobs?(run: JobRunner): JobRunner;
  arena?(arena: Arena): void;
}

export class SimulatedBroker {
  state: 'starting' | 'running' | 'stopping' = 'starting';
  /** Those that a worker has not finished with. */
  connectionCount = 0;
  /** A job does all its reading before it first waits. */
  isJobReading = false;
  readonly sockets: FakeSocket[] = [];
  private readonly settings;
  private readonly seats = new Seats(createSeats());
  private readonly arenaMemory;
  private readonly arenas: Arena[];
  private readonly board: Board;
  private readonly disk: Disk;
  private readonly spaceMemory = createDiskSpace();
  private readonly feed: Buffer[] = [];
  private engines: Engine[] = [];
  private authority!: Authority;

  constructor(
    private readonly life: Life,
    disk: Disk,
    segmentBytes: number,
    private readonly sabotage: Sabotage,
  ) {
    const { random } = life.world;
    const workers = random.between(1, 3);
    const [ringBytes, socketCreditBytes] = [random.pick([256, 4 * KIB, 64 * KIB]), random.pick([16, 256]) * KIB];
    this.settings = { ...DEFAULTS, dataDir: DATA_DIR, workers, segmentBytes, ringBytes, socketCreditBytes };
    this.board = Board.create(this.settings);
    const slabBytes = random.pick([16, 32, 64, 320]) * KIB;
    const slabCount = random.between(12, 24) + 2 * workers;
    const counts = new SharedArrayBuffer((slabCount + 1) * Int32Array.BYTES_PER_ELEMENT);
    new Int32Array(counts)[slabCount] = slabCount;
    this.arenaMemory = { slabs: new SharedArrayBuffer(slabCount * slabBytes), counts, slabBytes };
    this.arenas = Array.from({ length: workers }, () => new Arena(this.arenaMemory));
    for (const arena of this.arenas) sabotage.arena?.(arena);
    this.disk = sabotage.disk?.(disk) ?? disk;
    life.world.trace(`start with ${workers} workers and ${slabCount} slabs of ${slabBytes} bytes`);
  }

  get partitionCount() {
    return this.authority.partitionCount;
  }

  /** Pins beyond the one that each worker has on the slab that it is filling. */
  get strayPinCount() {
    const pins = new Int32Array(this.arenaMemory.counts).subarray(0, -1).reduce((sum, count) => sum + count);
    return pins - this.arenas.filter((arena) => Reflect.get(arena, 'filling') >= 0).length;
  }

  async start() {
    const { disk, life, settings } = this;
    const space = this.openSpace();
    this.monitor(space);
    const { snapshot, tornTail } = await space.persist(() => openDataFolder(disk, DATA_DIR));
    if (tornTail !== undefined) life.world.count('torn catalog');
    this.authority = new Authority(disk, space, DATA_DIR, snapshot, settings.workers, (changes) => {
      this.feed.push(Buffer.from(pack(changes)));
    });
    if (this.authority.partitionCount > settings.workers) life.world.count('start with fewer workers');
    const links = this.arenas.map((_, from) => this.arenas.map((_, to) => this.createLink(from, to)));
    this.engines = links.map((own, index) => {
      const [writers, readers] = [own.map(({ writer }) => writer), links.map((other) => other[index].reader)];
      return this.createEngine(index, writers, readers, snapshot.nextQueueId);
    });
    await space.persist(() => makePartitionFolders(disk, DATA_DIR, this.authority.partitionCount));
    await this.authority.open();
    await this.onAll((engine) => engine.open());
    await this.onAll((engine) => engine.start());
    this.state = 'running';
  }

  async stop() {
    this.state = 'stopping';
    await this.onAll((engine) => engine.quiesce());
    await this.onAll((engine) => engine.disconnect());
    await this.onAll((engine) => engine.close());
    await this.authority.close();
  }

  connect(writeMs: number, received: (bytes: Uint8Array) => void) {
    this.connectionCount++;
    this.life.world.random.pick(this.engines).front.amqp.accept((onread) => {
      this.sockets.push(new FakeSocket(this.life, onread, writeMs, received));
      return this.sockets.at(-1);
    });
    return this.sockets.at(-1) as FakeSocket;
  }

  private onAll(call: (engine: Engine) => unknown) {
    const arrival = () => new Promise<void>((resolve) => this.life.soon(0.5, resolve));
    return Promise.all(this.engines.map((engine) => arrival().then(() => call(engine))));
  }

  private openSpace() {
    return new DiskSpace(this.spaceMemory, this.disk, DATA_DIR, this.life.sleep);
  }

  /** The ballast is written on its own, since that must not hold up the measuring. */
  private monitor(space: DiskSpace) {
    const repeat = async (chore: () => unknown) => {
      for (;;) await this.life.sleep(MONITOR_MS).then(chore);
    };
    space.measure();
    void repeat(() => space.measure());
    void repeat(() => space.keepBallast());
  }

  private createLink(from: number, to: number) {
    const memory = createRing(this.settings.ringBytes);
    const posted: SharedArrayBuffer[] = [];
    const side = { post: (buffer) => posted.push(buffer), take: () => posted.shift() };
    const doorbell = (worker: number) =>
      from === to ? undefined : { ring: () => this.life.soon(0.05, this.engines[worker].requestTurn) };
    return {
      writer: new LinkWriter(new Ring(memory, doorbell(to)), side, this.arenas[from]),
      reader: new LinkReader(new Ring(memory, doorbell(from)), side, this.arenas[to]),
    };
  }

  private createEngine(index: number, writers: LinkWriter[], readers: LinkReader[], nextQueueId: number) {
    const { life, feed } = this;
    const catalog = new Catalog();
    let applied = 0;
    const catchUp = () => {
      while (applied < feed.length) for (const change of unpack(feed[applied++])) catalog.apply(change);
    };
    const [toMain, fromMain] = [life.inOrder(0.1), life.inOrder(0.1)];
    const callMain = <T>(call: () => Promise<T>) =>
      new Promise<void>(toMain).then(call).finally(() => new Promise<void>(fromMain));
    const jobs = (name, input) => callMain(() => this.runJob(name, input));
    const turnMs = life.world.random.pick([0.02, 0.2, 2]);
    return new Engine({
      index,
      settings: this.settings,
      partitionCount: this.authority.partitionCount,
      nextQueueId,
      disk: this.disk,
      space: this.openSpace(),
      memory: { isAlarmed: false, gathered() {}, claim: () => true, release() {}, mayLoad: () => true },
      board: this.board,
      logins: new Logins(catalog, this.settings, async () => undefined),
      seats: this.seats,
      counters: new Counters(),
      clock: life,
      arena: this.arenas[index],
      catalog,
      writers,
      readers,
      defer: (turn) => life.soon(turnMs, turn),
      catchUp,
      edit: (edit) => callMain(() => this.authority.edit(edit, index)).finally(catchUp),
      runJob: this.sabotage.jobs?.(jobs) ?? jobs,
      damaged: (what) => this.damaged(what),
      connectionCount: () => this.connectionCount,
      connectionClosed: () => void this.connectionCount--,
      log(_level, _fields, message) {
        if (message.startsWith('cut off')) life.world.count('torn log');
      },
    });
  }

  private async runJob(name, input) {
    const copy = structuredClone(input);
    await new Promise<void>((resolve) => this.life.soon(5, resolve));
    this.isJobReading = true;
    const job = runJob(this.disk, name, copy);
    this.isJobReading = false;
    const { result, damage } = await job;
    if (damage !== undefined) this.damaged(damage);
    this.life.world.count(result === undefined ? 'job that gave up' : `${name} job`);
    return result;
  }

  private damaged(what: string) {
    check(this.life.hasHadIoError && what.includes('EIO'), () => `the broker found damage: ${what}`);
    this.life.world.count('damage reported');
  }
}
