import { encodedTableToJson } from '../../codec/table-json.ts';
import type { ConnectionReport, Scope } from '../../insight/reports.ts';
import { found, notAuthorised } from '../errors.ts';
import { compare, list, show } from '../listing.ts';
import { vhostOf } from '../lookup.ts';
import { type Call, NO_CONTENT, route } from '../route.ts';
import { flowStats, type Readers } from '../stats.ts';

const TRAFFIC: Readers<ConnectionReport['rates']> = {
  recv_oct: ({ bytesIn }) => bytesIn,
  send_oct: ({ bytesOut }) => bytesOut,
};

/** The connections that a listing covers: those of the path's vhost, and the caller's own unless it is a monitor. */
export const scopeOf = (call: Call): Scope => ({
  vhost: call.params.vhost === undefined ? undefined : vhostOf(call).name,
  user: call.caller.isMonitor ? undefined : call.caller.name,
});

export function checkOwner({ caller }: Call, user: string, mayActForOthers: boolean): void {
  if (!mayActForOthers && user !== caller.name) throw notAuthorised('User not authorised to access object');
}

export async function connectionOf(call: Call): Promise<ConnectionReport> {
  const connection = found((await call.services.insight.connections({ connectionName: call.params.name })).at(0));
  checkOwner(call, connection.user, call.caller.isMonitor);
  return connection;
}

const connectionJson = ({ services }: Call, report: ConnectionReport) => {
  const properties = encodedTableToJson(report.clientProperties);
  const { tls } = report.endpoints;
  const certificate = tls?.certificate;
  return {
    name: report.name,
    node: services.settings.nodeName,
    worker: report.worker,
    vhost: report.vhost,
    user: report.user,
    user_provided_name: typeof properties.connection_name === 'string' ? properties.connection_name : undefined,
    state: report.state,
    type: 'network',
    protocol: report.protocol,
    ssl: tls !== undefined,
    ssl_protocol: tls?.version.toLowerCase() ?? null,
    ssl_cipher: tls?.cipher ?? null,
    peer_cert_subject: certificate?.subject ?? null,
    peer_cert_issuer: certificate?.issuer ?? null,
    peer_cert_validity: certificate ? `${certificate.validFrom} - ${certificate.validTo}` : null,
    host: report.host,
    port: report.port,
    peer_host: report.peerHost,
    peer_port: report.peerPort,
    auth_mechanism: report.mechanism,
    client_properties: properties,
    connected_at: report.connectedAtMs,
    channels: report.channelCount,
    channel_max: report.channelMax,
    frame_max: report.frameMax,
    timeout: report.heartbeatSeconds,
    ...flowStats(TRAFFIC, { counts: report, rates: report.rates }),
    send_pend: report.pendingBytes,
  };
};

async function listConnections(call: Call, scope: Scope) {
  const reports = await call.services.insight.connections(scope);
  reports.sort((a, b) => compare(a.vhost, b.vhost) || compare(a.name, b.name));
  return list(call.query, reports, { json: (report) => connectionJson(call, report), name: ({ name }) => name });
}

async function close(call: Call, user: string, scope: Scope) {
  checkOwner(call, user, call.caller.isAdministrator);
  const reason = call.request.headers['x-reason'] ?? 'Closed via management plugin';
  await call.services.insight.closeConnections(scope, reason);
  return NO_CONTENT;
}

export const connectionRoutes = [
  route('GET', '/connections', 'management', (call) => listConnections(call, scopeOf(call))),
  route('GET', '/vhosts/:vhost/connections', 'viewer', (call) => listConnections(call, scopeOf(call))),
  route('GET', '/connections/:name', 'management', async (call) =>
    show(call.query, connectionJson(call, await connectionOf(call))),
  ),
  route('DELETE', '/connections/:name', 'management', async (call) => {
    const { user, id } = await connectionOf(call);
    return close(call, user, { connectionId: id });
  }),
  route('GET', '/connections/username/:user', 'management', (call) => {
    checkOwner(call, call.params.user, call.caller.isMonitor);
    return listConnections(call, { user: call.params.user });
  }),
  route('DELETE', '/connections/username/:user', 'management', (call) =>
    close(call, call.params.user, { user: call.params.user }),
  ),
];
