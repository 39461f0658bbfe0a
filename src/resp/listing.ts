/** One worker's Redis clients, as management sees them. */
import { DEFAULT_VHOST } from '../catalog/definitions.ts';
import { encodeTable, textField } from '../codec/field-table.ts';
import { ratesOf } from '../insight/rates.ts';
import type { ConnectionReport, Scope } from '../insight/reports.ts';
import { reportTopics, type TopicReport } from '../pubsub/topic-reports.ts';
import { connectionNameOf } from '../transport/endpoints.ts';
import { sessionsOf } from './commands/survey.ts';
import type { RespServer } from './server.ts';
import type { Session } from './session.ts';

/** AMQP connections have the positive ids. */
const idOf = (session: Session): number => -session.id;

function select(server: RespServer, { vhost = DEFAULT_VHOST, user, connectionId, connectionName }: Scope): Session[] {
  if (vhost !== DEFAULT_VHOST) return [];
  return sessionsOf(server).filter(
    (session) =>
      session.user !== undefined &&
      (user === undefined || user === session.user) &&
      (connectionId === undefined || connectionId === idOf(session)) &&
      (connectionName === undefined || connectionName === connectionNameOf(session.endpoints)),
  );
}

/** Under the names that AMQP clients use. */
function propertiesOf({ name, library }: Session): Uint8Array {
  const labels = { connection_name: name, product: library['lib-name'], version: library['lib-ver'] };
  const given = Object.entries(labels).filter(([, label]) => label !== '');
  return encodeTable(new Map(given.map(([key, label]) => [key, textField(label)])));
}

function report(session: Session): ConnectionReport {
  const { client, endpoints, worker } = session;
  const traffic = { bytesIn: client.bytesIn, bytesOut: client.output.bytesOut };
  return {
    id: idOf(session),
    name: connectionNameOf(endpoints),
    worker: worker.hub.worker,
    user: session.user ?? '',
    vhost: DEFAULT_VHOST,
    state: client.reader.isStopped && worker.memory.isAlarmed ? 'blocked' : 'running',
    host: endpoints.localAddress,
    port: endpoints.localPort,
    peerHost: endpoints.address,
    peerPort: endpoints.port,
    endpoints,
    mechanism: 'PLAIN',
    clientProperties: propertiesOf(session),
    connectedAtMs: session.openedAtMs,
    channelCount: 0,
    channelMax: 0,
    frameMax: 0,
    heartbeatSeconds: 0,
    ...traffic,
    rates: ratesOf(session, traffic, session.openedAtMs, worker.clock.now()),
    pendingBytes: client.output.queuedBytes,
    protocol: `RESP${session.protocol}`,
  };
}

/** Those that have logged in. */
export function* redisConnections(server: RespServer, scope: Scope): Generator<ConnectionReport> {
  for (const session of select(server, scope)) yield report(session);
}

export function closeRedisConnections(server: RespServer, scope: Scope, reason: string): number {
  const sessions = select(server, scope);
  for (const { client } of sessions) client.expel(reason);
  return sessions.length;
}

export const topicsOf = (server: RespServer): TopicReport[] => reportTopics(server.worker.hub.topics);
