import { readFileSync } from 'node:fs';
import { messageOf, UsageError } from '../errors.ts';

export const PROTOCOLS = ['amqp', 'redis'] as const;
export type Protocol = (typeof PROTOCOLS)[number];
export const CARRIERS = ['tcp', 'tls', 'websocket'] as const;

/** What an endpoint offers, and a workload needs. */
export interface Way {
  readonly protocol: Protocol;
  readonly carrier: (typeof CARRIERS)[number];
}

const SCHEMES: Record<string, Way & { port: number }> = {
  'amqp:': { protocol: 'amqp', carrier: 'tcp', port: 5672 },
  'amqps:': { protocol: 'amqp', carrier: 'tls', port: 5671 },
  'ws:': { protocol: 'amqp', carrier: 'websocket', port: 80 },
  'redis:': { protocol: 'redis', carrier: 'tcp', port: 6379 },
  'rediss:': { protocol: 'redis', carrier: 'tls', port: 6379 },
};

export interface Endpoint extends Way {
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly password: string;
  readonly vhost: string;
  /** Sent as `x-queue-type`. */
  readonly queueType?: string;
  /** The authority to trust in place of the system's, as PEM. */
  readonly ca?: string;
}

export const isSameWay = (a: Way, b: Way): boolean => a.protocol === b.protocol && a.carrier === b.carrier;

export const schemeOf = (way: Way): string =>
  `${Object.keys(SCHEMES).find((scheme) => isSameWay(SCHEMES[scheme], way))}//`;

/** The error leaves the text out, as it may hold a password. */
export function parseEndpoint(text: string, flag: string): Endpoint {
  try {
    const url = new URL(text);
    if (url.protocol in SCHEMES && url.hostname) return endpointOf(url);
  } catch (error) {
    if (error instanceof Error && 'path' in error) throw new UsageError(`${flag}: ${messageOf(error)}`);
  }
  throw new UsageError(
    `${flag}: write a URL such as amqp://guest:guest@127.0.0.1:5672/vhost or redis://127.0.0.1:6379`,
  );
}

function endpointOf(url: URL): Endpoint {
  const scheme = SCHEMES[url.protocol];
  const guest = scheme.protocol === 'amqp' ? 'guest' : '';
  const caFile = url.searchParams.get('ca');
  return {
    ...scheme,
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port || scheme.port),
    user: decodeURIComponent(url.username) || guest,
    password: url.username || url.password ? decodeURIComponent(url.password) : guest,
    vhost: decodeURIComponent(url.pathname.slice(1)) || '/',
    queueType: url.searchParams.get('queue_type') ?? undefined,
    ca: caFile ? readFileSync(caFile, 'utf8') : undefined,
  };
}
