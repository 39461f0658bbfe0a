// Makes the same calls to Leveret and to RabbitMQ's management plugin, and compares the answers.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { apiOf, EVERYTHING, letter, send } from '../http/fixture.ts';
import { startBroker } from '../support/broker.ts';
import { collect, openChannel } from '../support/client.ts';
import { startRabbitMq } from '../support/rabbitmq.ts';

const [leveret, rabbit] = await Promise.all([startBroker(), startRabbitMq({ plugins: ['management'] })]);
afterAll(() => Promise.all([leveret.dispose(), rabbit.dispose()]));
const [ours, theirs] = [apiOf(leveret), apiOf(rabbit)];

const PUBLISH = 'POST exchanges/v/amq.default/publish';
const GET = { count: 5, ackmode: 'ack_requeue_false', encoding: 'auto' };
const QUEUE = 'columns=name,vhost,durable,auto_delete,exclusive,type';
const PROPERTIES = {
  delivery_mode: 2,
  message_id: 'm',
  timestamp: 5,
  headers: { a: 1, b: [1.5, true], c: { d: 'é' } },
};
/** Marks a refusal whose reason Leveret words in its own way. The status and the error are still compared. */
const OWN_WORDS = true;

const STEPS: [call: string, body?: unknown, hasOwnWords?: boolean][] = [
  ['GET whoami'],
  ['PUT vhosts/v'],
  ['PUT vhosts/v', { description: 'd', tags: 'a,b' }],
  ['GET vhosts/v?columns=name,description,tags,metadata,default_queue_type,tracing'],
  ['GET vhosts/v/permissions'],
  ['PUT queues/v/q', { durable: true, arguments: { 'x-max-length': 5 } }],
  ['PUT queues/v/q', { durable: true, arguments: { 'x-max-length': 5 } }],
  ['PUT queues/v/q', { durable: false }],
  ['PUT queues/v/q2', { durable: 'true', arguments: [] }],
  ['PUT queues/v/bad', '{x'],
  ['PUT queues/v/bad', { durable: 'x' }, OWN_WORDS],
  ['PUT queues/v/amq.q', {}, OWN_WORDS],
  ['PUT queues/missing/q', {}],
  [`GET queues/v/q?${QUEUE}`],
  [`GET queues/v?${QUEUE}&sort=name&sort_reverse=true`],
  [`GET queues/v?${QUEUE}&page=2&page_size=1`],
  [`GET queues/v?${QUEUE}&page=1&name=Q2`],
  [`GET queues/v?${QUEUE}&page=1&name=%5EQ%24&use_regex=true`],
  [`GET queues/v?${QUEUE}&page=1&name=nothing`],
  ['GET queues/v?page=9'],
  ['GET queues/v?page=1&page_size=501'],
  ['GET queues/v/missing'],
  ['PUT exchanges/v/e', { type: 'topic', durable: true }],
  ['PUT exchanges/v/e', { type: 'direct', durable: true }],
  ['PUT exchanges/v/e2', {}],
  ['PUT exchanges/v/e3', { type: 'nonsense' }],
  ['GET exchanges/v/e2?columns=name,type,durable,auto_delete,internal,arguments'],
  ['DELETE exchanges/v/amq.direct', undefined, OWN_WORDS],
  ['POST bindings/v/e/e/q/q', { routing_key: 'a.#/b ~_%é' }],
  ['POST bindings/v/e/e/q/q', {}],
  ['POST bindings/v/e/e/e/e2', { routing_key: 'x' }],
  ['POST bindings/v/e/e/q/missing', {}],
  ['GET bindings/v'],
  ['GET queues/v/q/bindings'],
  ['GET exchanges/v/e2/bindings/destination'],
  ['DELETE exchanges/v/e?if-unused=true'],
  ['DELETE bindings/v/e/e/q/q/~'],
  ['DELETE bindings/v/e/e/q/q/~'],
  [PUBLISH, letter('q', 'héllo', PROPERTIES)],
  [PUBLISH, { ...letter('q', '/w==', { priority: 1 }), payload_encoding: 'base64' }],
  [PUBLISH, letter('nowhere')],
  [PUBLISH, letter('q', '', { user_id: 'other' })],
  [PUBLISH, { ...letter('q'), payload: undefined }],
  ['POST exchanges/v/missing/publish', letter('q')],
  ['DELETE queues/v/q?if-empty=true'],
  ['POST queues/v/q/get', { ...GET, ackmode: 'reject_requeue_true', count: 1, truncate: 3 }],
  ['POST queues/v/q/get', GET],
  ['POST queues/v/missing/get', GET],
  ['DELETE queues/v/q/contents'],
  ['PUT policies/v/p', { pattern: '^q', definition: { 'max-length': 9 } }],
  ['PUT policies/v/p', { pattern: '^q', definition: { 'max-length': 8 }, 'apply-to': 'queues', priority: 2 }],
  ['PUT policies/v/bad', { pattern: '^q', definition: { nonsense: 9 } }, OWN_WORDS],
  ['PUT operator-policies/v/op', { pattern: '^q', definition: { 'max-length': 3 }, 'apply-to': 'queues' }],
  ['GET policies/v'],
  ['GET operator-policies/v/op'],
  ['DELETE policies/v/missing'],
  ['PUT vhost-limits/v/max-queues', { value: 50 }],
  ['GET vhost-limits/v'],
  ['GET parameters'],
  ['PUT users/u', { password: 'p' }],
  ['PUT users/u', { password_hash: 'sTRjyOI89A5rq6LzaZP/Kmx4VY7Oa5VhKIZvm8nm57X7/nxN', tags: 'management' }],
  ['PUT user-limits/u/max-connections', { value: 5 }],
  ['GET users/u'],
  ['GET user-limits'],
  ['PUT permissions/v/u', EVERYTHING],
  ['PUT permissions/v/u', { configure: '' }],
  ['PUT permissions/v/missing', EVERYTHING],
  ['PUT topic-permissions/v/u', { exchange: 'e', write: 'a', read: 'b' }],
  ['GET topic-permissions/v/u'],
  ['GET users/u/permissions'],
  ['DELETE topic-permissions/v/u/e'],
  ['GET topic-permissions/v/u'],
  ['PUT cluster-name', { name: 'warren' }],
  ['GET cluster-name'],
  ['GET health/checks/alarms'],
  ['GET health/checks/certificate-expiration/1/eons'],
  ['GET aliveness-test/v'],
  ['POST users/bulk-delete', { users: ['u'] }],
  ['DELETE vhosts/v'],
  ['DELETE vhosts/v'],
];

/** What these tools send, as read from their source. `columns` is added, and names the fields that they read. */
const TOOLS: Record<string, typeof STEPS> = {
  "Terraform's provider": [
    ['PUT vhosts/tf', { description: 'd', tags: '', tracing: false, default_queue_type: 'classic' }],
    ['GET vhosts/tf?columns=name,description,tracing,default_queue_type'],
    ['GET vhost-limits/tf'],
    ['DELETE vhost-limits/tf/max-connections'],
    ['PUT users/tf', { name: '', tags: [], password: 'p' }],
    ['GET users/tf?columns=name,tags'],
    ['PUT exchanges/tf/e', { type: 'headers', durable: true, auto_delete: false, arguments: {} }],
    ['PUT queues/tf/q', { type: '', durable: true, auto_delete: false, arguments: {} }],
    [
      'POST bindings/tf/e/e/q/q',
      {
        source: 'e',
        vhost: '',
        destination: 'q',
        destination_type: 'queue',
        routing_key: '#',
        arguments: {},
        properties_key: '',
      },
    ],
    ['GET bindings/tf/e/e/q/q'],
    ['DELETE bindings/tf/e/e/q/q/%2523'],
    [
      'PUT policies/tf/p',
      { vhost: 'tf', name: 'p', pattern: '.*', 'apply-to': 'all', priority: 0, definition: { expires: 90000 } },
    ],
    ['GET policies/tf/p'],
    ['DELETE permissions/tf/tf'],
    ['DELETE users/tf'],
    ['DELETE vhosts/tf'],
  ],
  'rabbitmqadmin 2': [
    ['PUT vhosts/ng', { name: 'ng', description: null, tracing: false }],
    [
      'PUT queues/ng/q',
      { name: 'q', durable: true, auto_delete: false, exclusive: false, arguments: { 'x-queue-type': 'classic' } },
    ],
    ['GET queues/ng/q?columns=name,vhost,type,durable,auto_delete,exclusive,arguments'],
    ['GET vhosts/ng/topic-permissions'],
    ['GET users/without-permissions'],
    ['GET health/checks/node-is-quorum-critical'],
    ['GET health/checks/local-alarms'],
    ['DELETE connections/username/nobody'],
    ['DELETE vhosts/ng'],
  ],
};

test.each(Object.entries({ 'a script': STEPS, ...TOOLS }))(
  'each call of %s gets the status, body and location that RabbitMQ gives',
  async (_, steps) => {
    for (const [call, sent, hasOwnWords] of steps) {
      const [method, route] = call.split(' ');
      const [got, wanted] = await Promise.all(
        [ours, theirs].map(async (api) => {
          const { status, headers, body } = await api.call(method, route, sent);
          return { status, location: headers.location, body: hasOwnWords ? body.error : body };
        }),
      );
      expect.soft(got, `${call} ${JSON.stringify(sent)}`).toEqual(wanted);
    }
  },
);

test('a consuming client shows with the same values', async () => {
  for (const broker of [leveret, rabbit]) {
    const channel = await openChannel(broker);
    await channel.assertQueue('work');
    await channel.prefetch(2);
    for (const text of 'abcde') channel.sendToQueue('work', Buffer.from(text));
    await (await collect(channel, 'work', { noAck: false, consumerTag: 'tag' })).until(2);
  }
  for (const route of [
    'queues/%2F/work?columns=messages,messages_ready,messages_unacknowledged,consumers,state,message_stats.publish,message_stats.deliver_get',
    // KEDA's search by expression, and Flower's listing.
    'queues/%2F?page=1&use_regex=true&pagination=false&name=%5Ewo.%2A&page_size=100&columns=name,messages,messages_ready',
    'queues/%2F?columns=name,messages,messages_ready,messages_unacknowledged,consumers',
    'exchanges/%2F/amq.default?columns=message_stats.publish_in,message_stats.publish_out',
    'consumers?columns=consumer_tag,queue,ack_required,exclusive,prefetch_count,active,activity_status,arguments,channel_details.number',
    'channels?columns=number,user,vhost,state,confirm,transactional,consumer_count,prefetch_count,messages_unacknowledged,message_stats.publish',
    'connections?columns=user,vhost,state,type,protocol,ssl,auth_mechanism,channels,peer_host,client_properties',
    'vhosts/%2F?columns=messages,messages_ready,messages_unacknowledged',
  ]) {
    // RabbitMQ's figures come a moment late.
    await expect.poll(async () => expect(await ours.get(route), route).toEqual(await theirs.get(route))).not.toBeNull();
  }
});

test("RabbitMQ's own rabbitmqadmin declares, publishes, gets and lists", async () => {
  const script = (await send(rabbit.httpUrl, '/cli/rabbitmqadmin')).text;
  const admin = async (words: string) => {
    const running = promisify(execFile)('python3', [
      '-',
      '-H',
      '127.0.0.1',
      '-P',
      `${leveret.httpPort}`,
      '-f',
      'tsv',
      ...words.split(' '),
    ]);
    running.child.stdin?.end(script);
    return (await running).stdout;
  };
  await admin('declare queue name=jobs');
  await admin('declare exchange name=in type=topic');
  await admin('declare binding source=in destination=jobs routing_key=a.*');
  expect(await admin('publish exchange=in routing_key=a.b payload=hello')).toContain('Message published');
  await expect.poll(() => admin('list queues name messages')).toContain('jobs\t1');
  expect(await admin('get queue=jobs')).toContain('hello');
  await admin('delete binding source=in destination_type=queue destination=jobs properties_key=a.*');
  expect(await admin('list bindings')).not.toContain('a.*');
  expect(await admin('show overview')).toContain('4.2.0');
  for (const kind of ['nodes', 'users', 'vhosts', 'permissions', 'exchanges'])
    expect(await admin(`list ${kind}`)).toMatch(/\t/);
});
