import { once } from 'node:events';
import net from 'node:net';
import { REFUSAL_SLOTS } from '../config/connection-limit.ts';
import { flagOf } from '../config/keys.ts';
import type { Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import { type Entrance, isHttp, LISTENERS, labelOf, type Port } from '../transport/listeners.ts';
import { isInSubnets } from '../transport/subnets.ts';
import type { Logger } from './logger.ts';

export const BACKLOG = 4096;

const LISTEN_PROBLEMS: Record<string, (flag: string) => string> = {
  EADDRINUSE: (flag) => `the port is taken; stop what is using it, or choose another with ${flag}`,
  EACCES: (flag) => `this user may not open that port; choose another with ${flag}`,
  EADDRNOTAVAIL: () => 'this machine has no such address; change bind',
};

/** Returns the port. `name` is that of its flag. */
export async function listen(
  server: net.Server,
  name: string,
  host: string,
  port: number,
  log: Logger,
): Promise<number> {
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    throw new StartupError(`cannot listen on ${host}:${port}: ${LISTEN_PROBLEMS[code]?.(`--${name}-port`) ?? message}`);
  }
  server.on('error', (error) => log.warn({ error: error.message }, 'could not accept a connection'));
  return (server.address() as net.AddressInfo).port;
}

/** Listening sockets, whose connections are passed on unread. */
export class ListeningPorts {
  private readonly servers: net.Server[] = [];

  /** `settings` may change in place. */
  constructor(
    private readonly settings: Settings,
    private readonly accept: (socket: net.Socket, entrance: Entrance) => void,
  ) {}

  /** Opens those that have a number in the settings, and returns the numbers that they got. */
  async open<P extends Port>(names: readonly P[], log: Logger): Promise<Record<P, number | undefined>> {
    const ports = {} as Record<P, number | undefined>;
    for (const listener of names) {
      const port = this.settings[listener];
      if (port === undefined) continue;
      const server = net.createServer({ pauseOnConnect: true }, (socket) => {
        const { trustedProxies } = this.settings;
        const mayBeProxied = trustedProxies.length > 0 && !isHttp(listener);
        this.accept(socket, { listener, isProxied: mayBeProxied && isInSubnets(socket.remoteAddress, trustedProxies) });
      });
      this.servers.push(server);
      const name = flagOf(listener).replace(/^--|-port$/g, '');
      ports[listener] = await listen(server, name, this.settings.bind, port, log);
    }
    return ports;
  }

  close(): void {
    for (const server of this.servers) server.close();
  }
}

/** `thread` is a worker's index or, for the HTTP thread, the one after the last. */
type Send = (thread: number, socket: net.Socket, label: string) => void;

/** Gives each connection to the worker that has the fewest. */
export class Acceptor {
  private readonly listening: ListeningPorts;
  /** Connections that came while the broker was recovering. */
  private readonly early: [net.Socket, Entrance][] = [];
  private send: Send | undefined;

  /** `settings` may change in place. */
  constructor(
    private readonly loads: Int32Array,
    private readonly settings: Settings,
  ) {
    this.listening = new ListeningPorts(settings, (socket, entrance) => this.admit(socket, entrance));
  }

  get connectionCount(): number {
    return this.loads.reduce((sum, load) => sum + load, this.early.length);
  }

  /** Not for a cluster's node, whose door has the ports. */
  open(log: Logger): Promise<Record<(typeof LISTENERS)[number], number | undefined>> {
    return this.listening.open(LISTENERS, log);
  }

  start(send: Send): void {
    this.send = send;
    for (const [socket, entrance] of this.early.splice(0)) this.admit(socket, entrance);
  }

  /** Takes over a socket that is not being read. */
  admit(socket: net.Socket, entrance: Entrance): void {
    if (this.send !== undefined && isHttp(entrance.listener)) this.send(this.loads.length, socket, labelOf(entrance));
    else if (this.connectionCount >= this.settings.maxConnections + REFUSAL_SLOTS) socket.destroy();
    else if (this.send === undefined) this.early.push([socket, entrance]);
    else {
      const loads = Array.from(this.loads);
      const worker = loads.indexOf(Math.min(...loads));
      Atomics.add(this.loads, worker, 1);
      this.send(worker, socket, labelOf(entrance));
    }
  }

  close(): void {
    this.listening.close();
    for (const [socket] of this.early.splice(0)) socket.destroy();
  }
}
