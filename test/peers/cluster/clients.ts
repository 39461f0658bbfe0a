import { declareOn, PERSISTENT } from '../../network/clients.ts';
import { collect, connect, openChannel, readyCount, send, textsOf } from '../../support/client.ts';

export const QUEUE = 'orders';

export async function store(node, numbers: unknown[]) {
  await send(await declareOn(node, QUEUE), QUEUE, numbers, PERSISTENT);
}

/** Reads the whole queue, and leaves it as it is but for the redelivered flags. */
export async function stored(node, queue = QUEUE) {
  const connection = await connect(node);
  const channel = await openChannel(connection);
  const count = await readyCount(channel, queue);
  const messages = await (await collect(channel, queue, { noAck: false })).until(count);
  await connection.close();
  return textsOf(messages).map(Number);
}

/** Publishes at once. `confirmed` fills as the confirms come. */
export function offer(channel, numbers: number[]) {
  const confirmed: number[] = [];
  for (const number of numbers) {
    channel.sendToQueue(QUEUE, Buffer.from(`${number}`), PERSISTENT, (error) => error || confirmed.push(number));
  }
  return confirmed;
}
