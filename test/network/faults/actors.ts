// The clients of the fault test. Each visit is one connection, which may end in any way at any time.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import type { Random } from '../../robustness/seeded.ts';
import type { TestBroker } from '../../support/broker.ts';
import type { Delivery, Ledger } from './ledger.ts';
import { visit } from './visit.ts';

export const NAMES = ['a', 'b', 'c'];
const EXCHANGE = 'amq.fanout';
/** On every broker. */
export const SHARED = { work: {}, grouped: { 'x-message-groups': true }, single: { 'x-single-active-consumer': true } };
const LENDING = ['grouped', 'single'];
/** The exchange leads to `work`, and to a queue that each broker has alone. */
const BOUND = ['work', ...NAMES.map((name) => `only-${name}`)];
const BODY_SIZES = [20, 20, 20, 200, 200, 3000, 3000, 40_000];

export const queuesOf = (name: string) => [...Object.keys(SHARED), `only-${name}`];

export const now = () => Math.round(performance.now());

export async function declareAll(channel: ConfirmChannel, name: string) {
  for (const queue of queuesOf(name)) {
    await channel.assertQueue(queue, { arguments: SHARED[queue] });
    if (BOUND.includes(queue)) await channel.bindQueue(queue, EXCHANGE, '');
  }
}

/** Never sends a message twice, so that any double is a broker's. A transient one may be lost, but not doubled. */
export async function publish(broker: TestBroker, name: string, ledger: Ledger, random: Random, isOver: () => boolean) {
  let count = 0;
  const sendOne = (channel: ConfirmChannel) => {
    const id = `${name}-${count++}`;
    const queues = random.pick([BOUND, ['work'], ['grouped'], ['single'], [`only-${random.pick(NAMES)}`]]);
    const [exchange, key] = queues === BOUND ? [EXCHANGE, ''] : ['', queues[0]];
    const persistent = random.below(5) > 0;
    const options = { persistent, messageId: id, headers: { 'x-group-id': `${name}${random.below(5)}` } };
    channel.publish(exchange, key, Buffer.alloc(random.pick(BODY_SIZES), id), options, (error) => {
      if (!error && persistent) for (const queue of queues) ledger.confirmed.add(`${queue} ${id}`);
    });
  };
  while (!isOver()) {
    await visit(broker, async (channel) => {
      while (!isOver()) {
        for (let left = random.below(20); left > 0; left--) sendOne(channel);
        await channel.waitForConfirms();
        await sleep(random.below(40));
      }
    });
  }
}

export interface Stay {
  readonly prefetch: number;
  readonly until: () => Promise<unknown>;
  readonly leaving: 'acks first' | 'closes' | 'drops its socket';
  readonly holdMs: () => number;
}

export async function consume(broker: TestBroker, name: string, queue: string, ledger: Ledger, stay: Stay) {
  /** Not acked, or acked since the broker last answered. */
  const unsure = new Set<Delivery>();
  const held = new Map<ConsumeMessage, Delivery>();
  let isGone = false;
  const go = () => {
    isGone = true;
    held.clear();
    for (const delivery of unsure) delivery.isDropped = true;
  };

  await visit(broker, async (channel, dropSocket) => {
    channel.once('close', go);
    const ack = (message: ConsumeMessage) => {
      const delivery = held.get(message);
      if (!held.delete(message)) return;
      delivery.ackedAt = now();
      channel.ack(message);
    };
    const confirmAcks = async () => {
      const acked = [...unsure].filter(({ ackedAt }) => ackedAt !== undefined);
      await channel.checkQueue(queue);
      for (const delivery of acked) unsure.delete(delivery);
    };
    await channel.prefetch(stay.prefetch);
    const { consumerTag } = await channel.consume(queue, (message) => {
      const { messageId: id, headers } = message.properties;
      const [origin, number] = id.split('-');
      const key = `${queue} ${id}`;
      const delivery = { broker: name, isRedelivered: message.fields.redelivered, at: now(), isDropped: isGone };
      if (!message.content.equals(Buffer.alloc(message.content.length, id))) ledger.faults.push(`${key} is damaged`);
      if (queue === 'grouped') ledger.inGroup(key, headers['x-group-id'], Number(number));
      ledger.delivered(key, delivery, LENDING.includes(queue) ? origin : undefined);
      if (isGone) return;
      unsure.add(delivery);
      held.set(message, delivery);
      setTimeout(() => ack(message), stay.holdMs());
    });
    await stay.until();
    if (stay.leaving === 'acks first') {
      await channel.cancel(consumerTag);
      for (const message of held.keys()) ack(message);
    }
    await confirmAcks();
    go();
    if (stay.leaving === 'drops its socket') dropSocket();
  });
}
