import { SYSTEM_VHOST } from '../catalog/definitions.ts';
import { type HiddenKind, parseHiddenName } from '../catalog/network/hidden-queues.ts';
import type { Broker } from '../catalog/network/map.ts';
import { brokerNameOf } from '../config/settings.ts';
import type { LinkContext } from './context.ts';
import type { Links } from './links.ts';
import { History } from './neighbour.ts';
import { hiddenQueuesOf } from './sender.ts';
import type { BrokerStatus, LinkStatus, NetworkStatus } from './status.ts';

async function countParcels(context: LinkContext, kind: HiddenKind, broker: string): Promise<number> {
  const asked = hiddenQueuesOf(context, kind, broker).map((queue) => context.switchboard.ask(queue, 'inspect', {}));
  return (await Promise.all(asked)).reduce((sum, { result }) => sum + (result?.messageCount ?? 0), 0);
}

async function describeBroker(context: LinkContext, broker: Broker): Promise<BrokerStatus> {
  return {
    name: broker.name,
    hops: broker.isReachable ? broker.hops : null,
    via: broker.via ?? null,
    neighbours: [...broker.links.keys()].sort(),
    queues: broker.queueCount,
    parcels_held: await countParcels(context, 'held', broker.name),
  };
}

async function describeLink({ context, neighbours, histories }: Links, name: string): Promise<LinkStatus> {
  const readyCount = await countParcels(context, 'out', name);
  const neighbour = neighbours.get(name);
  const wire = neighbour?.isClosed === false ? neighbour.wire : undefined;
  const history = histories.get(name) ?? new History(context);
  return {
    name,
    up: wire !== undefined,
    since: history.sinceMs ?? null,
    address: neighbour?.wire.address ?? null,
    tls: context.settings.networkTls,
    messages_sent: history.sentCount,
    messages_received: history.receivedCount,
    bytes_sent: history.sentBytes + (wire?.sentBytes ?? 0),
    bytes_received: history.receivedBytes + (wire?.receivedBytes ?? 0),
    parcels_waiting: (neighbour?.senders ?? []).reduce((sum, { unconfirmed }) => sum + unconfirmed.length, readyCount),
  };
}

export async function survey(links: Links): Promise<NetworkStatus> {
  const { context } = links;
  const { catalog, settings } = context;
  context.catchUp();
  const hidden = Array.from(catalog.vhost(SYSTEM_VHOST).queues.keys(), parseHiddenName);
  const linked = new Set(hidden.flatMap(({ kind, broker }) => (kind === 'out' ? broker : [])));
  const brokers = [...catalog.network.brokers.values()].filter((broker) => !broker.isOwn || broker.isReachable);
  brokers.sort((a, b) => (a.name < b.name ? -1 : 1));
  return {
    name: brokerNameOf(settings),
    brokers: await Promise.all(brokers.map((broker) => describeBroker(context, broker))),
    links: await Promise.all([...linked].sort().map((name) => describeLink(links, name))),
    failures: links.linker.failures,
  };
}
