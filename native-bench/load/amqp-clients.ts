import { inLanes } from '../lanes.ts';
import { Connection } from '../wire/connection.ts';
import type { Endpoint } from '../wire/endpoint.ts';
import { Clients, LANES } from './clients.ts';
import { Consumer } from './consumer.ts';
import { amqpEncoder } from './encoders.ts';
import { Arrivals } from './order.ts';
import { Publisher } from './publisher.ts';

export class AmqpClients extends Clients {
  private readonly consumers: Consumer[] = [];

  async connect(): Promise<void> {
    const { traffic, pump } = this;
    const { publishers, queues, consumers, confirms, prefetch } = traffic.workload;

    await this.openChannels(this.upstream, publishers, async (index, connection, channel) => {
      const encode = amqpEncoder(traffic.routes.exchange, channel, connection.frameMax);
      const publisher = new Publisher(traffic, index, connection, encode, pump.wake);
      pump.publishers.push(publisher);
      if (confirms === 0) return;
      connection.reader.confirmSinks[channel] = publisher;
      await connection.call(channel, { name: 'confirm.select', noWait: false });
    });

    const arrivals = Array.from({ length: queues }, () => (consumers > 1 ? new Arrivals(publishers) : undefined));
    await this.openChannels(this.endpoint, queues * consumers, async (index, connection, channel) => {
      const queue = index % queues;
      const consumer = new Consumer(traffic, queue, arrivals[queue], connection, channel);
      this.consumers.push(consumer);
      connection.reader.deliverySinks[channel] = consumer;
      if (prefetch === 0) return;
      await connection.call(channel, { name: 'basic.qos', prefetchSize: 0, prefetchCount: prefetch, global: false });
    });
  }

  startConsumers(): Promise<void> {
    return inLanes(this.consumers.length, LANES, (index) => this.consumers[index].start());
  }

  override async close(): Promise<void> {
    await inLanes(this.consumers.length, LANES, (index) => this.consumers[index].stop());
    await super.close();
  }

  private openChannels(
    endpoint: Endpoint,
    count: number,
    prepare: (index: number, connection: Connection, channel: number) => Promise<void>,
  ): Promise<void> {
    const perConnection = this.traffic.workload.channels_per_connection;
    return this.openLinks(Connection, endpoint, Math.ceil(count / perConnection), async (group, connection) => {
      const end = Math.min(count, (group + 1) * perConnection);
      for (let index = group * perConnection; index < end; index++) {
        await prepare(index, connection, await connection.openChannel());
      }
    });
  }
}
