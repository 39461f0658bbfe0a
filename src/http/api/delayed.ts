import { Grant } from '../../auth/grant.ts';
import type { Exchange } from '../../catalog/entities.ts';
import { notAuthorised, notFound } from '../errors.ts';
import { integerIn, queryFields } from '../fields.ts';
import { exchangeOf } from '../lookup.ts';
import { messageJson, pageOptions } from '../message-json.ts';
import { bulky, type Call, route } from '../route.ts';
import type { DelayedJson, MessagesJson } from '../shapes.ts';

/** Whoever may read an exchange may bind to it, and see its messages that way. Topic permissions would narrow that. */
function readableExchange(call: Call): Exchange {
  const exchange = exchangeOf(call);
  const grant = new Grant(call.caller.user, exchange.vhost);
  grant.check('read', 'exchange', exchange.definition.name);
  grant.checkTopic('read', exchange, '#');
  return exchange;
}

async function listDelayed(call: Call): Promise<MessagesJson<DelayedJson>> {
  const { encoding, ...page } = pageOptions(queryFields(call.query));
  const { total, messages } = await call.services.insight.delayed(readableExchange(call), page);
  return {
    total,
    messages: messages.map((message) => ({
      ...messageJson(message, encoding),
      id: message.id,
      arrived_at: Math.floor(message.arrivalMs),
      due_at: Math.floor(message.dueAtMs),
    })),
  };
}

/** Unlike a binding, this takes messages from every consumer, so it needs the right to write too, with any key. */
async function cancel(call: Call) {
  const exchange = readableExchange(call);
  const grant = new Grant(call.caller.user, exchange.vhost);
  grant.check('write', 'exchange', exchange.definition.name);
  if (exchange.options.routingType === 'topic' && grant.topics('write', exchange.definition.name) !== undefined)
    throw notAuthorised(`user '${call.caller.name}' may write only some of this exchange's topics`);
  const { id } = call.params;
  const ids = id === undefined ? 'all' : [integerIn('the id', id, 0, Number.MAX_SAFE_INTEGER)];
  const cancelled = await call.services.insight.cancelDelayed(exchange, ids);
  if (cancelled === 0 && ids !== 'all') throw notFound();
  return { cancelled };
}

export const delayedRoutes = [
  bulky(route('GET', '/exchanges/:vhost/:name/delayed', 'member', listDelayed)),
  route('DELETE', '/exchanges/:vhost/:name/delayed', 'member', cancel),
  route('DELETE', '/exchanges/:vhost/:name/delayed/:id', 'member', cancel),
];
