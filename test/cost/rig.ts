// One workload of the benchmark, with all its checks, on the simulation's broker. Clients and broker take strict turns.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { getHeapStatistics } from 'node:v8';
import { SUITES } from '../../native-bench/choose-workloads.ts';
import { AmqpClients } from '../../native-bench/load/amqp-clients.ts';
import { RedisClients } from '../../native-bench/load/redis-clients.ts';
import { Routes } from '../../native-bench/load/routes.ts';
import { Topology } from '../../native-bench/load/topology.ts';
import { Traffic } from '../../native-bench/load/traffic.ts';
import { parseEndpoint } from '../../native-bench/wire/endpoint.ts';
import { copiesOf, parseWorkload } from '../../native-bench/workload.ts';
import { MiB } from '../../src/config/units.ts';
import { LinkWriter } from '../../src/shared-memory/link.ts';
import { FakeDisk, Volume } from '../simulation/fake-disk.ts';
import { Random } from '../simulation/random.ts';
import { SimulatedBroker } from '../simulation/simulated-broker.ts';
import { Life, World } from '../simulation/world.ts';
import { BODY_BYTE, copies, uncounted } from './copy-counter.ts';
import { waste } from './waste.ts';
import { wire } from './wire.ts';

/** Of simulated time: enough for a broker to do all that it can, syncs included. */
const STEP_MS = 40;
const TIMEOUT_MS = 60_000;
const MOST_STEPS = 5000;
/** The window is cut to these, which the simulation's small arena holds with ease. */
const WINDOW_BYTES = { published: MiB / 2, delivered: 4 * MiB };
const FRAMING_BYTES = 64;

let ringRecords = 0;
const { begin } = LinkWriter.prototype;
LinkWriter.prototype.begin = function (type, subject) {
  ringRecords++;
  begin.call(this, type, subject);
};

/** Gives two workers, the roomiest of the simulation's sizes, and the usual delay for everything. */
class NoChance extends Random {
  override fraction = () => 0.5;
  override pick = (items) => items.at(-1);
  override delayMs = (usualMs) => usualMs;
}

class CountingDisk extends FakeDisk {
  writtenBytes = 0;

  override open(path, mode) {
    const file = super.open(path, mode);
    const write = (pieces, position) => {
      for (const piece of pieces) this.writtenBytes += piece.length;
      uncounted(() => file.write(pieces, position));
    };
    const writeAll = (pieces, position) => {
      if (waste.of === 'logBytes') write(pieces, position);
      write(pieces, position);
    };
    const read = (target, position) => uncounted(() => file.read(target, position));
    // The simulation's own sync would copy what was written.
    const sync = () => Reflect.get(this, 'life').sleep(1);
    return {
      ...file,
      read,
      sync,
      write: writeAll,
      writeInBackground: async (pieces, position) => writeAll(pieces, position),
    };
  }
}

export class Rig {
  private readonly life = new Life(Object.assign(new World(0), { random: new NoChance(0) }));
  private readonly disk = new CountingDisk(new Volume(2 ** 34), this.life, 1, () => {});
  private readonly totals = { heapBytes: 0, bodyBytes: 0, socketWrites: 0 };
  private readonly traffic: Traffic;
  private readonly endpoint;
  private readonly clients;

  constructor(name: string) {
    const usual = parseWorkload(name, SUITES.all[name]);
    const messageBytes = usual.size[0] + FRAMING_BYTES;
    const fitting = Math.min(WINDOW_BYTES.published, WINDOW_BYTES.delivered / copiesOf(usual)) / messageBytes;
    const inFlight = usual.publishers * usual.confirms || Infinity;
    const workload = { ...usual, window: Math.min(usual.window, inFlight, Math.ceil(fitting)) };
    this.traffic = new Traffic(workload, new Routes(workload));
    Reflect.get(this.traffic.bodies, 'noise').fill(BODY_BYTE);
    this.endpoint = parseEndpoint(`${workload.protocol}://simulated`, name);
    this.clients = new (workload.protocol === 'redis' ? RedisClients : AmqpClients)(
      this.traffic,
      this.endpoint,
      TIMEOUT_MS,
    );
  }

  async start() {
    const { workload, routes } = this.traffic;
    const broker = new SimulatedBroker(this.life, this.disk, 16 * MiB, {});
    await this.during(broker.start());
    const engines = Reflect.get(broker, 'engines');
    wire.accept = (open) =>
      engines[broker.connectionCount++ % engines.length].front[workload.protocol === 'redis' ? 'resp' : 'amqp'].accept(
        open,
      );
    if (workload.protocol === 'amqp') {
      await this.during(
        new Topology(workload, routes, this.endpoint, TIMEOUT_MS).declare(new AbortController().signal),
      );
    }
    await this.during(this.clients.connect());
    await this.during(this.clients.startConsumers());
  }

  /** Sends this many windows, sees them all delivered and confirmed, and gives what each publish cost. */
  async count(windows: number) {
    const { traffic, totals, disk, clients } = this;
    const read = () => ({ ...totals, ringRecords, logBytes: disk.writtenBytes, published: traffic.published });
    const before = read();
    clients.pump.start();
    await this.until(() => traffic.published >= before.published + windows * traffic.workload.window);
    clients.pump.stop();
    await this.until(() => traffic.undelivered === 0 && traffic.unconfirmed === 0 && !wire.hasInput);
    const after = read();
    const each = (key) => (after[key] - before[key]) / (after.published - before.published);
    return {
      heapBytes: each('heapBytes'),
      bodyCopies: each('bodyBytes') / traffic.workload.size[0],
      socketWrites: each('socketWrites'),
      ringRecords: each('ringRecords'),
      logBytes: each('logBytes'),
    };
  }

  private async during(job: Promise<unknown>) {
    let isDone = false;
    await Promise.all([job.finally(() => (isDone = true)), this.until(() => isDone)]);
  }

  private async until(isDone: () => boolean) {
    for (let steps = 0; !isDone(); steps++) {
      if (steps === MOST_STEPS) throw new Error(`${this.traffic.workload.name} has stalled`);
      await this.step();
    }
  }

  private async step() {
    const { totals, traffic, life } = this;
    const giveInput = wire.takeInput();
    // With the young generation empty, nothing is collected in a step, so what it allocates is what the heap grows by.
    gc({ type: 'minor' });
    const before = { heap: getHeapStatistics().used_heap_size, body: copies.bodyBytes, writes: wire.writeCount };
    giveInput();
    await life.runFor(STEP_MS);
    totals.heapBytes += getHeapStatistics().used_heap_size - before.heap;
    totals.bodyBytes += copies.bodyBytes - before.body;
    totals.socketWrites += wire.writeCount - before.writes;

    uncounted(() => wire.deliverOutput());
    for (let published = -1; published < traffic.published; await nextTurn()) published = traffic.published;
    if (this.clients.failure) throw this.clients.failure;
  }
}
