import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { http } from './node-http.ts';

const VERSION = '13';
const ACCEPT_SUFFIX = '258EAFA5-E914-47DA-95CA-C5AB0DC85B11';
const KEY = /^[\w+/]{22}==$/;
const SUBPROTOCOL = 'amqp';

export interface UpgradeAnswer {
  /** The whole HTTP response. */
  readonly response: string;
  readonly refusal?: string;
}

const head = (status: number, ...headers: string[]): string =>
  [`HTTP/1.1 ${status} ${http.STATUS_CODES[status]}`, ...headers, '', ''].join('\r\n');

function refuse(status: number, refusal: string, ...headers: string[]): UpgradeAnswer {
  const fixed = ['Connection: close', 'Content-Type: text/plain', `Content-Length: ${refusal.length + 1}`];
  return { refusal, response: `${head(status, ...fixed, ...headers)}${refusal}\n` };
}

/**
 * A browser lets any page open a WebSocket to any address, loopback included, and only names the page in `Origin`.
 * An origin that equals `Host` earns no trust: this port serves no pages, so that would be a rebound DNS name.
 */
export function answerUpgrade(
  { method, headers }: IncomingMessage,
  isUpgrade: boolean,
  allowedOrigins: readonly string[],
): UpgradeAnswer {
  const { origin, upgrade, 'sec-websocket-key': key = '' } = headers;
  const isWebSocket = isUpgrade && method === 'GET' && upgrade?.toLowerCase() === 'websocket';
  if (!isWebSocket || headers['sec-websocket-version'] !== VERSION) {
    return refuse(
      426,
      'this port serves AMQP over WebSocket',
      'Upgrade: websocket',
      `Sec-WebSocket-Version: ${VERSION}`,
    );
  }
  if (!KEY.test(key)) return refuse(400, 'Sec-WebSocket-Key is malformed');
  if (origin !== undefined && !allowedOrigins.includes(origin) && !allowedOrigins.includes('*')) {
    return refuse(403, "the page's origin is not in allowed_origins");
  }
  const accept = createHash('sha1').update(`${key}${ACCEPT_SUFFIX}`).digest('base64');
  const offered = headers['sec-websocket-protocol']?.split(',').map((name) => name.trim());
  const chosen = offered?.includes(SUBPROTOCOL) ? [`Sec-WebSocket-Protocol: ${SUBPROTOCOL}`] : [];
  return {
    response: head(101, 'Upgrade: websocket', 'Connection: Upgrade', `Sec-WebSocket-Accept: ${accept}`, ...chosen),
  };
}
