import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { connect, openChannel, range, send } from '../support/client.ts';
import { numbersOf, queueWith, untilTime, useBroker } from './setup.ts';

const broker = useBroker();

const RETRY_MS = 8;
const GROUPS = [undefined, 'a', 'a', 'a', 'b', 'b', 'c', 'd', 'e'];
const ACTIONS = { publish: 6, ack: 9, requeue: 3, discard: 1, consume: 2, cancel: 1, get: 2, close: 1, rest: 1 };
const STEP = fc.tuple(
  fc.oneof(...Object.entries(ACTIONS).map(([name, weight]) => ({ arbitrary: fc.constant(name), weight }))),
  fc.noBias(fc.nat()),
  fc.noBias(fc.nat()),
);

/**
 * What a client may observe of a queue with groups. A message is ready, has a `holder`, or has a `rest` whose end is
 * known only to lie between two times. So the model judges each delivery, and does not predict it.
 */
class Model {
  messages = [];
  readonly consumers = new Set();
  readonly faults: string[] = [];
  step = 0;
  deliveryCount = 0;

  constructor(private readonly hasRetry: boolean) {}

  groupOf(message) {
    return message.group === undefined ? [message] : this.messages.filter(({ group }) => group === message.group);
  }

  heldBy(holder) {
    return this.messages.filter((message) => message.holder === holder);
  }

  delivered(delivery, holder) {
    const [id] = numbersOf([delivery]);
    const message = this.messages.find((each) => each.id === id);
    const fail = (what) => this.faults.push(`step ${this.step}: message ${id} ${what}`);
    if (message === undefined || message.holder) return fail('was not ready');
    let group = this.groupOf(message);
    // A rest can end while this step is on its way to the broker, which then acts without knowing of the step.
    if (group.some(({ rest }) => rest?.step < this.step)) {
      group = group.filter((other) => other === message || other.changedIn < this.step);
    }
    const precedes = (other) => (other.priority - message.priority || id - other.id) > 0;
    if (group.some((other) => other.holder && other.holder !== holder)) fail('went to a second consumer');
    if (group.some((other) => !other.holder && precedes(other))) fail('overtook another');
    if (group.some(({ rest }) => rest?.earliestEndMs > Date.now())) fail('came during a retry delay');
    if (this.heldBy(holder).length >= holder.prefetch) fail('exceeded the prefetch');
    if (!this.hasRetry && delivery.fields.redelivered !== Boolean(message.delivery)) fail('has the wrong flag');
    Object.assign(message, { holder, delivery, rest: undefined });
    this.deliveryCount++;
  }

  /** The ready messages that one of `takers` could have now. */
  idleFor(takers) {
    const free = [...takers].filter((taker) => this.heldBy(taker).length < taker.prefetch);
    const suits = (message, taker) =>
      this.groupOf(message).every(({ rest, holder }) => !rest && (!holder || holder === taker));
    return this.messages
      .filter((message) => !message.holder && free.some((taker) => suits(message, taker)))
      .map(({ id }) => id);
  }

  returned(message, isRejected: boolean) {
    const rest = isRejected && this.hasRetry ? { step: this.step, earliestEndMs: Date.now() + RETRY_MS } : undefined;
    Object.assign(message, { holder: undefined, rest, changedIn: this.step });
  }

  settled(message) {
    this.messages = this.messages.filter((other) => other !== message);
  }
}

async function play(seed: number, maxPriority: number, hasRetry: boolean) {
  const publisher = await openChannel(broker);
  const retry = hasRetry ? { 'x-retry-delay': RETRY_MS, 'x-retry-max-delay': RETRY_MS } : {};
  const queue = await queueWith(publisher, { 'x-message-groups': true, 'x-max-priority': maxPriority, ...retry });
  const connections = await Promise.all(range(3).map(() => connect(broker)));
  const channels = await Promise.all(connections.map((connection) => openChannel(connection)));
  const model = new Model(hasRetry);
  let nextId = 0;

  const pick = (list, n) => list[n % list.length];
  const withHeld = (act) => (n) => {
    const message = pick(
      model.messages.filter(({ holder }) => holder),
      n,
    );
    if (message) act(message, message.holder.channel);
  };
  const actions = {
    async publish(a, b) {
      const [group, priority] = [pick(GROUPS, a), b % (maxPriority + 1)];
      const ids = range(1 + ((b >> 4) % 2), nextId);
      nextId += ids.length;
      model.messages.push(...ids.map((id) => ({ id, group, priority, changedIn: model.step })));
      await send(publisher, queue, ids, { priority, headers: { 'x-group-id': group } });
    },
    ack: withHeld((message, channel) => {
      model.settled(message);
      channel.ack(message.delivery);
    }),
    discard: withHeld((message, channel) => {
      model.settled(message);
      channel.reject(message.delivery, false);
    }),
    requeue: withHeld((message, channel) => {
      model.returned(message, true);
      channel.reject(message.delivery, true);
    }),
    async consume(a, b) {
      if (model.consumers.size === 4) return;
      const channel = pick(channels, a);
      const consumer = { channel, prefetch: 1 + (b % 4), tag: `consumer-${model.step}` };
      const receive = (delivery) => channels.includes(channel) && model.delivered(delivery, consumer);
      await channel.prefetch(consumer.prefetch);
      await channel.consume(queue, receive, { consumerTag: consumer.tag, priority: (b >> 4) % 2 });
      model.consumers.add(consumer);
    },
    async cancel(a) {
      const consumer = pick([...model.consumers], a);
      model.consumers.delete(consumer);
      await consumer?.channel.cancel(consumer.tag);
    },
    async get(a) {
      const fetcher = { channel: pick(channels, a), prefetch: 1 };
      const available = model.idleFor([fetcher]);
      const delivery = await fetcher.channel.get(queue);
      if (delivery) model.delivered(delivery, fetcher);
      else expect(available).toEqual([]);
    },
    async close(a) {
      const index = a % channels.length;
      const channel = channels[index];
      channels[index] = await openChannel(connections[index]);
      for (const consumer of model.consumers) if (consumer.channel === channel) model.consumers.delete(consumer);
      for (const message of model.messages) if (message.holder?.channel === channel) model.returned(message, false);
      await channel.close();
    },
    rest: () => hasRetry && untilTime(Date.now() + RETRY_MS + 1),
  };

  async function run(name: string, a = 0, b = 0) {
    model.step++;
    await actions[name](a, b);
    // First without asking the queue anything, since a question would wake one that had missed its moment.
    const idle = () => (model.faults.length > 0 ? [] : model.idleFor(model.consumers));
    await expect.poll(idle, { interval: 1, message: `step ${model.step}` }).toEqual([]);
    const askedAtMs = Date.now();
    for (const _ of range(2)) await Promise.all(channels.map((channel) => channel.checkQueue(queue)));
    for (const message of model.messages.filter(({ rest }) => rest)) {
      message.rest.latestEndMs ??= Date.now() + RETRY_MS + 1;
      if (message.rest.latestEndMs < askedAtMs) message.rest = undefined;
    }
    expect(model.faults).toEqual([]);
  }

  for (const step of await fc.sample(STEP, { seed, numRuns: 500 })) await run(...step);
  await run('consume');
  while (model.messages.length > 0) await run(model.messages.some(({ holder }) => holder) ? 'ack' : 'rest');
  expect(model.deliveryCount).toBeGreaterThan(150);
  expect(await publisher.deleteQueue(queue)).toEqual({ messageCount: 0 });
}

it.each([
  { seed: 1, maxPriority: 0, hasRetry: false },
  { seed: 2, maxPriority: 2, hasRetry: false },
  { seed: 3, maxPriority: 0, hasRetry: true },
  { seed: 4, maxPriority: 2, hasRetry: true },
])('gives each group to one consumer at a time, in order, and never idles: %j', ({ seed, maxPriority, hasRetry }) =>
  play(seed, maxPriority, hasRetry),
);
