import { Connection } from '../wire/connection.ts';
import { Clients } from './clients.ts';
import { Consumer } from './consumer.ts';
import { amqpEncoder } from './encoders.ts';
import { ordersOf } from './order.ts';
import { PublishCycle } from './publish-cycle.ts';
import { DURABLE } from './topology.ts';

/** A connection's first. */
const CHANNEL = 1;

interface Churner {
  readonly index: number;
  readonly home: Connection;
  readonly consumer: Consumer;
  readonly cycle: PublishCycle;
}

/** Each publisher makes a connection, queue or binding, sends one message through it, awaits that and removes it. */
export class ChurnClients extends Clients {
  private readonly churners: Churner[] = [];
  private readonly turns = new Map<Churner, Promise<void>>();
  private readonly failed = new Set<(error: Error) => void>();

  connect(): Promise<void> {
    const { traffic } = this;
    const orderOf = ordersOf(traffic);
    return this.openLinks(Connection, this.endpoint, traffic.workload.publishers, async (index, home) => {
      const consumer = new Consumer(traffic, index, orderOf(index), home, await home.openChannel());
      const cycle = new PublishCycle(traffic, index, amqpEncoder(traffic.routes.chain[0], CHANNEL, home.frameMax));
      const churner = { index, home, consumer, cycle };
      this.churners.push(churner);
      this.pump.publishers.push({ publish: () => this.begin(churner) });
    });
  }

  async startConsumers(): Promise<void> {
    if (this.traffic.workload.churn !== 'queue')
      await Promise.all(this.churners.map(({ consumer }) => consumer.start()));
  }

  override async close(): Promise<void> {
    await Promise.all(this.turns.values());
    if (this.failure) throw this.failure;
    await super.close();
  }

  override destroy(reason?: Error): void {
    super.destroy(reason);
    for (const reject of this.failed) reject(reason ?? new Error('the run is over'));
  }

  private begin(churner: Churner): number {
    if (this.turns.has(churner)) return 0;
    const { churn } = this.traffic.workload;
    this.traffic.published++;
    const turn =
      churn === 'connection'
        ? this.viaConnection(churner)
        : churn === 'queue'
          ? this.viaQueue(churner)
          : this.viaBinding(churner);
    const finish = (): void => {
      this.turns.delete(churner);
      this.pump.wake();
    };
    this.turns.set(
      churner,
      turn.then(finish, (error) => this.onFailure(error)),
    );
    return 1;
  }

  private async viaConnection(churner: Churner): Promise<void> {
    const connection = new Connection(this.endpoint, this.timeoutMs, this);
    try {
      await connection.open();
      await connection.openChannel();
      await this.send(churner, connection);
      await connection.close();
    } finally {
      connection.destroy();
    }
  }

  private async viaQueue(churner: Churner): Promise<void> {
    const { index, home, consumer } = churner;
    const queue = `${this.traffic.routes.queueName(index)}.${this.traffic.sentBy[index]}`;
    await home.call(CHANNEL, { name: 'queue.declare', queue, ...DURABLE, durable: false, exclusive: true });
    await home.call(CHANNEL, { name: 'queue.bind', ...this.binding(index), queue, noWait: false });
    await consumer.start(queue);
    await this.send(churner, home);
    await consumer.stop();
    await home.call(CHANNEL, { name: 'queue.delete', queue, ifUnused: false, ifEmpty: false, noWait: false });
  }

  private async viaBinding(churner: Churner): Promise<void> {
    const { index, home } = churner;
    await home.call(CHANNEL, { name: 'queue.bind', ...this.binding(index), noWait: false });
    await this.send(churner, home);
    await home.call(CHANNEL, { name: 'queue.unbind', ...this.binding(index) });
  }

  private binding(index: number) {
    const { routes } = this.traffic;
    return {
      queue: routes.queueName(index),
      exchange: routes.exchange,
      routingKey: routes.bindingOf(index),
      arguments: new Map(),
    };
  }

  /** Resolves when the message has arrived. */
  private send({ index, consumer, cycle }: Churner, connection: Connection): Promise<void> {
    return new Promise((resolve, reject) => {
      this.failed.add(reject);
      consumer.onDelivered = () => {
        this.failed.delete(reject);
        resolve();
      };
      connection.write(cycle.stamp(this.traffic.sentBy[index]++, 1));
    });
  }
}
