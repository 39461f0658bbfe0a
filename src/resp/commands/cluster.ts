/** What cluster clients ask in order to find the broker that has a shard channel. */
import { map, OK, type Reply, verbatim } from '../../codec/resp-reply.ts';
import { dividesShards, isWildcard } from '../../pubsub/network/cluster.ts';
import { type ClusterNode, idOf, SLOT_COUNT, type SlotRange, slotOfName } from '../../pubsub/network/slots.ts';
import type { Session } from '../session.ts';
import { type Command, CommandError } from './command.ts';

export const modeOf = ({ worker }: Session): string => (dividesShards(worker.settings) ? 'cluster' : 'standalone');

/** Linked brokers must all give one address for a node. A broker on its own knows better: the client has found it. */
function addressOf({ worker, endpoints }: Session, node: ClusterNode): { host: string; port: number } {
  const { settings } = worker;
  const isUnsure = !dividesShards(settings) && settings.redisAnnounce === undefined && isWildcard(settings.bind);
  const port = endpoints.tls === undefined ? (node.port ?? node.tlsPort) : (node.tlsPort ?? node.port);
  return { host: isUnsure ? endpoints.localAddress : node.host, port: port as number };
}

/** Clients split it at its last colon, so an IPv6 address has no brackets. */
function endpointOf(session: Session, node: ClusterNode): string {
  const { host, port } = addressOf(session, node);
  return `${host}:${port}`;
}

/** Throws unless this broker has all of the shard channels. */
export function checkSlots(session: Session, channels: string[]): void {
  const slots = session.worker.hub.cluster.map;
  if (slots.nodes.length === 1) return;
  const wanted = channels.map(slotOfName);
  const owner = slots.ownerOf(wanted[0]);
  if (wanted.some((slot) => slots.ownerOf(slot) !== owner))
    throw new CommandError("CROSSSLOT Keys in request don't hash to the same slot");
  if (owner !== slots.self) throw new CommandError(`MOVED ${wanted[0]} ${endpointOf(session, owner)}`);
}

const rangesOf = ({ worker }: Session, node: ClusterNode): SlotRange[] =>
  worker.hub.cluster.map.ranges.filter((range) => range.node === node);

function slots(session: Session): Reply {
  const { nodes, ranges } = session.worker.hub.cluster.map;
  const entries = nodes.map((node): Reply => {
    const { host, port } = addressOf(session, node);
    return [host, port, idOf(node.name), map({})];
  });
  return ranges.map(({ first, last, node }) => [first, last, entries[nodes.indexOf(node)]]);
}

function shards(session: Session): Reply {
  return session.worker.hub.cluster.map.nodes.map((node) => {
    const { host } = addressOf(session, node);
    const fields = {
      id: idOf(node.name),
      ...(node.port === undefined ? {} : { port: node.port }),
      ...(node.tlsPort === undefined ? {} : { 'tls-port': node.tlsPort }),
      ip: host,
      endpoint: host,
      role: 'master',
      'replication-offset': 0,
      health: 'online',
    };
    return map({ slots: rangesOf(session, node).flatMap(({ first, last }) => [first, last]), nodes: [map(fields)] });
  });
}

function nodes(session: Session): Reply {
  const { map: slotMap, epoch } = session.worker.hub.cluster;
  const lines = slotMap.nodes.map((node) => {
    const flags = node === slotMap.self ? 'myself,master' : 'master';
    const ranges = rangesOf(session, node).map(({ first, last }) => ` ${first}-${last}`);
    return `${idOf(node.name)} ${endpointOf(session, node)}@0 ${flags} - 0 0 ${epoch} connected${ranges.join('')}\n`;
  });
  return verbatim(lines.join(''));
}

/** Every slot always has a broker that is in reach, so the state is never anything but ok. */
function info({ worker }: Session): Reply {
  const { map: slotMap, epoch } = worker.hub.cluster;
  const fields = {
    state: 'ok',
    slots_assigned: SLOT_COUNT,
    slots_ok: SLOT_COUNT,
    slots_pfail: 0,
    slots_fail: 0,
    known_nodes: slotMap.nodes.length,
    size: slotMap.nodes.length,
    current_epoch: epoch,
    my_epoch: epoch,
  };
  const lines = Object.entries(fields).map(([name, value]) => `cluster_${name}:${value}\r\n`);
  return verbatim(lines.join(''));
}

const myId = ({ worker }: Session): string => idOf(worker.settings.nodeName);

export const CLUSTER_COMMANDS: Command[] = [
  { name: 'cluster|slots', arity: 2, summary: 'Gives each range of slots with its broker.', run: slots },
  { name: 'cluster|shards', arity: 2, summary: 'Gives each broker with its ranges of slots.', run: shards },
  { name: 'cluster|nodes', arity: 2, summary: 'Describes the brokers, one on each line.', run: nodes },
  { name: 'cluster|info', arity: 2, summary: 'Counts the slots and the brokers.', run: info },
  { name: 'cluster|myid', arity: 2, summary: "Gives this broker's id.", run: myId },
  {
    name: 'cluster|keyslot',
    arity: 3,
    usage: 'shardchannel',
    summary: "Gives a shard channel's slot.",
    run: (_, [name]) => slotOfName(name),
  },
  ...['readonly', 'readwrite', 'asking'].map((name) => ({
    name,
    arity: 1,
    summary: 'Has no effect, as no slot has a replica or is ever half moved.',
    run: () => OK,
  })),
];
