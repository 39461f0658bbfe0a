import { encodeMethodFrame } from '../../src/codec/method-codec.ts';
import { inLanes } from '../lanes.ts';
import { Connection } from '../wire/connection.ts';
import type { Endpoint } from '../wire/endpoint.ts';
import { Clients, LANES } from './clients.ts';
import { Consumer, consume } from './consumer.ts';
import { amqpEncoder } from './encoders.ts';
import { REPLY_TO } from './envelope.ts';
import { Getter } from './getter.ts';
import { type Order, ordersOf } from './order.ts';
import { Publisher } from './publisher.ts';
import { Responder } from './responder.ts';

/** With reads of at most 512 KiB, a slow consumer takes at most 2 MiB a second. */
const SLOW_REST_MS = 250;

export class AmqpClients extends Clients {
  private readonly consumers: Consumer[] = [];
  private readonly slowConnections: Connection[] = [];
  private readonly orderOf = ordersOf(this.traffic);

  async connect(): Promise<void> {
    const { traffic } = this;
    const { publishers, queues, consumers, prefetch, reply, get, slow } = traffic.workload;
    await this.openChannels(this.upstream, publishers, (index, connection, channel) =>
      this.addPublisher(index, connection, channel),
    );

    await this.openChannels(this.endpoint, queues * consumers, async (index, connection, channel) => {
      const queue = index % queues;
      if (reply) {
        new Responder(connection, channel);
        await consume(connection, channel, traffic.routes.queueName(queue), true);
        return;
      }
      this.consumers.push(new (get ? Getter : Consumer)(traffic, queue, this.orderOf(queue), connection, channel));
      if (prefetch === 0) return;
      await connection.call(channel, { name: 'basic.qos', prefetchSize: 0, prefetchCount: prefetch, global: false });
    });

    await this.openLinks(Connection, this.endpoint, slow, async (index, connection) => {
      const queue = queues + index;
      const consumer = new Consumer(traffic, queue, this.orderOf(queue), connection, await connection.openChannel());
      consumer.check.weight = 0;
      await consumer.start();
      connection.restMs = SLOW_REST_MS;
      this.slowConnections.push(connection);
    });
  }

  startConsumers(): Promise<void> {
    return inLanes(this.consumers.length, LANES, (index) => this.consumers[index].start());
  }

  override async close(): Promise<void> {
    for (const connection of this.slowConnections) this.drop(connection);
    await inLanes(this.consumers.length, LANES, (index) => this.consumers[index].stop());
    await super.close();
  }

  private async addPublisher(index: number, connection: Connection, channel: number): Promise<void> {
    const { traffic, pump } = this;
    const { confirms, transaction, reply } = traffic.workload;
    const encode = amqpEncoder(traffic.routes.chain[0], channel, connection.frameMax);
    const publisher = new Publisher(traffic, index, connection, encode, pump.wake);
    pump.publishers.push(publisher);
    if (confirms > 0 || transaction > 0) connection.reader.confirmSinks[channel] = publisher;
    if (confirms > 0) await connection.call(channel, { name: 'confirm.select', noWait: false });
    if (transaction > 0) {
      publisher.commit = encodeMethodFrame(channel, { name: 'tx.commit' });
      await connection.call(channel, { name: 'tx.select' });
    }
    if (reply) await new Consumer(traffic, 0, repliesTo(index), connection, channel).start(REPLY_TO);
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

function repliesTo(requester: number): Order {
  let next = 0;
  return {
    admit(publisher, sequence) {
      if (publisher !== requester) return `was answered to publisher ${requester}`;
      return sequence === next++ ? undefined : `was answered when ${next - 1} was due`;
    },
  };
}
