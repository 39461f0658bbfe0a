/** The ports that the workers serve, each under the name of its setting. */
export const LISTENERS = ['amqpPort', 'amqpTlsPort', 'redisPort', 'redisTlsPort', 'websocketPort'] as const;

export type Listener = (typeof LISTENERS)[number];

/** What the acceptor knows of a socket that it has not read. */
export interface Entrance {
  readonly listener: Listener;
  /** It comes from a trusted proxy, and so starts with a PROXY header. */
  readonly isProxied: boolean;
}

const FIRST_LABEL = 'a'.charCodeAt(0);

/** The one character that travels to a worker with the socket. */
export const labelOf = ({ listener, isProxied }: Entrance): string =>
  String.fromCharCode(FIRST_LABEL + 2 * LISTENERS.indexOf(listener) + Number(isProxied));

export function entranceOf(label: string): Entrance {
  const code = label.charCodeAt(0) - FIRST_LABEL;
  return { listener: LISTENERS[code >> 1], isProxied: code % 2 === 1 };
}
