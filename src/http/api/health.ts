import { setTimeout as sleep } from 'node:timers/promises';
import { listenersOf } from '../about.ts';
import { badRequest } from '../errors.ts';
import { integerIn } from '../fields.ts';
import { vhostOf } from '../lookup.ts';
import { type Call, type Reply, reply, route } from '../route.ts';

const ANSWER_WITHIN_MS = 5000;
const DAY_MS = 24 * 60 * 60_000;
const DAYS = new Map(Object.entries({ days: 1, weeks: 7, months: 30, years: 365 }));

/** Other names that RabbitMQ takes for a listener's protocol. */
const PROTOCOLS = new Map([
  ...['amqp091', 'amqp0.9.1', 'amqp0-9-1'].map((name) => [name, 'amqp'] as const),
  ...['amqps', 'amqp+tls', 'amqp/tls'].map((name) => [name, 'amqp/ssl'] as const),
  ...['management', 'ui', 'http_api'].map((name) => [name, 'http'] as const),
  ['prometheus', 'http/prometheus'],
]);

const verdict = (problem: string | undefined | false, details: object = {}): Reply =>
  problem ? reply(503, { status: 'failed', reason: problem, ...details }) : reply(200, { status: 'ok', ...details });

function checkAlarms({ services }: Call): Reply {
  const alarms = services.alarms().map((resource) => ({ node: services.settings.nodeName, resource }));
  return alarms.length === 0 ? verdict(false) : verdict('resource alarm(s) in effect', { alarms });
}

/** Passes if every thread answers in time and, for `all`, the main thread knows of nothing wrong. */
async function checkThreads({ services: { main, workers } }: Call, scope: 'threads' | 'all'): Promise<Reply> {
  const answers = Promise.all([main.call('problems'), ...workers.map((worker) => worker.call('ping'))]);
  const timer = new AbortController();
  const late = sleep(ANSWER_WITHIN_MS, undefined, { signal: timer.signal });
  const problems = (await Promise.race([answers, late]))?.[0];
  timer.abort();
  if (problems === undefined) return verdict(`a thread has not answered in ${ANSWER_WITHIN_MS / 1000} s`);
  return verdict(scope === 'all' && problems.join('; '));
}

function checkConnectionLimit({ services: { loads, settings } }: Call): Reply {
  return verdict(
    loads.reduce((sum, load) => sum + load) >= settings.maxConnections && 'node connection limit is reached',
  );
}

function checkPort({ services, params }: Call): Reply {
  const port = integerIn('the port', params.port, 0, 65535);
  const ports = listenersOf(services).map((listener) => listener.port);
  return ports.includes(port) ? verdict(false, { port }) : verdict('No active listener', { missing: port, ports });
}

function checkProtocols({ services, params }: Call): Reply {
  const protocols = listenersOf(services).map(({ protocol }) => protocol);
  const wanted = params.protocols.toLowerCase().split(',');
  const missing = wanted.filter((name) => !protocols.includes(PROTOCOLS.get(name) ?? name));
  return missing.length === 0 ? verdict(false, { protocols }) : verdict('No active listener', { missing, protocols });
}

function checkCertificate({ services, params }: Call): Reply {
  const days = DAYS.get(params.unit);
  if (days === undefined) throw badRequest('Time unit not recognised. Supported units: days, weeks, months, years.');
  const untilMs = Date.now() + integerIn('the time', params.within, 0, 1e6) * days * DAY_MS;
  const expiry = services.certificateExpiry();
  if (expiry === undefined || expiry.getTime() > untilMs) return verdict(false);
  const listeners = listenersOf(services).filter(({ tls }) => tls);
  return verdict('Certificates expiring', { expired: listeners.map((one) => ({ ...one, expires_on: [expiry] })) });
}

/** Whichever node is asked, the leader answers, so this is about the loss of any one of them. */
async function checkSpareReplica({ services }: Call): Promise<Reply> {
  const status = await services.main.call('clusterStatus');
  if (status === undefined) return verdict(false, { reason: 'single node cluster' });
  const { in_sync, min_in_sync } = status;
  const isCritical = in_sync.length <= min_in_sync;
  return verdict(isCritical && 'without one of the in-sync nodes, publishers would be blocked', {
    in_sync,
    min_in_sync,
    // rabbitmqadmin cannot read a failure without RabbitMQ's list of endangered quorum queues.
    queues: [],
  });
}

const CHECKS: Record<string, (call: Call) => Reply | Promise<Reply>> = {
  alarms: checkAlarms,
  'local-alarms': checkAlarms,
  'virtual-hosts': (call) => checkThreads(call, 'threads'),
  'is-in-service': (call) => checkThreads(call, 'threads'),
  'metadata-store/initialized': (call) => checkThreads(call, 'threads'),
  'below-node-connection-limit': checkConnectionLimit,
  'ready-to-serve-clients': checkConnectionLimit,
  'node-is-quorum-critical': checkSpareReplica,
  'port-listener/:port': checkPort,
  'protocol-listener/:protocols': checkProtocols,
  'certificate-expiration/:within/:unit': checkCertificate,
};

export const healthRoutes = [
  ...Object.entries(CHECKS).map(([path, check]) => route('GET', `/health/checks/${path}`, 'management', check)),
  route('GET', '/healthchecks/node', 'management', (call) => checkThreads(call, 'all')),
  route('GET', '/aliveness-test/:vhost', 'member', (call) => {
    vhostOf(call);
    return checkThreads(call, 'all');
  }),
];
