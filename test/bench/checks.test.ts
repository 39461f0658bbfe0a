import { describe, expect, onTestFinished, test } from 'vitest';
import { Run } from '../../native-bench/run.ts';
import { parseEndpoint } from '../../native-bench/wire/endpoint.ts';
import { parseWorkload } from '../../native-bench/workload.ts';
import { decodeProperties, encodeProperties } from '../../src/codec/properties.ts';
import { type Faults, startFaultyBroker } from './faulty-broker.ts';

/** A backlog has a fixed number of messages, so these runs do not depend on the machine's speed. */
const BACKLOG = { backlog: 600, confirms: 50 };
const quiet = { onStatus() {}, onLeftBehind() {} };

async function start(fields, faults: Faults = {}, { timeoutMs = 30_000, measureMs = 0 } = {}) {
  const broker = await startFaultyBroker(faults);
  onTestFinished(broker.close);
  const timing = { warmupMs: 0, measureMs, timeoutMs };
  const interruption = new AbortController();
  const run = new Run(parseWorkload('test', fields), parseEndpoint(broker.url, ''), timing, quiet);
  return { ...broker, interruption, result: run.perform(interruption.signal) };
}

const at = (target, change) => (message, index) => (index === target ? change(message) : [message]);

function flip(bytes, index) {
  const copy = Buffer.from(bytes);
  copy[(index + copy.length) % copy.length] ^= 1;
  return copy;
}

function delay(target, places) {
  let held = [];
  return (message, index) => {
    if (index === target) held = [message];
    return index === target ? [] : index === target + places ? [message, ...held] : [message];
  };
}

describe('a correct broker', () => {
  test.each([
    { size: 16 },
    { exchange: 'fanout', queues: 3, publishers: 2 },
    { exchange: 'topic', queues: 7, publishers: 3, unique_keys: true, headers: 3, persistent: true },
    { queues: 2, publishers: 5, consumers: 3, ack_every: 7 },
    { queues: 20, consumers: 2, channels_per_connection: 6 },
    { size: [17, 4088, 4089, 4091, 4092, 30_000] },
  ])('passes with %j, and is left with nothing', async (fields) => {
    const { result, queues, exchanges } = await start({ ...BACKLOG, ...fields });
    expect(await result).toHaveLength(2);
    expect(queues.size + exchanges.size).toBe(0);
  });

  test('may confirm out of order and several at once', async () => {
    const confirm = (ack) =>
      [[{ ...ack, multiple: true }], [], [ack], [{ ...ack, deliveryTag: ack.deliveryTag - 2 }], [ack]][
        ack.deliveryTag % 5
      ];
    await expect((await start(BACKLOG, { confirm })).result).resolves.toHaveLength(2);
  });

  test('may add a header', async () => {
    const tamper = (message) => {
      const properties = decodeProperties(message.properties, 0, message.properties.length);
      properties.headers.set('x-seen', { type: 't', value: true });
      return [{ ...message, properties: encodeProperties(properties) }];
    };
    await expect((await start({ ...BACKLOG, headers: 2 }, { tamper })).result).resolves.toHaveLength(2);
  });
});

describe('the load', () => {
  test('has one ack frame for each message when each is acked', async () => {
    const { result, seen } = await start({ ...BACKLOG, ack_every: 1 });
    await result;
    const expected = Array.from({ length: 600 }, (_, index) => [index + 1, false]);
    expect(seen.acks.map(({ deliveryTag, multiple }) => [deliveryTag, multiple])).toEqual(expected);
  });

  test('acks in steps, and the remainder at the end', async () => {
    const { result, seen } = await start({ ...BACKLOG, ack_every: 250 });
    await result;
    expect(seen.acks).toMatchObject([250, 500, 600].map((deliveryTag) => ({ deliveryTag, multiple: true })));
  });

  test('repeats no unique key and no message id', async () => {
    const { result, seen } = await start({
      ...BACKLOG,
      exchange: 'topic',
      publishers: 2,
      unique_keys: true,
      headers: 1,
    });
    await result;
    expect(new Set(seen.messages.map(({ routingKey }) => routingKey)).size).toBe(600);
    expect(new Set(seen.messages.map(({ properties }) => properties.toString('hex'))).size).toBe(600);
  });

  test('shares connections among channels', async () => {
    const { result, seen } = await start({ ...BACKLOG, queues: 10, channels_per_connection: 4 });
    await result;
    const [declaring, publishing, consuming, deleting] = [1, 1, 3, 1];
    expect(seen.connections).toBe(declaring + publishing + consuming + deleting);
  });

  test.each([
    ['window', { window: 30 }, { tamper: () => [] }],
    ['confirms in flight', { confirms: 30 }, { confirm: () => [] }],
  ])('stops at its %s, and a broker that goes no further has stalled', async (_, fields, faults) => {
    const { result, seen } = await start(fields, faults, { timeoutMs: 2000, measureMs: 600_000 });
    await expect(result).rejects.toThrow(/stalled/);
    expect(seen.messages).toHaveLength(30);
  });

  test('keeps publishing when it is paced', async () => {
    const { result, seen, interruption } = await start({ rate: 2000 }, {}, { measureMs: 600_000 });
    await expect.poll(() => seen.messages.length).toBeGreaterThan(100);
    interruption.abort(new Error('interrupted'));
    await expect(result).rejects.toThrow('interrupted');
  });

  test('deletes what it made when it is interrupted', async () => {
    const fields = { exchange: 'fanout', queues: 3, window: 10 };
    const { result, seen, queues, exchanges, interruption } = await start(fields, {}, { measureMs: 600_000 });
    await expect.poll(() => seen.messages.length).toBeGreaterThan(100);
    interruption.abort(new Error('interrupted'));
    await expect(result).rejects.toThrow('interrupted');
    expect(queues.size + exchanges.size).toBe(0);
  });
});

describe('a run fails on', () => {
  const body = (change) => at(5, (message) => [{ ...message, body: change(message.body) }]);
  const all = (change) => (message) => [{ ...message, ...change(message) }];
  const toQueue1 = (message) => [message, { ...message, queue: message.queue.replace(/0$/, '1') }];
  const cut = (bytes) => Buffer.concat([bytes.subarray(0, 50), bytes.subarray(51)]);

  test.each([
    ['a lost message', {}, at(5, () => []), /message 6 .* when 5 was due/],
    ['a copy lost in fan-out', { exchange: 'fanout', queues: 3 }, at(7, () => []), /0001: message 3 .* when 2 was due/],
    ['a repeated message', {}, at(5, (message) => [message, message]), /message 5 .* repeated/],
    ['a repeated last message', {}, at(599, (message) => [message, message]), /message 599 .* repeated/],
    ['a repeat to a competing consumer', { consumers: 2 }, at(5, (message) => [message, message]), /5 .* repeated/],
    ['reordered messages', {}, delay(5, 1), /message 6 .* reordered/],
    ['reordering among competing consumers', { consumers: 2 }, delay(5, 9), /message 5 .* reordered/],
    ['a message in the wrong queue', { queues: 2 }, at(4, toQueue1), /message 4 .* wrong queue/],
    ['a changed first byte', {}, body((bytes) => flip(bytes, 0)), /corrupted/],
    ['a changed last byte', {}, body((bytes) => flip(bytes, -1)), /corrupted/],
    ['a changed last byte of a long body', { size: 9000 }, body((bytes) => flip(bytes, -1)), /5 .* corrupted/],
    ['a byte missing from the middle', {}, body(cut), /message 5 .* wrong length/],
    ['an empty body', {}, body(() => Buffer.alloc(0)), /wrong length/],
    [
      'changes in the middle',
      {},
      (message, n) => [{ ...message, body: n > 0 ? flip(message.body, 99) : message.body }],
      /corrupted body/,
    ],
    [
      'changes in a later frame',
      { size: 9000 },
      all((message) => ({ body: flip(message.body, 8500) })),
      /corrupted body/,
    ],
    [
      'changed properties',
      { headers: 1 },
      all((message) => ({ properties: flip(message.properties, -9) })),
      /properties/,
    ],
    ['a changed routing key', {}, all(() => ({ routingKey: 'other' })), /routing key/],
  ])('%s, and still cleans up', async (_, fields, tamper, complaint) => {
    const { result, queues } = await start({ ...BACKLOG, ...fields }, { tamper });
    await expect(result).rejects.toThrow(complaint);
    expect(queues.size).toBe(0);
  });

  test.each([
    ['a lost last message', {}, 599],
    ['a message lost among competing consumers', { consumers: 2 }, 5],
  ])('%s', async (_, fields, index) => {
    const { result } = await start({ ...BACKLOG, ...fields }, { tamper: at(index, () => []) }, { timeoutMs: 2000 });
    await expect(result).rejects.toThrow(/lost messages.* 1 deliveries and 0 confirms still due/);
  });

  test.each([
    ['a nack', { confirm: (ack) => [{ ...ack, name: 'basic.nack' }] }, /basic.nack/],
    ['a repeated confirm', { confirm: (ack) => [ack, ack] }, /confirmed twice/],
    ['a confirm for nothing', { confirm: (ack) => [{ ...ack, deliveryTag: 9999 }] }, /never sent/],
    ['messages left in a queue', { leftOver: 2 }, /still held 2 messages/],
  ])('%s', async (_, faults, complaint) => {
    await expect((await start(BACKLOG, faults)).result).rejects.toThrow(complaint);
  });
});
