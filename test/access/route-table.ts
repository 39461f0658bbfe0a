// Who may call each HTTP route, written down apart from the routes themselves, and the means to try one.
import { connect, uniqueName } from '../support/client.ts';
import { type Admin, basic, createUser, createVhost, EVERYTHING, PASSWORD, permit } from './fixture.ts';

/** A member has every permission in the path's vhost, a visitor has three empty ones, and an outsider has none. */
export const KINDS = {
  'untagged member': { tags: 'impersonator', rights: EVERYTHING },
  'management outsider': { tags: 'management', rights: null },
  'management visitor': { tags: 'management', rights: {} },
  'management member': { tags: 'management', rights: EVERYTHING },
  'policymaker outsider': { tags: 'policymaker', rights: null },
  'policymaker visitor': { tags: 'policymaker', rights: {} },
  'monitoring outsider': { tags: 'monitoring', rights: null },
  'administrator outsider': { tags: 'administrator', rights: null },
  'administrator member': { tags: 'administrator', rights: EVERYTHING },
};

const BINDINGS = '/bindings/:vhost/e/:source/:kind/:destination';

/** Which kinds may call which routes. A path's objects exist, and belong to someone else. */
const GROUPS: [allowed: RegExp, routes: string][] = [
  [
    /^(?!untagged)/,
    `GET /overview /version /cluster-name /whoami /vhosts /queues /queues/detailed /exchanges /bindings /policies
       /operator-policies /connections /channels /consumers /consumers/:vhost /unacked /vhost-limits /user-limits
       /feature-flags /deprecated-features /deprecated-features/used /extensions /healthchecks/node
       /health/checks/alarms /health/checks/local-alarms /health/checks/virtual-hosts /health/checks/is-in-service
       /health/checks/metadata-store/initialized /health/checks/below-node-connection-limit
       /health/checks/ready-to-serve-clients /health/checks/node-is-quorum-critical /health/checks/port-listener/:port
       /health/checks/protocol-listener/:protocols /health/checks/certificate-expiration/:within/:unit
     POST /session
     DELETE /session`,
  ],
  [
    /^(management|policymaker) (visitor|member)|^administrator/,
    `GET /queues/:vhost /queues/:vhost/:name /queues/:vhost/:name/bindings /queues/:vhost/:name/unacked /unacked/:vhost
       /exchanges/:vhost /exchanges/:vhost/:name /exchanges/:vhost/:name/bindings/source
       /exchanges/:vhost/:name/bindings/destination /bindings/:vhost ${BINDINGS} ${BINDINGS}/:key
       /vhosts/:vhost/connections /vhosts/:vhost/channels /policies/:vhost /operator-policies/:vhost`,
  ],
  [/^(management|policymaker) (visitor|member)|^monitoring|^administrator/, 'GET /vhost-limits/:vhost'],
  [/^(?!untagged).* (visitor|member)/, 'GET /aliveness-test/:vhost'],
  [
    /^(?!untagged).* member/,
    `GET /queues/:vhost/:name/messages /exchanges/:vhost/:name/delayed
     PUT /queues/:vhost/:name /exchanges/:vhost/:name
     POST /queues/:vhost/:name/get /queues/:vhost/:name/redrive /exchanges/:vhost/:name/publish ${BINDINGS}
     DELETE /queues/:vhost/:name /queues/:vhost/:name/contents /exchanges/:vhost/:name /exchanges/:vhost/:name/delayed
       /exchanges/:vhost/:name/delayed/:id ${BINDINGS}/:key`,
  ],
  [/^policymaker|^administrator/, 'GET /parameters /parameters/:component /global-parameters /global-parameters/:name'],
  [
    /^policymaker visitor|^administrator/,
    `GET /policies/:vhost/:name /parameters/:component/:vhost /parameters/:component/:vhost/:name
     PUT /policies/:vhost/:name /parameters/:component/:vhost/:name
     DELETE /policies/:vhost/:name`,
  ],
  [
    /^monitoring|^administrator/,
    `GET /nodes /nodes/:name /workers /network /cluster /pubsub/channels /connections/:name /connections/:name/channels /channels/:name
       /connections/username/:user /user-limits/:user`,
  ],
  [
    /^administrator/,
    `GET /vhosts/:vhost /users /users/without-permissions /users/:user /permissions /permissions/:vhost/:user
       /vhosts/:vhost/permissions /users/:user/permissions /topic-permissions /vhosts/:vhost/topic-permissions
       /users/:user/topic-permissions /topic-permissions/:vhost/:user /topic-permissions/:vhost/:user/:exchange
       /operator-policies/:vhost/:name /definitions /definitions/:vhost
     PUT /vhosts/:vhost /users/:user /permissions/:vhost/:user /topic-permissions/:vhost/:user
       /topic-permissions/:vhost/:user/:exchange /vhost-limits/:vhost/:limit /user-limits/:user/:limit
       /operator-policies/:vhost/:name /cluster-name /global-parameters/:name
     POST /users/bulk-delete /definitions /definitions/:vhost
     DELETE /vhosts/:vhost /users/:user /permissions/:vhost/:user /topic-permissions/:vhost/:user
       /topic-permissions/:vhost/:user/:exchange /vhost-limits/:vhost/:limit /user-limits/:user/:limit
       /operator-policies/:vhost/:name /connections/:name /connections/username/:user /network/brokers/:name`,
  ],
];

function* rowsOf([allowed, routes]: (typeof GROUPS)[number]) {
  let method = '';
  for (const word of routes.split(/\s+/)) {
    if (word.startsWith('/')) yield { route: `${method} ${word}`, allowed };
    else method = word;
  }
}

/** Those that delete come last, and of them the ones with the longest paths first, so that each finds its object. */
const rank = ({ route }) => (route.startsWith('DELETE') ? 100 - route.split('/').length : 0);
const isFinal = ({ route }) => /^DELETE \/(users|vhosts)\/:\w+$/.test(route);
export const ROWS = GROUPS.flatMap((group) => [...rowsOf(group)]).sort(
  (a, b) => Number(isFinal(a)) - Number(isFinal(b)) || rank(a) - rank(b),
);

/** One body that is valid for every route. */
const BODY = {
  ...{ type: 'direct', durable: true, routing_key: 'key', properties: {}, payload: '', payload_encoding: 'string' },
  ...{ count: 1, ackmode: 'ack_requeue_true', encoding: 'auto', pattern: '^$', definition: { 'max-length': 1 } },
  ...{ ...EVERYTHING, exchange: 'thing', value: 9, users: [], tags: '' },
};

/** A vhost with one of everything, and another user's connection to it. */
export async function setScene(admin: Admin) {
  const { vhost } = await createVhost(admin);
  const other = await createUser(admin, { vhost });
  const channel = await (await connect(other)).createChannel();
  await channel.assertQueue('thing');
  await channel.assertExchange('thing', 'direct');
  await channel.bindQueue('thing', 'thing', 'key');
  const { localPort } = channel.connection.stream;
  const connection = `127.0.0.1:${localPort} -> 127.0.0.1:${admin.broker.port}`;
  const values = { vhost, user: other.name, kind: 'q', key: 'key', limit: 'max-connections', id: 1 };
  const checks = { port: admin.broker.port, protocols: 'amqp', within: 1, unit: 'days', component: 'vhost-limits' };

  /** Whether the call gets past every check of who is calling. */
  async function isLetThrough(route: string, authorization?: string) {
    const [method, template] = route.split(' ');
    const names = { connections: connection, channels: `${connection} (1)` };
    const params = { ...values, ...checks, name: names[template.split('/')[1]] };
    const path = template.replace(/:(\w+)/g, (_, key) => encodeURIComponent(params[key] ?? 'thing'));
    const response = await fetch(`${admin.broker.httpUrl}/api${path}`, {
      method,
      headers: { 'content-type': 'application/json', ...(authorization && { authorization }) },
      body: method === 'PUT' || method === 'POST' ? JSON.stringify(BODY) : undefined,
    });
    const text = await response.text();
    if (response.status >= 500) throw new Error(`${route} answered ${response.status} ${text}`);
    return response.status !== 401 && response.status !== 403 && !text.includes('ACCESS_REFUSED');
  }

  /** Gives its Authorization header. */
  async function join(kind: keyof typeof KINDS) {
    const { tags, rights } = KINDS[kind];
    const user = await createUser(admin, { name: uniqueName('caller'), vhost, rights: null, tags });
    if (rights !== null) await permit(admin, user, rights);
    return basic(user.name, PASSWORD);
  }
  return { ...values, connection, isLetThrough, join };
}

/** The routes, among `rows`, whose answer to this kind of user is not the table's. */
export async function surprisesFor(scene: Awaited<ReturnType<typeof setScene>>, kind: keyof typeof KINDS, rows = ROWS) {
  const authorization = await scene.join(kind);
  const surprises: string[] = [];
  for (const { route, allowed } of rows) {
    const isThrough = await scene.isLetThrough(route, authorization);
    if (isThrough !== allowed.test(kind)) surprises.push(`${route} is ${isThrough ? 'let through' : 'refused'}`);
  }
  return surprises;
}
