// Relays on loopback that let any TCP client reach the broker through a proxy or a WebSocket. They end with the test.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { expect, onTestFinished } from 'vitest';
import { createWebSocketStream, WebSocket } from 'ws';
import type { TestBroker } from '../support/broker.ts';

/** The one address that the brokers here trust. */
export const PROXY_ADDRESS = '127.0.0.2';

export const LISTENERS = `redis_port = 0\namqp_tls_port = 0\nredis_tls_port = 0\nwebsocket_port = 0
trusted_proxies = ["${PROXY_ADDRESS}/32"]\n`;

export const ignore = () => {};

export const v1 = (address: string) =>
  Buffer.from(
    address.includes(':') ? `PROXY TCP6 ${address} ::2 4321 99\r\n` : `PROXY TCP4 ${address} 10.0.0.1 4321 99\r\n`,
  );

/** From port 4321 to 10.0.0.1:99, with one extension. */
export function v2(address: string, command = 0x21) {
  const body = Buffer.from([...address.split('.').map(Number), 10, 0, 0, 1, 0x10, 0xe1, 0, 99, 4, 0, 2, 0, 0]);
  return Buffer.concat([Buffer.from('\r\n\r\n\0\r\nQUIT\n'), Buffer.of(command, 0x11, 0, body.length), body]);
}

async function relay(open: (first: Buffer) => Duplex) {
  const sockets: Socket[] = [];
  const server = createServer({ noDelay: true }, (client) => {
    sockets.push(client.on('error', ignore));
    client.once('data', (first) => pipeline(client, open(first), client, ignore));
  });
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** The header and the client's first bytes arrive in one piece, which is the harder case. */
export const behindProxy = (port: number, header: Buffer, localAddress = PROXY_ADDRESS) =>
  relay((first) => {
    const upstream = connect({ host: '127.0.0.1', port, localAddress, noDelay: true });
    upstream.write(Buffer.concat([header, first]));
    return upstream;
  });

export const overWebSocket = (url: string, options = {}) =>
  relay((first) => {
    const upstream = createWebSocketStream(new WebSocket(url, options));
    upstream.write(first);
    return upstream;
  });

export const amqpAt = (port: number, scheme = 'amqp') => ({ port, url: `${scheme}://guest:guest@127.0.0.1:${port}` });

/** Sends the bytes, and gives all that the broker says until it hangs up. */
export async function answerTo(port: number, bytes: Buffer | string, localAddress?: string) {
  const socket = connect({ host: '127.0.0.1', port, localAddress }).on('error', ignore);
  onTestFinished(() => void socket.destroy());
  let answer = '';
  socket.on('data', (chunk) => {
    answer += chunk.toString('latin1');
  });
  socket.write(bytes);
  await new Promise((resolve) => socket.once('close', resolve));
  return answer;
}

/** Waits for a line, among those logged from now on, that has these fields. */
export function nextLog(broker: TestBroker) {
  const from = broker.logs.length;
  return (fields: object) => expect.poll(() => broker.logs.slice(from)).toContainEqual(expect.objectContaining(fields));
}
