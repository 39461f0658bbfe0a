import { describe, expect, test } from 'vitest';
import { range, send } from '../support/client.ts';
import { countsOf, declareOn, nameOf, numbersOf, QUEUE_SETTINGS, readyOn, settle, workOn } from './clients.ts';
import { chain, sharedNetwork } from './fixture.ts';

const network = await sharedNetwork(chain('a', 'b', 'c'), { config: QUEUE_SETTINGS });
const { a, b, c } = network.brokers;
const { steady } = network;

describe('message groups', () => {
  const args = { 'x-message-groups': true };
  const inGroup = (group) => ({ persistent: true, headers: { 'x-group-id': group } });

  test('a group stays with the consumer that holds it, while another group spills over', async () => {
    const queue = nameOf('now');
    const local = await workOn(a, queue, { prefetch: 1, args });
    const far = await workOn(c, queue, { prefetch: 50, args });
    await send(local.channel, queue, range(5), inGroup('x'));
    await send(local.channel, queue, range(5, 10), inGroup('y'));
    await steady(() => [local, far].map(numbersOf), [[0], range(5, 10)]);
  });

  test('a group that a remote consumer holds comes home only when none of it is in flight', async () => {
    const queue = nameOf('now');
    const channel = await declareOn(a, queue, { arguments: args });
    const far = await workOn(c, queue, { prefetch: 2, args });
    await send(channel, queue, range(2), inGroup('x'));
    await far.until(2);
    const local = await workOn(a, queue, { prefetch: 50, args });
    await send(channel, queue, [2], inGroup('x'));
    await steady(() => [local, far].map(numbersOf), [[], [0, 1]]);
    far.channel.ack(far.messages[0]);
    await steady(() => [local, far].map(numbersOf), [[], [0, 1, 2]]);
    await far.ackAll();
    await settle(a, c);
    await send(channel, queue, [3], inGroup('x'));
    await steady(() => [local, far].map(numbersOf), [[3], []]);
  });

  test('when its consumer leaves, the whole group goes to the next in order', async () => {
    const queue = nameOf('now');
    const channel = await declareOn(a, queue, { arguments: args });
    await send(channel, queue, range(10), inGroup('x'));
    let holder = await workOn(b, queue, { prefetch: 3, args });
    await holder.until(3);
    for (const [broker, prefetch] of [
      [c, 4],
      [a, 10],
    ]) {
      const next = await workOn(broker, queue, { prefetch, args });
      await steady(() => next.messages.length, 0);
      await holder.leave();
      await steady(() => numbersOf(next), range(prefetch));
      expect(next.messages[0].fields.redelivered).toBe(true);
      holder = next;
    }
    await holder.ackAll();
    await steady(() => readyOn(queue, a, b, c), [0, 0, 0]);
  });

  test('a message that ends each consumer that borrows it reaches the delivery limit', async () => {
    const [queue, dead] = [nameOf('now'), nameOf('now')];
    const limit = { 'x-delivery-limit': 1, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': dead };
    const deaths = await workOn(a, dead);
    const channel = await declareOn(a, queue, { arguments: { ...args, ...limit } });
    await send(channel, queue, [0], inGroup('x'));
    for (const broker of [b, c]) {
      const worker = await workOn(broker, queue, { prefetch: 1, args: { ...args, ...limit } });
      await worker.until(1);
      await worker.leave();
    }
    await steady(() => numbersOf(deaths), [0]);
  });

  test('with busy consumers on three brokers, no group is in two hands or out of order', async () => {
    const queue = nameOf('now');
    const groups = range(12).map(() => ({ next: 0, holder: undefined, heldCount: 0 }));
    const faults = [];
    const takers = new Set();
    const channels = await Promise.all([a, b, b, c].map((broker) => declareOn(broker, queue, { arguments: args })));
    for (const channel of channels) {
      await channel.prefetch(3);
      await channel.consume(queue, (message) => {
        const group = groups[message.properties.headers['x-group-id']];
        if (Number(message.content) !== group.next++) faults.push(`${message.content} is out of order`);
        if (group.heldCount++ > 0 && group.holder !== channel) faults.push(`${message.content} is in a second hand`);
        group.holder = channel;
        takers.add(channel);
        setTimeout(() => {
          group.heldCount--;
          channel.ack(message);
        }, 5);
      });
    }
    await settle(a, b, c);
    await Promise.all(
      range(40).flatMap((n) => range(12).map((group) => send(channels[0], queue, [n], inGroup(group)))),
    );
    await expect.poll(() => groups.map(({ next, heldCount }) => next - heldCount)).toEqual(Array(12).fill(40));
    expect([faults, takers.size]).toEqual([[], 4]);
  });
});

describe('a single active consumer', () => {
  const args = { 'x-single-active-consumer': true };

  test('is one in the whole network, even when it is full, and another takes over in order', async () => {
    const queue = nameOf('late');
    const first = await workOn(c, queue, { prefetch: 5, args });
    await settle(a, b, c);
    const second = await workOn(a, queue, { prefetch: 50, args });
    await settle(a, b, c);
    await send(second.channel, queue, range(20));
    await steady(() => countsOf([first, second]), [5, 0]);
    first.channel.ack(first.messages[1], true);
    await first.until(7);
    await first.leave();
    await steady(() => numbersOf(second), range(18, 2));
  });

  test('gets the groups that were lent to a broker whose consumer now only stands by', async () => {
    const queue = nameOf('late');
    const grouped = { ...args, 'x-message-groups': true };
    const first = await workOn(c, queue, { prefetch: 5, args: grouped });
    await settle(a, b, c);
    const second = await workOn(a, queue, { prefetch: 50, args: grouped });
    await settle(a, b, c);
    await send(second.channel, queue, range(3), { headers: { 'x-group-id': 'x' } });
    await first.until(3);
    await first.leave();
    const standby = await workOn(c, queue, { prefetch: 5, args: grouped });
    await steady(() => [second, standby].map(numbersOf), [range(3), []]);
  });
});
