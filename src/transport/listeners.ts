/** The ports that the workers serve, each under the name of its setting. */
export const LISTENERS = ['amqpPort', 'amqpTlsPort', 'redisPort', 'redisTlsPort', 'websocketPort'] as const;

/** A cluster node's door also owns the HTTP thread's. */
export const PORTS = [...LISTENERS, 'httpPort', 'metricsPort'] as const;

export type Port = (typeof PORTS)[number];

export const isHttp = (port: Port): boolean => port === 'httpPort' || port === 'metricsPort';

/** What the acceptor knows of a socket that it has not read. */
export interface Entrance {
  readonly listener: Port;
  /** It comes from a trusted proxy or a follower, and so starts with a PROXY header. */
  readonly isProxied: boolean;
}

/** How long a client's socket is idle before the kernel asks whether the other end is still there. */
export const KEEP_ALIVE_MS = 60_000;

const FIRST_LABEL = 'a'.charCodeAt(0);

/** The one character that travels to another thread with the socket. */
export const labelOf = ({ listener, isProxied }: Entrance): string =>
  String.fromCharCode(FIRST_LABEL + 2 * PORTS.indexOf(listener) + Number(isProxied));

export function entranceOf(label: string): Entrance {
  const code = label.charCodeAt(0) - FIRST_LABEL;
  return { listener: PORTS[code >> 1], isProxied: code % 2 === 1 };
}
