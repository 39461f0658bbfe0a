import { createHash } from 'node:crypto';
import { type BindingDefinition, NO_ARGUMENTS } from '../../catalog/definitions.ts';
import type { Binding, Exchange, QueueEntry, Vhost } from '../../catalog/entities.ts';
import { canonicalTable, decodeTable, type FieldTable } from '../../codec/field-table.ts';
import { encodedTableToJson } from '../../codec/table-json.ts';
import { found, notFound } from '../errors.ts';
import { Fields } from '../fields.ts';
import { compare, list, type View } from '../listing.ts';
import { exchangeName, exchangeOf, inOrder, neededVhost, queueOf, vhostOf, vhostsOf } from '../lookup.ts';
import { type Call, NO_CONTENT, Reply, route } from '../route.ts';

const BETWEEN = '/bindings/:vhost/e/:source/:kind/:destination';

/** Names a binding among those between its two ends. Without arguments, it is what RabbitMQ makes of the key. */
function propertiesKey(routingKey: string, args: FieldTable): string {
  const key = encodeURIComponent(routingKey)
    .replace(/[!'()*~]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll('%20', '+');
  if (args.size === 0) return key || '~';
  return `${key}~${createHash('sha256').update(canonicalTable(args)).digest('base64url').slice(0, 12)}`;
}

const keyOf = (binding: BindingDefinition): string => propertiesKey(binding.routingKey, decodeTable(binding.arguments));

const bindingJson = (binding: BindingDefinition) => ({
  source: binding.source,
  vhost: binding.vhost,
  destination: binding.destination,
  destination_type: binding.destinationKind,
  routing_key: binding.routingKey,
  arguments: encodedTableToJson(binding.arguments),
  properties_key: keyOf(binding),
});

const VIEW: View<BindingDefinition> = { json: bindingJson, name: ({ destination }) => destination };

/** Every queue is bound to the default exchange by its name. */
const implied = ({ definition: { vhost, name } }: QueueEntry): BindingDefinition => ({
  vhost,
  source: '',
  destinationKind: 'queue',
  destination: name,
  routingKey: name,
  arguments: NO_ARGUMENTS,
});

const ordered = (bindings: Iterable<Binding>): BindingDefinition[] =>
  Array.from(bindings, ({ definition }) => definition).sort(
    (a, b) =>
      compare(a.source, b.source) || compare(a.destination, b.destination) || compare(a.routingKey, b.routingKey),
  );

const from = (call: Call, { definition, vhost, outbound }: Exchange): BindingDefinition[] =>
  definition.name === '' ? inOrder(call, [vhost.queues]).map(implied) : ordered(outbound.values());

const toQueue = (queue: QueueEntry): BindingDefinition[] => [implied(queue), ...ordered(queue.inbound)];

function listAll(call: Call) {
  const exchanges = inOrder(
    call,
    vhostsOf(call).map((vhost) => vhost.exchanges),
  );
  return list(
    call.query,
    exchanges.flatMap((exchange) => from(call, exchange)),
    VIEW,
  );
}

function endsOf({ params: { source, kind, destination } }: Call) {
  if (kind !== 'q' && kind !== 'e') throw notFound();
  const isQueue = kind === 'q';
  return { source: exchangeName(source), isQueue, destination: isQueue ? destination : exchangeName(destination) };
}

function between(call: Call): BindingDefinition[] {
  const { queues, exchanges } = vhostOf(call);
  const { source, isQueue, destination } = endsOf(call);
  const queue = isQueue ? queues.get(destination) : undefined;
  const inbound = isQueue ? queue && toQueue(queue) : ordered(exchanges.get(destination)?.inbound ?? []);
  return inbound?.filter((binding) => binding.source === source) ?? [];
}

/** Some clients do not encode the key again for the path, so that it arrives as the routing key itself. */
function bindingOf(call: Call): BindingDefinition {
  const { key } = call.params;
  const bindings = between(call);
  const isPlain = ({ routingKey, arguments: args }: BindingDefinition) => routingKey === key && args.length === 0;
  return found(bindings.find((binding) => keyOf(binding) === key) ?? bindings.find(isPlain));
}

function change(call: Call, vhost: Vhost, verb: 'bind' | 'unbind', routingKey: string, args: FieldTable) {
  const { source, isQueue, destination } = endsOf(call);
  const common = { routingKey, arguments: args, noWait: true };
  return call.services.dispatcher.run(
    call,
    vhost,
    isQueue
      ? { name: `queue.${verb}`, queue: destination, exchange: source, ...common }
      : { name: `exchange.${verb}`, destination, source, ...common },
  );
}

export const bindingRoutes = [
  route('GET', '/bindings', 'management', listAll),
  route('GET', '/bindings/:vhost', 'viewer', listAll),
  route('GET', '/exchanges/:vhost/:name/bindings/source', 'viewer', (call) =>
    list(call.query, from(call, exchangeOf(call)), VIEW),
  ),
  route('GET', '/exchanges/:vhost/:name/bindings/destination', 'viewer', (call) =>
    list(call.query, ordered(exchangeOf(call).inbound), VIEW),
  ),
  route('GET', '/queues/:vhost/:name/bindings', 'viewer', (call) => list(call.query, toQueue(queueOf(call)), VIEW)),
  route('GET', BETWEEN, 'viewer', (call) => list(call.query, between(call), VIEW)),
  route('POST', BETWEEN, 'member', async (call) => {
    const fields = Fields.parse(call.body);
    const [routingKey, args] = [fields.text('routing_key') ?? '', fields.table('arguments')];
    await change(call, neededVhost(call), 'bind', routingKey, args);
    const location = [call.params.destination, propertiesKey(routingKey, args)].map(encodeURIComponent).join('/');
    return new Reply(201, undefined, { location });
  }),
  route('GET', `${BETWEEN}/:key`, 'viewer', (call) => bindingJson(bindingOf(call))),
  route('DELETE', `${BETWEEN}/:key`, 'member', async (call) => {
    const { routingKey, arguments: args } = bindingOf(call);
    await change(call, vhostOf(call), 'unbind', routingKey, decodeTable(args));
    return NO_CONTENT;
  }),
];
