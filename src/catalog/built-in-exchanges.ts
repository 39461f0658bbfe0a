import {
  DEFAULT_VHOST,
  EVENT_EXCHANGE,
  type ExchangeDefinition,
  NO_ARGUMENTS,
  PUBSUB_EXCHANGE,
} from './definitions.ts';

const TYPES = new Map([
  ['', 'direct'],
  ['amq.direct', 'direct'],
  ['amq.fanout', 'fanout'],
  ['amq.topic', 'topic'],
  ['amq.headers', 'headers'],
  ['amq.match', 'headers'],
  [PUBSUB_EXCHANGE, 'topic'],
  [EVENT_EXCHANGE, 'topic'],
]);

/** These come and go with their vhost, and are not stored. */
export const isBuiltInExchange = (name: string): boolean => TYPES.has(name);

/** Pub/Sub and events concern the whole broker, so only the default vhost has their exchanges. */
export function* builtInExchanges(vhost: string): Generator<ExchangeDefinition> {
  for (const [name, type] of TYPES) {
    if (vhost !== DEFAULT_VHOST && (name === PUBSUB_EXCHANGE || name === EVENT_EXCHANGE)) continue;
    const flags = { durable: true, autoDelete: false, internal: name === EVENT_EXCHANGE };
    yield { vhost, name, type, ...flags, arguments: NO_ARGUMENTS };
  }
}
