import { setTimeout as sleep } from 'node:timers/promises';
import amqp, { type ConfirmChannel } from 'amqplib';
import type { TestBroker } from '../../support/broker.ts';

/** Ends when the job does or the broker goes. `dropSocket` ends it without a word. */
export async function visit(
  broker: TestBroker,
  job: (channel: ConfirmChannel, dropSocket: () => void) => Promise<void>,
) {
  const connection = broker.port && (await amqp.connect(broker.url, { noDelay: true }).catch(() => undefined));
  if (!connection) return sleep(50);
  const closed = new Promise((resolve) => connection.on('error', () => {}).once('close', resolve));
  const work = async () => {
    await job(await connection.createConfirmChannel(), () =>
      connection.connection.stream.destroy(new Error('dropped')),
    );
    await connection.close();
  };
  await Promise.race([work().catch(() => closed), closed]);
}
