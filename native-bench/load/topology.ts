import { textField } from '../../src/codec/field-table.ts';
import type { Method } from '../../src/codec/methods.ts';
import { inLanes } from '../lanes.ts';
import { Connection } from '../wire/connection.ts';
import type { Endpoint } from '../wire/endpoint.ts';
import type { Workload } from '../workload.ts';
import type { Routes } from './routes.ts';

const LANES = 16;
export const DURABLE = { passive: false, durable: true, autoDelete: false, noWait: false, arguments: new Map() };

type Call = (method: Method, lane?: number) => Promise<Method>;

/** Declares and deletes one run's exchange and queues, each time on a connection of its own. */
export class Topology {
  private readonly workload: Workload;
  private readonly routes: Routes;
  private readonly endpoint: Endpoint;
  private readonly timeoutMs: number;
  /** Counted when asked for, as the broker may have made a queue that it never answered for. */
  private queueCount = 0;
  private begun = false;

  constructor(workload: Workload, routes: Routes, endpoint: Endpoint, timeoutMs: number) {
    this.workload = workload;
    this.routes = routes;
    this.endpoint = endpoint;
    this.timeoutMs = timeoutMs;
  }

  declare(signal: AbortSignal): Promise<void> {
    const { routes, workload } = this;
    const { exchange } = routes;
    const { queueType } = this.endpoint;
    const queueArguments = new Map(queueType ? [['x-queue-type', textField(queueType)]] : []);

    return this.withConnection(async (call) => {
      this.begun = true;
      if (exchange)
        await call({ name: 'exchange.declare', exchange, type: workload.exchange, internal: false, ...DURABLE });
      await inLanes(workload.queues, LANES, async (index, lane) => {
        signal.throwIfAborted();
        this.queueCount++;
        const queue = routes.queueName(index);
        await call({ name: 'queue.declare', queue, exclusive: false, ...DURABLE, arguments: queueArguments }, lane);
        if (!exchange) return;
        const routingKey = routes.bindingOf(index);
        await call({ name: 'queue.bind', queue, exchange, routingKey, noWait: false, arguments: new Map() }, lane);
      });
    });
  }

  /** Gives how many messages the queues still held. */
  async remove(): Promise<number> {
    if (!this.begun) return 0;
    const { exchange } = this.routes;
    let leftOver = 0;
    await this.withConnection(async (call) => {
      if (exchange) await call({ name: 'exchange.delete', exchange, ifUnused: false, noWait: false });
      await inLanes(this.queueCount, LANES, async (index, lane) => {
        const queue = this.routes.queueName(index);
        const reply = await call({ name: 'queue.delete', queue, ifUnused: false, ifEmpty: false, noWait: false }, lane);
        if (reply.name === 'queue.delete-ok') leftOver += reply.messageCount;
      });
    });
    return leftOver;
  }

  private async withConnection(job: (call: Call) => Promise<void>): Promise<void> {
    const connection = new Connection(this.endpoint, this.timeoutMs);
    const channels: number[] = [];
    try {
      await connection.open();
      await job(async (method, lane = 0) => {
        channels[lane] ??= await connection.openChannel();
        return connection.call(channels[lane], method);
      });
      await connection.close();
    } finally {
      connection.destroy();
    }
  }
}
