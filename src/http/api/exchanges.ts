import type { Exchange } from '../../catalog/entities.ts';
import { encodedTableToJson } from '../../codec/table-json.ts';
import type { TrafficCounts, TrafficReport } from '../../insight/reports.ts';
import { Fields, queryFields } from '../fields.ts';
import { list, show } from '../listing.ts';
import { exchangeName, exchangeOf, inOrder, neededVhost, vhostsOf } from '../lookup.ts';
import { type Call, NO_CONTENT, route, stored } from '../route.ts';
import { flowStats, type Readers } from '../stats.ts';

const sumOf = (name: keyof TrafficCounts) => (parts: TrafficCounts[]) =>
  parts.reduce((sum, part) => sum + part[name], 0);

const FLOWS: Readers<TrafficCounts[]> = { publish_in: sumOf('published'), publish_out: sumOf('routed') };

const statsOf = (reports: TrafficReport[]) =>
  flowStats(FLOWS, { counts: reports.map(({ counts }) => counts), rates: reports.map(({ rates }) => rates) });

const exchangeJson = ({ services }: Call, { definition, policy, delayStore }: Exchange, traffic?: TrafficReport[]) => ({
  name: definition.name,
  vhost: definition.vhost,
  type: definition.type,
  durable: definition.durable,
  auto_delete: definition.autoDelete,
  internal: definition.internal,
  arguments: encodedTableToJson(definition.arguments),
  policy: policy?.name,
  messages_delayed: delayStore && services.insight.figures.level(delayStore, 'held'),
  message_stats: traffic && statsOf(traffic),
});

async function listExchanges(call: Call) {
  const exchanges = inOrder(
    call,
    vhostsOf(call).map((vhost) => vhost.exchanges),
  );
  const hasStats = call.query.get('disable_stats') !== 'true';
  const traffic = hasStats ? await call.services.insight.traffic({ vhost: call.params.vhost }) : undefined;
  return list(call.query, exchanges, {
    json: (exchange) => exchangeJson(call, exchange, traffic?.get(exchange)),
    name: ({ definition }) => definition.name,
  });
}

async function showExchange(call: Call) {
  const exchange = exchangeOf(call);
  const traffic = await call.services.insight.traffic({
    vhost: exchange.vhost.name,
    exchange: exchange.definition.name,
  });
  return show(call.query, exchangeJson(call, exchange, traffic.get(exchange)));
}

async function declareExchange(call: Call) {
  const vhost = neededVhost(call);
  const fields = Fields.parse(call.body);
  const exchange = exchangeName(call.params.name);
  const isNew = !vhost.exchanges.has(exchange);
  await call.services.dispatcher.run(call, vhost, {
    name: 'exchange.declare',
    exchange,
    type: fields.text('type') ?? 'direct',
    passive: false,
    durable: fields.flag('durable'),
    autoDelete: fields.flag('auto_delete'),
    internal: fields.flag('internal'),
    noWait: true,
    arguments: fields.table('arguments'),
  });
  return stored(isNew);
}

export const exchangeRoutes = [
  route('GET', '/exchanges', 'management', listExchanges),
  route('GET', '/exchanges/:vhost', 'viewer', listExchanges),
  route('GET', '/exchanges/:vhost/:name', 'viewer', showExchange),
  route('PUT', '/exchanges/:vhost/:name', 'member', declareExchange),
  route('DELETE', '/exchanges/:vhost/:name', 'member', async (call) => {
    const { vhost, definition } = exchangeOf(call);
    const method = { exchange: definition.name, ifUnused: queryFields(call.query).flag('if-unused'), noWait: true };
    await call.services.dispatcher.run(call, vhost, { name: 'exchange.delete', ...method });
    return NO_CONTENT;
  }),
];
