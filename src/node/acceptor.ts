import { once } from 'node:events';
import net from 'node:net';
import { REFUSAL_SLOTS } from '../config/connection-limit.ts';
import { flagOf } from '../config/keys.ts';
import type { Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import { LISTENERS, type Listener, labelOf } from '../transport/listeners.ts';
import { isInSubnets } from '../transport/subnets.ts';
import type { Logger } from './logger.ts';

const BACKLOG = 4096;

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

type Send = (worker: number, socket: net.Socket, label: string) => void;

/** Accepts every connection, and picks the worker that has the fewest. */
export class Acceptor {
  private readonly servers: net.Server[] = [];
  /** Connections that came while the broker was recovering. */
  private readonly early: [net.Socket, Listener][] = [];
  private send: Send | undefined;

  /** `settings` may change in place. */
  constructor(
    private readonly loads: Int32Array,
    private readonly settings: Settings,
  ) {}

  get connectionCount(): number {
    return this.loads.reduce((sum, load) => sum + load, this.early.length);
  }

  /** Opens the listeners that have a port in the settings, and returns the ports that they got. */
  async open(log: Logger): Promise<Record<Listener, number | undefined>> {
    const ports = {} as Record<Listener, number | undefined>;
    for (const listener of LISTENERS) {
      const port = this.settings[listener];
      if (port === undefined) continue;
      const server = net.createServer({ pauseOnConnect: true }, (socket) => this.accept(socket, listener));
      this.servers.push(server);
      ports[listener] = await listen(server, flagOf(listener).slice(2, -5), this.settings.bind, port, log);
    }
    return ports;
  }

  start(send: Send): void {
    this.send = send;
    for (const [socket, listener] of this.early.splice(0)) this.accept(socket, listener);
  }

  close(): void {
    for (const server of this.servers) server.close();
    for (const [socket] of this.early.splice(0)) socket.destroy();
  }

  private accept(socket: net.Socket, listener: Listener): void {
    const { maxConnections, trustedProxies } = this.settings;
    if (this.connectionCount >= maxConnections + REFUSAL_SLOTS) socket.destroy();
    else if (this.send === undefined) this.early.push([socket, listener]);
    else {
      const loads = Array.from(this.loads);
      const worker = loads.indexOf(Math.min(...loads));
      const isProxied = trustedProxies.length > 0 && isInSubnets(socket.remoteAddress, trustedProxies);
      Atomics.add(this.loads, worker, 1);
      this.send(worker, socket, labelOf({ listener, isProxied }));
    }
  }
}

