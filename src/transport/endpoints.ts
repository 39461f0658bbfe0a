import { isIPv6, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';

export interface ClientCertificate {
  /** The user that EXTERNAL logs in as, if the certificate has the part that `tls.login_name` asks for. */
  readonly name: string | undefined;
  /** Distinguished names, written as RabbitMQ does: `CN=orders,O=Example`. */
  readonly subject: string;
  readonly issuer: string;
  readonly validFrom: string;
  readonly validTo: string;
}

export interface TlsDetails {
  /** Such as `TLSv1.3`. */
  readonly version: string;
  /** The standard name, such as `TLS_AES_256_GCM_SHA384`. */
  readonly cipher: string;
  /** Defined only if it was verified against `tls.ca`. */
  readonly certificate: ClientCertificate | undefined;
}

export interface Addresses {
  /** The client's own, also behind a trusted proxy. IPv4 is never in its `::ffff:` form. Empty if it is not known. */
  readonly address: string;
  readonly port: number;
  /** What the client connected to. */
  readonly localAddress: string;
  readonly localPort: number;
}

/** What a connection knows of its client, whatever carries it. Plain data, so it can be sent to other threads. */
export interface Endpoints extends Addresses {
  /** The address of the proxy that spoke for the client. */
  readonly proxy?: string;
  readonly tls?: TlsDetails;
  readonly isWebSocket?: boolean;
}

const learnt = new WeakMap<Duplex, Endpoints>();

export const unmapped = (address = ''): string => address.replace(/^::ffff:(?=\d+\.)/i, '');

/** The socket that a TLS socket wraps. Any other is its own. */
export const socketUnder = (socket: Duplex): Duplex => (socket as { _parent?: Duplex | null })._parent ?? socket;

/** Call it when the connection is made: a closed socket no longer has addresses. */
export function endpointsOf(socket: Duplex): Endpoints {
  const known = learnt.get(socket) ?? learnt.get(socketUnder(socket));
  if (known !== undefined) return known;
  const { remoteAddress, remotePort = 0, localAddress, localPort = 0 } = socket as Socket;
  return { address: unmapped(remoteAddress), port: remotePort, localAddress: unmapped(localAddress), localPort };
}

/** Each layer between the kernel's socket and the protocol adds what it has learnt. */
export function setEndpoints(socket: Duplex, endpoints: Endpoints): void {
  learnt.set(socket, endpoints);
}

export const hostAndPort = (address: string, port: number): string =>
  `${isIPv6(address) ? `[${address}]` : address}:${port}`;

/** RabbitMQ's name for a connection: `10.0.0.7:51234 -> 10.0.0.1:5672`. */
export const connectionNameOf = ({ address, port, localAddress, localPort }: Addresses): string =>
  `${hostAndPort(address, port)} -> ${hostAndPort(localAddress, localPort)}`;

/** What listings and events show as an AMQP connection's protocol. */
export const amqpLabelOf = ({ isWebSocket }: Endpoints): string => (isWebSocket ? 'Web AMQP 0-9-1' : 'AMQP 0-9-1');
