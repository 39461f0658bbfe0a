import { booleanField, type FieldTable, integerField, textField } from '../../src/codec/field-table.ts';
import type { Method } from '../../src/codec/methods.ts';
import { messageOf, Unsupported } from '../errors.ts';
import { inLanes } from '../lanes.ts';
import { Connection } from '../wire/connection.ts';
import type { Endpoint } from '../wire/endpoint.ts';
import type { Workload } from '../workload.ts';
import { headersMatching } from './envelope.ts';
import type { Routes } from './routes.ts';

const LANES = 64;
const UNKNOWN_TYPE = /(unknown|invalid) exchange type/i;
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
    const isBound = exchange !== '' && workload.churn !== 'binding';

    return this.withConnection(async (call, { product }) => {
      // Another broker would accept the argument and ignore it.
      if (workload.groups > 0 && product !== 'Leveret') throw new Unsupported('it has no message groups');
      this.begun = true;
      if (exchange) await this.declareExchanges(call);
      await inLanes(workload.churn === 'queue' ? 0 : workload.queues + workload.slow, LANES, async (index, lane) => {
        signal.throwIfAborted();
        this.queueCount++;
        const queue = routes.queueName(index);
        await call(this.queueDeclare(queue, this.queueArguments()), lane);
        if (!isBound) return;
        const table: FieldTable =
          workload.exchange === 'headers' ? headersMatching(index).set('x-match', textField('all')) : new Map();
        await call(
          { name: 'queue.bind', queue, exchange, routingKey: routes.bindingOf(index), noWait: false, arguments: table },
          lane,
        );
      });
    });
  }

  /** Gives how many messages the queues still held, but for those of slow consumers. */
  async remove(): Promise<number> {
    if (!this.begun) return 0;
    const { routes, workload } = this;
    let leftOver = 0;
    await this.withConnection(async (call) => {
      const deleteQueue = async (queue: string, lane?: number): Promise<number> => {
        const reply = await call({ name: 'queue.delete', queue, ifUnused: false, ifEmpty: false, noWait: false }, lane);
        return reply.name === 'queue.delete-ok' ? reply.messageCount : 0;
      };
      if (workload.dead_letter) leftOver += await deleteQueue(routes.chain[0]);
      for (const exchange of routes.chain) {
        if (exchange) await call({ name: 'exchange.delete', exchange, ifUnused: false, noWait: false });
      }
      await inLanes(this.queueCount, LANES, async (index, lane) => {
        const count = await deleteQueue(routes.queueName(index), lane);
        if (index < workload.queues) leftOver += count;
      });
    });
    return leftOver;
  }

  private async declareExchanges(call: Call): Promise<void> {
    const { workload } = this;
    const { chain, exchange: last } = this.routes;
    const declare = (exchange: string, type: string, table: FieldTable = new Map()): Promise<unknown> => {
      const fields = { ...DURABLE, durable: !workload.transient_queues, internal: false, arguments: table };
      return call({ name: 'exchange.declare', exchange, type, ...fields }).catch((error) => {
        throw UNKNOWN_TYPE.test(messageOf(error)) ? new Unsupported(`it has no ${type} exchange`) : error;
      });
    };
    const type = workload.exchange === 'hash' ? 'x-consistent-hash' : workload.exchange;
    if (workload.delay > 0) await declare(last, 'x-delayed-message', new Map([['x-delayed-type', textField(type)]]));
    else await declare(last, type);

    for (let hop = chain.length - 2; hop >= 0; hop--) {
      const [source, destination] = chain.slice(hop);
      const binding = { routingKey: '#', noWait: false, arguments: new Map() };
      await declare(source, workload.dead_letter ? 'fanout' : 'topic');
      if (workload.dead_letter) {
        const expiring = new Map([
          ['x-message-ttl', integerField(1)],
          ['x-dead-letter-exchange', textField(destination)],
        ]);
        await call(this.queueDeclare(source, expiring));
        await call({ name: 'queue.bind', queue: source, exchange: source, ...binding });
      } else await call({ name: 'exchange.bind', source, destination, ...binding });
    }
  }

  private queueDeclare(queue: string, table: FieldTable): Method {
    const durable = !this.workload.transient_queues;
    return { name: 'queue.declare', queue, exclusive: false, ...DURABLE, durable, arguments: table };
  }

  private queueArguments(): FieldTable {
    const { priorities, ttl, groups } = this.workload;
    const table: FieldTable = new Map();
    if (this.endpoint.queueType) table.set('x-queue-type', textField(this.endpoint.queueType));
    if (priorities > 0) table.set('x-max-priority', integerField(priorities));
    if (ttl > 0) table.set('x-message-ttl', integerField(ttl));
    if (groups > 0) table.set('x-message-groups', booleanField(true));
    return table;
  }

  private async withConnection(job: (call: Call, connection: Connection) => Promise<void>): Promise<void> {
    const connection = new Connection(this.endpoint, this.timeoutMs);
    const channels: number[] = [];
    try {
      await connection.open();
      await job(async (method, lane = 0) => {
        channels[lane] ??= await connection.openChannel();
        return connection.call(channels[lane], method);
      }, connection);
      await connection.close();
    } finally {
      connection.destroy();
    }
  }
}
