import type { QueueEntry } from '../catalog/entities.ts';
import { AmqpError } from '../codec/errors.ts';
import { QUIET_BYTES } from '../queue/wire/courtesy.ts';
import { Total } from '../shared-memory/counters.ts';
import { ConnectionSet, type OpenSocket } from '../transport/connection-set.ts';
import type { WorkerContext } from '../transport/context.ts';
import { Composer } from './composer.ts';
import { Connection, type ConnectionHost } from './connection.ts';
import { Hoarding } from './hoarding.ts';
import type { Outbox } from './outbox.ts';

/** Connection ids are unique in the broker: each worker takes every this-many-th. */
const ID_STRIDE = 64;

/** The AMQP connections of one worker, and the composer that they share. */
export class AmqpServer extends ConnectionSet<Connection, Outbox> implements ConnectionHost {
  readonly hoarding: Hoarding;
  private readonly connections = new Map<number, Connection>();
  private readonly composer: Composer;
  private nextId: number;
  /** What the connections that have gone read and wrote. */
  private pastBytesIn = 0;
  private pastBytesOut = 0;

  constructor(worker: WorkerContext, workerIndex: number, closed: () => void) {
    super(worker, closed);
    this.composer = new Composer(worker.arena.region);
    this.hoarding = new Hoarding(worker.memory);
    this.nextId = workerIndex + 1;
  }

  accept(open: OpenSocket): void {
    const id = this.nextId;
    this.nextId += ID_STRIDE;
    this.worker.counters.totals[Total.connectionsOpened]++;
    this.connections.set(
      id,
      this.admit(open, (socket) => new Connection(id, socket, this)),
    );
  }

  override finished(connection: Connection): void {
    if (this.connections.delete(connection.id)) {
      this.worker.counters.totals[Total.connectionsClosed]++;
      this.pastBytesIn += connection.bytesIn;
      this.pastBytesOut += connection.outbox.writer.bytesOut;
    }
    super.finished(connection);
  }

  queueRemoved(queue: QueueEntry): void {
    this.connections.get(queue.definition.owner)?.session?.exclusiveQueues.delete(queue);
  }

  protected override write(outboxes: Outbox[]): void {
    const { switchboard, clock } = this.worker;
    let sizeBytes = 0;
    let hasQuiet = false;
    this.composer.forget();
    for (const outbox of outboxes) {
      const deliveredBytes = outbox.flush(this.composer);
      sizeBytes += deliveredBytes;
      hasQuiet ||= deliveredBytes > 0 && outbox.usualBytes < QUIET_BYTES;
    }
    switchboard.courtesy.wrote(outboxes.length, sizeBytes, hasQuiet, clock.now());
  }

  protected override sayGoodbye(connection: Connection): void {
    connection.fail(new AmqpError('CONNECTION_FORCED', "broker forced connection closure with reason 'shutdown'"), 0);
  }

  protected override tick(nowMs: number): void {
    super.tick(nowMs);
    this.hoarding.tick(this.members.values());
    let [bytesIn, bytesOut] = [this.pastBytesIn, this.pastBytesOut];
    for (const connection of this.members) {
      bytesIn += connection.bytesIn;
      bytesOut += connection.outbox.writer.bytesOut;
    }
    this.worker.counters.totals[Total.bytesIn] = bytesIn;
    this.worker.counters.totals[Total.bytesOut] = bytesOut;
  }
}
