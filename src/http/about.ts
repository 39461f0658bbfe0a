/** What several routes say of the broker itself. */
import { version } from '../config/version.ts';
import type { Services } from './services.ts';

/** The RabbitMQ whose API this follows. Tools decide by this number which calls they may make. */
export const RABBITMQ_VERSION = '4.2.0';

export const VERSIONS = {
  product_name: 'Leveret',
  product_version: version,
  rabbitmq_version: RABBITMQ_VERSION,
  erlang_version: 'none',
  erlang_full_version: `none (Node.js ${process.versions.node})`,
  crypto_lib_version: `OpenSSL ${process.versions.openssl}`,
};

export const EXCHANGE_TYPES = Object.entries({
  direct: 'Routes to the bindings whose key is the routing key',
  fanout: 'Routes to every binding',
  headers: 'Routes to the bindings whose arguments match the headers',
  topic: 'Routes to the bindings whose pattern matches the routing key',
  'x-consistent-hash': 'Routes to one binding, by a hash',
  'x-delayed-message': 'Routes as another type does, after the delay in the x-delay header',
}).map(([name, description]) => ({ name, description, enabled: true }));

export const clusterNameOf = ({ catalog, settings }: Services): string => catalog.clusterName ?? settings.nodeName;

export function listenersOf({ ports, settings }: Services) {
  const all: [protocol: string, port: number | undefined, tls: boolean][] = [
    ['amqp', ports.amqpPort, false],
    ['amqp/ssl', ports.amqpTlsPort, true],
    [settings.httpTls ? 'https' : 'http', ports.httpPort, settings.httpTls],
    [`${settings.metricsTls ? 'https' : 'http'}/prometheus`, ports.metricsPort, settings.metricsTls],
    [`${settings.websocketTls ? 'https' : 'http'}/web-amqp`, ports.websocketPort, settings.websocketTls],
    ['redis', ports.redisPort, false],
    ['redis/ssl', ports.redisTlsPort, true],
    ['network', ports.networkPort, settings.networkTls],
  ];
  return all.flatMap(([protocol, port, tls]) => {
    const address = protocol === 'network' ? settings.networkListen?.host : settings.bind;
    return port === undefined ? [] : [{ node: settings.nodeName, protocol, ip_address: address, port, tls }];
  });
}
