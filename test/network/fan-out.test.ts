import { describe, expect, test } from 'vitest';
import { KiB } from '../../src/config/units.ts';
import { collect, declareExchange, drain, openChannel, range, send, textsOf, uniqueName } from '../support/client.ts';
import { declareOn, nameOf, numbersOf, QUEUE_SETTINGS, readyOn, settle, sorted, workOn } from './clients.ts';
import { chain, ring, sharedNetwork } from './fixture.ts';

const REPLY_TO = 'amq.rabbitmq.reply-to';

// A ring of three with a tail: d is two hops from a and b.
const network = await sharedNetwork([...ring('a', 'b', 'c'), ...chain('c', 'd')], { config: QUEUE_SETTINGS });
const { a, b, c, d } = network.brokers;
const { steady } = network;

const settleAll = () => settle(a, b, c, d);

/** An exchange on every broker, and a channel on each. */
async function everywhere(type, options = {}) {
  const exchange = uniqueName(type);
  const channels = await Promise.all([a, b, c, d].map(openChannel));
  for (const channel of channels) await channel.assertExchange(exchange, type, options);
  return { exchange, channels };
}

async function bound(channel, exchange, key = '', args = {}, queue = nameOf('now')) {
  await channel.assertQueue(queue);
  await channel.bindQueue(queue, exchange, key, args);
  return queue;
}

async function publish(channel, exchange, key, bodies, options = {}) {
  for (const body of bodies)
    channel.publish(exchange, key, Buffer.isBuffer(body) ? body : Buffer.from(`${body}`), options);
  await channel.waitForConfirms();
}

async function isReturned(channel, exchange, key) {
  let returned = false;
  channel.once('return', () => (returned = true));
  await publish(channel, exchange, key, ['probe'], { mandatory: true });
  return returned;
}

describe('a publish reaches every matching logical queue once', () => {
  test('from any broker, and in its order', async () => {
    const { exchange, channels } = await everywhere('fanout');
    const inboxes = await Promise.all(
      channels.map(async (channel) => collect(channel, await bound(channel, exchange))),
    );
    await settleAll();
    await Promise.all(channels.map((channel, side) => publish(channel, exchange, '', range(100, side * 100))));
    const bySide = (inbox) => numbersOf(inbox).toSorted((x, y) => Math.floor(x / 100) - Math.floor(y / 100));
    await steady(() => inboxes.map(bySide), Array(4).fill(range(400)));
  });

  test('when the queue is on several brokers, with several bindings that match', async () => {
    const { exchange, channels } = await everywhere('topic');
    const queue = nameOf('now');
    for (const [side, key] of ['x.*', '*.y', '#'].entries()) await bound(channels[side + 1], exchange, key, {}, queue);
    await settleAll();
    for (const [side, channel] of channels.entries()) await publish(channel, exchange, 'x.y', range(10, side * 10));
    const worker = await workOn(a, queue);
    await steady(() => sorted(numbersOf(worker)), range(40));
  });

  test("through another broker's binding of a queue that is here too", async () => {
    const { exchange, channels } = await everywhere('direct');
    const queue = await bound(channels[3], exchange, 'key');
    await channels[0].assertQueue(queue);
    await settleAll();
    await publish(channels[0], exchange, 'key', range(5));
    await steady(async () => (await readyOn(queue, a, d)).reduce((sum, count) => sum + count), 5);
  });

  test.each([
    ['direct', ['red'], ['red'], ['blue']],
    ['topic', ['*.red.#'], ['big.red'], ['red']],
    [
      'headers',
      ['', { 'x-match': 'all', colour: 'red', size: 3 }],
      ['', { colour: 'red', size: 3 }],
      ['', { size: 3 }],
    ],
  ])('by the rules of a %s exchange', async (type, binding, match, miss) => {
    const { exchange, channels } = await everywhere(type);
    const inbox = await collect(channels[3], await bound(channels[3], exchange, ...binding));
    await settleAll();
    await publish(channels[0], exchange, miss[0], ['miss'], { headers: miss[1] });
    await publish(channels[0], exchange, match[0], ['match'], { headers: match[1] });
    await steady(() => textsOf(inbox.messages), ['match']);
    expect(inbox.messages[0].fields).toMatchObject({ exchange, routingKey: match[0], redelivered: false });
  });

  test('through a binding to an exchange that only the other broker has', async () => {
    const { exchange, channels } = await everywhere('fanout');
    const inner = await declareExchange(channels[3], 'topic');
    await channels[3].bindExchange(inner, exchange, '');
    const inbox = await collect(channels[3], await bound(channels[3], inner, 'yes'));
    await settleAll();
    for (const key of ['no', 'yes']) await publish(channels[0], exchange, key, [key]);
    await steady(() => textsOf(inbox.messages), ['yes']);
  });

  test('by its name alone', async () => {
    const queue = nameOf('now');
    const far = await declareOn(d, queue);
    await settleAll();
    await send(await openChannel(a), queue, range(10));
    await steady(() => readyOn(queue, d), [10]);
    expect(textsOf(await drain(far, queue)).map(Number)).toEqual(range(10));
  });
});

describe('demand', () => {
  test('a message crosses a link once for all the queues beyond it, and no link that leads to none', async () => {
    const { exchange, channels } = await everywhere('fanout');
    const queues = await Promise.all(range(40).map((index) => bound(channels[2 + (index % 2)], exchange)));
    await settleAll();
    const links = ['ac', 'cd', 'ab', 'bc'].map(([one, other]) => network.link(one, other));
    const totals = () => links.map(({ bytes }) => bytes.toListener + bytes.toDialer);
    const before = totals();
    await publish(channels[0], exchange, '', Array(100).fill(Buffer.alloc(20 * KiB)));
    await steady(async () => [...(await readyOn(queues[0], c)), ...(await readyOn(queues[39], d))], [100, 100]);
    const copies = totals().map((total, index) => Math.round((total - before[index]) / (100 * 20 * KiB)));
    expect(copies).toEqual([1, 1, 0, 0]);
  });

  test('counts for a mandatory publish, until the binding or the queue goes', async () => {
    const { exchange, channels } = await everywhere('direct');
    const queue = await bound(channels[3], exchange, 'key');
    const returns = async () => {
      await settleAll();
      return [await isReturned(channels[0], exchange, 'key'), await isReturned(channels[0], '', queue)];
    };
    expect(await returns()).toEqual([false, false]);
    await channels[3].unbindQueue(queue, exchange, 'key');
    expect(await returns()).toEqual([true, false]);
    await channels[3].deleteQueue(queue);
    expect(await returns()).toEqual([true, true]);
  });

  test('keeps a message from the alternate exchange', async () => {
    const { exchange, channels } = await everywhere('direct', { alternateExchange: 'amq.fanout' });
    const wanted = await collect(channels[3], await bound(channels[3], exchange, 'key'));
    const rest = await collect(channels[1], await bound(channels[1], 'amq.fanout'));
    await settleAll();
    for (const key of ['key', 'other']) await publish(channels[0], exchange, key, [key]);
    await steady(() => [wanted, rest].map(({ messages }) => textsOf(messages)), [['key'], ['other']]);
  });
});

test.each(['an exclusive queue', 'direct reply-to'])('replies come back across brokers through %s', async (kind) => {
  const queue = nameOf('now');
  const server = await declareOn(d, queue);
  await server.consume(queue, ({ content, properties }) => server.sendToQueue(properties.replyTo, content), {
    noAck: true,
  });
  await settleAll();
  // Each reply queue is brand new, so the news of it must not be overtaken by the request.
  for (const number of range(10)) {
    const client = await openChannel(a);
    const replyTo = kind === 'direct reply-to' ? REPLY_TO : (await client.assertQueue('', { exclusive: true })).queue;
    const replies = await collect(client, replyTo);
    client.sendToQueue(queue, Buffer.from(`${number}`), { replyTo });
    expect(textsOf(await replies.until(1))).toEqual([`${number}`]);
  }
});
