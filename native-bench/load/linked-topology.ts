import { setTimeout as sleep } from 'node:timers/promises';
import { Connection } from '../wire/connection.ts';
import type { Endpoint } from '../wire/endpoint.ts';
import type { Workload } from '../workload.ts';
import { amqpEncoder } from './encoders.ts';
import type { Routes } from './routes.ts';
import { DURABLE, Topology } from './topology.ts';

const PROBE_MS = 10;
const NO_PROPERTIES = Buffer.alloc(2);

/**
 * One run's names on two linked brokers. Behind an exchange, the queues are on the consumers' broker alone, and are
 * reached as demand. Without one they are on both, and messages spill over.
 */
export class LinkedTopology {
  private readonly sides: Topology[];

  constructor(
    workload: Workload,
    private readonly routes: Routes,
    private readonly upstream: Endpoint,
    private readonly endpoint: Endpoint,
    private readonly timeoutMs: number,
  ) {
    this.sides = [
      new Topology(routes.exchange ? { ...workload, queues: 0 } : workload, routes, upstream, timeoutMs),
      new Topology(workload, routes, endpoint, timeoutMs),
    ];
  }

  async declare(signal: AbortSignal): Promise<void> {
    for (const side of this.sides) await side.declare(signal);
    const [near, far] = [this.upstream, this.endpoint].map((endpoint) => new Connection(endpoint, this.timeoutMs));
    try {
      await Promise.all([near.open(), far.open()]);
      await this.awaitDemand(near, far, signal);
    } finally {
      near.destroy();
      far.destroy();
    }
  }

  /** Gives how many messages the queues still held. */
  async remove(): Promise<number> {
    const [near, far] = this.sides;
    return (await near.remove()) + (await far.remove());
  }

  /** Demand travels in order, so all of it is known upstream once a queue declared after it can be reached. */
  private async awaitDemand(near: Connection, far: Connection, signal: AbortSignal): Promise<void> {
    const queue = `${this.routes.prefix}.probe`;
    const encode = amqpEncoder('', await near.openChannel(), near.frameMax);
    const probe = encode({ routingKey: queue, properties: NO_PROPERTIES }, Buffer.alloc(0)).bytes;
    const channel = await far.openChannel();
    for (let waitedMs = 0; waitedMs < this.timeoutMs; waitedMs += PROBE_MS) {
      const reply = await far.call(channel, { name: 'queue.declare', queue, ...DURABLE, exclusive: true });
      if (reply.name === 'queue.declare-ok' && reply.messageCount > 0) return;
      near.write(probe);
      await sleep(PROBE_MS, undefined, { signal });
    }
    throw new Error('no message crossed the link');
  }
}
