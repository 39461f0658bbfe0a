import { AmqpError } from '../../codec/errors.ts';
import { badRequest, unavailable } from '../errors.ts';
import { Fields, shortString } from '../fields.ts';
import { exchangeName, needed, neededVhost } from '../lookup.ts';
import { encodedProperties } from '../message-json.ts';
import { type Call, Reply, route } from '../route.ts';

const ROUTED = new Reply(200, '{"routed":true}');
const UNROUTABLE = new Reply(200, '{"routed":false}');

function bodyIn(fields: Fields): string | Buffer {
  const payload = fields.get('payload');
  if (typeof payload !== 'string') throw badRequest('payload_not_string');
  if (fields.choice('payload_encoding', ['string', 'base64']) === 'string') return payload;
  // Node would skip what is not base64, and publish the rest.
  if (/[^A-Za-z\d+/=\s]|=\s*[^=\s]/.test(payload)) throw badRequest('the payload is not base64');
  return Buffer.from(payload, 'base64');
}

/** Answers once the message is confirmed, which for a persistent one in a durable queue means on disk. */
async function publish(call: Call): Promise<Reply> {
  const { services } = call;
  const vhost = neededVhost(call);
  const exchange = exchangeName(call.params.name);
  needed('exchange', vhost.exchanges.get(exchange));
  const fields = Fields.parse(call.body).require('routing_key', 'properties', 'payload', 'payload_encoding');
  const letter = {
    exchange,
    routingKey: shortString('routing_key', fields.neededText('routing_key')),
    properties: encodedProperties(fields.object('properties')),
    body: bodyIn(fields),
  };
  const alarms = services.alarms();
  if (alarms.length > 0) throw unavailable(`low on ${alarms.join(' and ')}: publishers are blocked`);
  const fate = await services.dispatcher.publish(call, vhost, letter);
  if (fate === 'refused') throw badRequest('Unable to publish message. Check queue limits.');
  if (typeof fate === 'string') return fate === 'routed' ? ROUTED : UNROUTABLE;
  const { code, message } = new AmqpError(...fate);
  throw badRequest(`${code} ${message}`);
}

export const publishRoutes = [route('POST', '/exchanges/:vhost/:name/publish', 'member', publish)];
