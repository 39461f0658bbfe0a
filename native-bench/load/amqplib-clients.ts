import type { Channel, ChannelModel, ConfirmChannel, ConsumeMessage } from 'amqplib';
import { encodeAddress } from '../../src/codec/message.ts';
import { encodeProperties } from '../../src/codec/properties.ts';
import { Unsupported } from '../errors.ts';
import { inLanes } from '../lanes.ts';
import { withView } from '../wire/inbox.ts';
import { clockMicros, stampBody } from './bodies.ts';
import { Clients, LANES } from './clients.ts';
import { DeliveryCheck } from './delivery-check.ts';
import { ordersOf } from './order.ts';
import type { Sender } from './pump.ts';

/** The same traffic through amqplib, as most Node programs would send it. */
export class AmqplibClients extends Clients {
  private readonly connections: ChannelModel[] = [];
  /** Each acks what is left, and waits for the broker to have seen that. */
  private readonly stops: (() => Promise<unknown>)[] = [];

  connect(): Promise<void> {
    const { publishers, confirms } = this.traffic.workload;
    return inLanes(publishers, LANES, async (index) =>
      this.pump.publishers.push(this.sender(index, await this.open(confirms > 0))),
    );
  }

  startConsumers(): Promise<void> {
    const { traffic } = this;
    const { queues, consumers, prefetch, ack_every: ackEvery } = traffic.workload;
    const orderOf = ordersOf(traffic);
    return inLanes(queues * consumers, LANES, async (index) => {
      const queue = index % queues;
      const name = traffic.routes.queueName(queue);
      const check = new DeliveryCheck(traffic, `queue ${name}`, queue, orderOf(queue));
      const channel = await this.open(false);
      let unacked = 0;
      const take = (message: ConsumeMessage | null): void => {
        if (!message) throw new Error('the broker cancelled a consumer');
        const { content, fields, properties } = message;
        check.onDecoded(content, () => [
          encodeAddress(Buffer.from(fields.exchange), Buffer.from(fields.routingKey)),
          encodeProperties({ deliveryMode: properties.deliveryMode }),
        ]);
        if (ackEvery > 0 && ++unacked % ackEvery === 0) channel.ack(message, ackEvery > 1);
        this.pump.wake();
      };
      await channel.prefetch(prefetch);
      const { consumerTag } = await channel.consume(name, (message) => this.guard(() => take(message)), {
        noAck: ackEvery === 0,
      });
      this.stops.push(() => {
        if (ackEvery > 0 && unacked % ackEvery > 0) channel.ackAll();
        return channel.cancel(consumerTag);
      });
    });
  }

  override async close(): Promise<void> {
    await Promise.all(this.stops.map((stop) => stop()));
    await Promise.all(this.connections.splice(0).map((connection) => connection.close()));
  }

  override destroy(reason?: Error): void {
    super.destroy(reason);
    for (const connection of this.connections.splice(0)) connection.close().catch(() => {});
  }

  private sender(index: number, channel: Channel): Sender {
    const { traffic, pump } = this;
    const { routes, bodies, sentBy } = traffic;
    const { confirms, persistent } = traffic.workload;
    const keys = Array.from({ length: routes.strideOf(index) }, (_, turn) =>
      routes.keyOf(routes.queueOf(index, turn), '.created'),
    );
    const options = persistent ? { persistent } : {};
    let unconfirmed = 0;
    let isFull = false;
    channel.on('drain', () => {
      isFull = false;
      pump.wake();
    });
    const confirmed = (error: unknown): void => {
      if (error) this.onFailure(new Error('a publish was not confirmed'));
      unconfirmed--;
      traffic.confirmed++;
      pump.wake();
    };
    const publishOne = (): void => {
      const sequence = sentBy[index]++;
      const { bytes, view } = withView(Buffer.from(bodies.unstamped(index, sequence)));
      stampBody(view, 0, bytes.length, index, sequence, clockMicros());
      traffic.published++;
      unconfirmed++;
      isFull = !(channel as ConfirmChannel).publish(
        routes.chain[0],
        keys[sequence % keys.length],
        bytes,
        options,
        confirmed,
      );
    };
    return {
      publish: (limit) => {
        let count = 0;
        this.guard(() => {
          for (; count < limit && !isFull && (confirms === 0 || unconfirmed < confirms); count++) publishOne();
        });
        return count;
      },
    };
  }

  private guard(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.onFailure(error as Error);
    }
  }

  private async open(confirming: boolean): Promise<Channel> {
    const { connect } = await import('amqplib').catch(() =>
      Promise.reject(new Unsupported('amqplib is not installed')),
    );
    const { host: hostname, port, user: username, password, vhost } = this.endpoint;
    const address = { hostname, port, username, password, vhost: encodeURIComponent(vhost) };
    const connection = await connect(address, { noDelay: true, timeout: this.timeoutMs });
    this.connections.push(connection.on('error', (error) => this.onFailure(error)));
    const channel = await (confirming ? connection.createConfirmChannel() : connection.createChannel());
    return channel.on('error', (error) => this.onFailure(error));
  }
}
