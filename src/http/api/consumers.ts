import { encodedTableToJson } from '../../codec/table-json.ts';
import type { ChannelPlace, ConsumerReport, HolderReport, Scope } from '../../insight/reports.ts';
import { compare, list } from '../listing.ts';
import { queueOf, within } from '../lookup.ts';
import { type Call, route } from '../route.ts';
import type { ChannelDetailsJson, HolderJson } from '../shapes.ts';

export const channelName = ({ connectionName, number }: ChannelPlace): string => `${connectionName} (${number})`;

const channelDetails = ({ services }: Call, channel: ChannelPlace): ChannelDetailsJson => ({
  name: channelName(channel),
  connection_name: channel.connectionName,
  node: services.settings.nodeName,
  number: channel.number,
  peer_host: channel.peerHost,
  peer_port: channel.peerPort,
  user: channel.user,
});

const consumerJson = (call: Call, report: ConsumerReport) => ({
  consumer_tag: report.tag,
  queue: { name: report.queue, vhost: report.channel.vhost },
  channel_details: channelDetails(call, report.channel),
  ack_required: report.ackRequired,
  exclusive: report.exclusive,
  prefetch_count: report.prefetch,
  active: report.activity !== 'waiting',
  activity_status: report.activity,
  consumer_timeout: report.timeoutMs,
  arguments: encodedTableToJson(report.arguments),
});

export const consumersJson = (call: Call, reports: ConsumerReport[]): object[] =>
  reports.map((report) => consumerJson(call, report));

async function listConsumers(call: Call) {
  const all = await call.services.insight.consumers({ vhost: call.params.vhost });
  const reports = within(call, all, ({ channel }) => channel.vhost);
  reports.sort(
    (a, b) => compare(a.channel.vhost, b.channel.vhost) || compare(a.queue, b.queue) || compare(a.tag, b.tag),
  );
  return list(call.query, reports, { json: (report) => consumerJson(call, report), name: ({ queue }) => queue });
}

const holderJson = (call: Call, report: HolderReport): HolderJson => ({
  queue: { name: report.queue, vhost: report.channel.vhost },
  consumer_tag: report.consumerTag ?? null,
  channel_details: channelDetails(call, report.channel),
  count: report.count,
  oldest_ms: Math.round(report.oldestMs),
});

async function listHolders(call: Call, scope: Scope) {
  const reports = within(call, await call.services.insight.holders(scope), ({ channel }) => channel.vhost);
  return list(call.query, reports, { json: (report) => holderJson(call, report), name: ({ queue }) => queue });
}

export const consumerRoutes = [
  route('GET', '/consumers', 'management', listConsumers),
  route('GET', '/consumers/:vhost', 'management', listConsumers),
  route('GET', '/unacked', 'management', (call) => listHolders(call, {})),
  route('GET', '/unacked/:vhost', 'viewer', (call) => listHolders(call, { vhost: call.params.vhost })),
  route('GET', '/queues/:vhost/:name/unacked', 'viewer', (call) =>
    listHolders(call, { queueId: queueOf(call).definition.id }),
  ),
];
