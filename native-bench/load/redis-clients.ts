import { RespConnection } from '../wire/resp-connection.ts';
import { Clients } from './clients.ts';
import { redisEncoder } from './encoders.ts';
import { ordersOf } from './order.ts';
import { Publisher } from './publisher.ts';
import { Subscriber } from './subscriber.ts';

const PATTERNS_PER_CONNECTION = 1000;

export class RedisClients extends Clients {
  async connect(): Promise<void> {
    const { traffic, pump } = this;
    const { publishers, patterns } = traffic.workload;

    await this.openLinks(RespConnection, this.upstream, publishers, (index, connection) => {
      const publisher = new Publisher(traffic, index, connection, redisEncoder, pump.wake);
      pump.publishers.push(publisher);
      connection.reader.countSink = publisher;
    });

    await this.openLinks(
      RespConnection,
      this.endpoint,
      Math.ceil(patterns / PATTERNS_PER_CONNECTION),
      (group, connection) => {
        const first = group * PATTERNS_PER_CONNECTION;
        const length = Math.min(PATTERNS_PER_CONNECTION, patterns - first);
        const names = Array.from({ length }, (_, index) => traffic.routes.idlePattern(first + index));
        return connection.subscribe('psubscribe', names);
      },
    );
  }

  startConsumers(): Promise<void> {
    const { traffic } = this;
    const orderOf = ordersOf(traffic);
    return this.openLinks(RespConnection, this.endpoint, traffic.workload.queues, (queue, connection) =>
      new Subscriber(traffic, queue, orderOf(queue)).start(connection),
    );
  }
}
