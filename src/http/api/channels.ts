import type { ChannelCounts, ChannelReport, Scope } from '../../insight/reports.ts';
import { found } from '../errors.ts';
import { compare, list, show } from '../listing.ts';
import { type Call, route } from '../route.ts';
import { flowStats, type Readers } from '../stats.ts';
import { checkOwner, connectionOf, scopeOf } from './connections.ts';
import { channelName, consumersJson } from './consumers.ts';

const FLOWS: Readers<ChannelCounts> = {
  publish: (counts) => counts.published,
  confirm: (counts) => counts.confirmed,
  drop_unroutable: (counts) => counts.unroutableDropped,
  return_unroutable: (counts) => counts.unroutableReturned,
  deliver_get: (counts) => counts.delivered,
  ack: (counts) => counts.acked,
};

const channelJson = ({ services }: Call, report: ChannelReport) => ({
  name: channelName(report),
  node: services.settings.nodeName,
  number: report.number,
  vhost: report.vhost,
  user: report.user,
  state: report.state,
  connection_details: { name: report.connectionName, peer_host: report.peerHost, peer_port: report.peerPort },
  confirm: report.isConfirming,
  transactional: report.isTransactional,
  consumer_count: report.consumerCount,
  prefetch_count: report.prefetch,
  global_prefetch_count: report.globalPrefetch,
  messages_unacknowledged: report.unacked,
  messages_unconfirmed: report.unconfirmed,
  messages_uncommitted: report.uncommitted,
  acks_uncommitted: report.uncommittedAcks,
  message_stats: flowStats(FLOWS, report),
});

async function listChannels(call: Call, scope: Scope) {
  const reports = await call.services.insight.channels(scope);
  reports.sort(
    (a, b) => compare(a.vhost, b.vhost) || compare(a.connectionName, b.connectionName) || a.number - b.number,
  );
  return list<ChannelReport>(call.query, reports, { json: (report) => channelJson(call, report), name: channelName });
}

async function showChannel(call: Call) {
  const { insight } = call.services;
  const { name } = call.params;
  const scope = { connectionName: name.replace(/ \(\d+\)$/, '') };
  const [channels, consumers] = await Promise.all([insight.channels(scope), insight.consumers(scope)]);
  const report = found(channels.find((channel) => channelName(channel) === name));
  checkOwner(call, report.user, call.caller.isMonitor);
  const own = consumers.filter(({ channel }) => channelName(channel) === name);
  return show(call.query, { ...channelJson(call, report), consumer_details: consumersJson(call, own) });
}

export const channelRoutes = [
  route('GET', '/channels', 'management', (call) => listChannels(call, scopeOf(call))),
  route('GET', '/vhosts/:vhost/channels', 'viewer', (call) => listChannels(call, scopeOf(call))),
  route('GET', '/connections/:name/channels', 'management', async (call) =>
    listChannels(call, { connectionId: (await connectionOf(call)).id }),
  ),
  route('GET', '/channels/:name', 'management', showChannel),
];
