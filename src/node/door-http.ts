/** The HTTP thread's end of a cluster node's door, which owns the ports and hands their sockets over. */
import type { Server, Socket } from 'node:net';
import type { MessagePort } from 'node:worker_threads';
import type { Settings } from '../config/settings.ts';
import { systemClock } from '../queue/clock.ts';
import { Arrival } from '../transport/arrival.ts';
import type { Log } from '../transport/context.ts';
import { entranceOf } from '../transport/listeners.ts';
import { receiveSockets } from './socket-handoff.ts';

export type FeedServer = (listener: 'http' | 'metrics', server: Server) => void;

/** The result is called with each server, in place of having it listen. */
export function receiveHttpSockets(socketPort: MessagePort, settings: Settings, log: Log): FeedServer {
  const context = { settings, log, clock: systemClock };
  const ports = new Map<string, { server: Server; sockets: Set<Socket> }>();
  receiveSockets(socketPort, (open, label) => {
    const { listener, isProxied } = entranceOf(label);
    const arrival = new Arrival(
      (onread) => open(onread).setNoDelay(true),
      listener,
      context,
      () => {},
    );
    const { socket } = arrival;
    const port = ports.get(listener);
    if (port === undefined || socket.destroyed || port.sockets.size >= port.server.maxConnections) {
      socket.destroy();
      return;
    }
    port.sockets.add(socket.once('close', () => port.sockets.delete(socket)));
    const begin = (): void => {
      // As a socket that an HTTP server accepts itself: a client may hang up its side and still be answered.
      socket.allowHalfOpen = true;
      arrival.endWait(socket);
      port.server.emit('connection', socket);
    };
    if (isProxied) arrival.awaitProxyHeader(begin);
    else begin();
  });
  return (listener, server) => {
    ports.set(`${listener}Port`, { server, sockets: new Set() });
    // This is what starts an HTTP server's watch over slow requests.
    server.emit('listening');
  };
}
