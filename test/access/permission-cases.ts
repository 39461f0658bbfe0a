// What AMQP allows a user with given permissions. The same cases run against Leveret and against RabbitMQ.
import type { ConfirmChannel } from 'amqplib';
import { connect, openChannel, uniqueName } from '../support/client.ts';
import { type Admin, EVERYTHING as ALL, createUser, type Rights } from './fixture.ts';

const BODY = Buffer.from('body');

interface Case {
  name: string;
  /** What is left out is not granted. */
  rights: Rights;
  /** For the exchange `topics`. */
  topic?: { write: string; read: string };
  tags?: string;
  act(channel: ConfirmChannel, user: string, vhost: string): Promise<unknown>;
  /** The start of the reply text, with the vhost as V and the user as U. Absent if it is allowed. */
  refusal?: string;
}

const denied = (right: string, resource: string) =>
  `ACCESS_REFUSED - ${right} access to ${resource} in vhost 'V' refused for user 'U'`;
const deniedTopic = (right: string, key: string) => denied(right, `topic '${key}' in exchange 'topics'`);

function publish(channel: ConfirmChannel, exchange: string, key: string, options = {}) {
  channel.publish(exchange, key, BODY, options);
  return channel.waitForConfirms();
}

/** The action is allowed with exactly these rights, and refused for want of each one of them. */
function needs(name: string, act: Case['act'], ...needed: [keyof Rights, string, string][]): Case[] {
  const exactly = Object.fromEntries(needed.map(([right, , resource]) => [right, `^${resource}$`]));
  return [
    { name: `${name} is allowed with only what it needs`, rights: exactly, act },
    ...needed.map(([right, kind, resource]) => ({
      name: `${name} needs ${right} on the ${kind}`,
      rights: { ...ALL, [right]: `^(?!${resource}$)` },
      act,
      refusal: denied(right, `${kind} '${resource}'`),
    })),
  ];
}

const withAlternate = { alternateExchange: 'direct' };
const withDeadLetters = { deadLetterExchange: 'direct' };
const ownKeys = { write: '^{username}\\.', read: '^{vhost}\\.' };

// biome-ignore format: a table
export const CASES: Case[] = [
  ...needs('exchange.declare', (c) => c.assertExchange('new', 'direct'), ['configure', 'exchange', 'new']),
  ...needs('a repeated exchange.declare', (c) => c.assertExchange('direct', 'direct'), ['configure', 'exchange', 'direct']),
  ...needs('an alternate exchange', (c) => c.assertExchange('alt', 'direct', withAlternate).then(() => c.deleteExchange('alt')),
    ['configure', 'exchange', 'alt'], ['read', 'exchange', 'alt'], ['write', 'exchange', 'direct']),
  ...needs('exchange.delete', (c) => c.deleteExchange('missing'), ['configure', 'exchange', 'missing']),
  ...needs('exchange.bind', (c) => c.bindExchange('direct', 'topics', 'k'), ['write', 'exchange', 'direct'], ['read', 'exchange', 'topics']),
  ...needs('exchange.unbind', (c) => c.unbindExchange('direct', 'topics', 'k'), ['write', 'exchange', 'direct'], ['read', 'exchange', 'topics']),
  ...needs('queue.declare', (c) => c.assertQueue('new'), ['configure', 'queue', 'new']),
  ...needs('a repeated queue.declare', (c) => c.assertQueue('queue'), ['configure', 'queue', 'queue']),
  ...needs('a dead-letter exchange', (c) => c.assertQueue('dying', withDeadLetters).then(() => c.deleteQueue('dying')),
    ['configure', 'queue', 'dying'], ['read', 'queue', 'dying'], ['write', 'exchange', 'direct']),
  ...needs('queue.delete', (c) => c.deleteQueue('missing'), ['configure', 'queue', 'missing']),
  ...needs('queue.bind', (c) => c.bindQueue('queue', 'direct', 'k'), ['write', 'queue', 'queue'], ['read', 'exchange', 'direct']),
  ...needs('queue.unbind', (c) => c.unbindQueue('queue', 'direct', 'k'), ['write', 'queue', 'queue'], ['read', 'exchange', 'direct']),
  ...needs('queue.purge', (c) => c.purgeQueue('queue'), ['read', 'queue', 'queue']),
  ...needs('basic.get', (c) => c.get('queue'), ['read', 'queue', 'queue']),
  ...needs('basic.consume', (c) => c.consume('queue', () => {}), ['read', 'queue', 'queue']),
  ...needs('basic.publish', (c) => publish(c, 'direct', 'k'), ['write', 'exchange', 'direct']),
  ...needs('the default exchange', (c) => publish(c, '', 'queue'), ['write', 'exchange', 'amq.default']),

  { name: 'a passive queue.declare needs nothing', rights: {}, act: (c) => c.checkQueue('queue') },
  { name: 'a passive exchange.declare needs nothing', rights: {}, act: (c) => c.checkExchange('direct') },
  { name: 'a server-named queue is checked under its name', rights: { configure: '^amq\\.gen-' }, act: (c) => c.assertQueue('', { exclusive: true }) },
  { name: 'a server-named queue needs configure', rights: {}, act: (c) => c.assertQueue('', { exclusive: true }), refusal: "ACCESS_REFUSED - configure access to queue 'amq.gen-" },
  { name: 'an expression matches anywhere in a name', rights: { read: 'ueu' }, act: (c) => c.get('queue') },
  { name: 'a refusal hides that the queue is missing', rights: {}, act: (c) => c.get('missing'), refusal: denied('read', "queue 'missing'") },
  { name: 'a refusal hides that the exchange is missing', rights: {}, act: (c) => publish(c, 'missing', ''), refusal: denied('write', "exchange 'missing'") },
  { name: 'the default exchange as a dead-letter exchange is amq.default', rights: { ...ALL, write: 'direct' },
    act: (c) => c.assertQueue('dying', { deadLetterExchange: '' }), refusal: denied('write', "exchange 'amq.default'") },
  { name: 'the default exchange as an alternate is amq.default', rights: { ...ALL, write: 'direct' },
    act: (c) => c.assertExchange('alt', 'direct', { alternateExchange: '' }), refusal: denied('write', "exchange 'amq.default'") },
  { name: 'an exchange that passed does not open the next', rights: { write: '^direct$' },
    act: (c) => publish(c, 'direct', 'k').then(() => publish(c, 'topics', 'k')), refusal: denied('write', "exchange 'topics'") },
  { name: 'direct reply-to needs no rights to consume', rights: {}, act: (c) => c.consume('amq.rabbitmq.reply-to', () => {}, { noAck: true }) },

  { name: 'user_id may be the own name', rights: ALL, act: (c, user) => publish(c, 'direct', 'k', { userId: user }) },
  { name: "user_id may not be another's", rights: ALL, tags: 'administrator', act: (c) => publish(c, 'direct', 'k', { userId: 'other' }),
    refusal: "PRECONDITION_FAILED - user_id property set to 'other' but authenticated user was 'U'" },
  { name: "an impersonator may set another's user_id", rights: ALL, tags: 'impersonator', act: (c) => publish(c, 'direct', 'k', { userId: 'other' }) },

  { name: 'a topic may be written under {username}', rights: ALL, topic: ownKeys, act: (c, user) => publish(c, 'topics', `${user}.a`) },
  { name: 'a key that passed does not open the next', rights: ALL, topic: ownKeys,
    act: (c, user) => publish(c, 'topics', `${user}.a`).then(() => publish(c, 'topics', 'other.a')), refusal: deniedTopic('write', 'other.a') },
  { name: 'topic permissions leave other exchanges open', rights: ALL, topic: ownKeys, act: (c) => publish(c, 'amq.topic', 'other.a') },
  { name: 'topic permissions do not replace write', rights: {}, topic: ownKeys,
    act: (c, user) => publish(c, 'topics', `${user}.a`), refusal: denied('write', "exchange 'topics'") },
  ...['CC', 'BCC'].map((header) => ({ name: `${header} is a topic too`, rights: ALL, topic: ownKeys,
    act: (c, user) => publish(c, 'topics', `${user}.a`).then(() => publish(c, 'topics', `${user}.a`, { [header]: ['other.a'] })),
    refusal: deniedTopic('write', 'other.a') })),
  { name: 'a topic may be bound under {vhost}', rights: ALL, topic: ownKeys, act: (c, _, vhost) => c.bindQueue('queue', 'topics', `${vhost}.#`) },
  { name: 'queue.bind needs the topic', rights: ALL, topic: ownKeys, act: (c) => c.bindQueue('queue', 'topics', '#'), refusal: deniedTopic('read', '#') },
  { name: 'queue.unbind needs the topic', rights: ALL, topic: ownKeys, act: (c) => c.unbindQueue('queue', 'topics', '#'), refusal: deniedTopic('read', '#') },
  { name: 'exchange.bind needs the topic', rights: ALL, topic: ownKeys, act: (c) => c.bindExchange('direct', 'topics', '#'), refusal: deniedTopic('read', '#') },
  { name: 'an empty topic permission allows no key', rights: ALL, topic: { write: '', read: '' }, act: (c) => publish(c, 'topics', 'k'), refusal: deniedTopic('write', 'k') },
];

/** Declares what the cases expect to find, in a vhost that guest may use. */
export async function furnish(admin: Admin, vhost: string) {
  await admin.put(['queues', vhost, 'queue'], { durable: true });
  await admin.put(['exchanges', vhost, 'direct'], { type: 'direct', durable: true });
  await admin.put(['exchanges', vhost, 'topics'], { type: 'topic', durable: true });
}

/** Gives the reply text, in the form of `refusal`, or undefined if the action was allowed. */
export async function refusalOf(admin: Admin, vhost: string, { rights, topic, tags, act }: Case) {
  const user = await createUser(admin, { name: uniqueName('user'), vhost, rights, tags });
  if (topic) await admin.put(['topic-permissions', vhost, user.name], { exchange: 'topics', ...topic });
  const channel = await openChannel(await connect(user));
  const failure = new Promise<Error>((resolve) => channel.once('error', resolve));
  const error = await act(channel, user.name, vhost).then(
    () => undefined,
    () => failure,
  );
  return error?.message
    .replace(/^.*?with message "/, '')
    .replaceAll(vhost, 'V')
    .replaceAll(user.name, 'U');
}
