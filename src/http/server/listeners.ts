import type { Server as NetServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { METRICS_MAX_CONNECTIONS } from '../../config/connection-limit.ts';
import type { Ports, Settings } from '../../config/settings.ts';
import type { Log } from '../../transport/context.ts';
import type { TlsOptions } from '../../transport/tls-files.ts';
import type { Backend, Handler, Response, Server } from './backend.ts';
import { chooseBackend, UWS } from './choose.ts';
import { listenWithTls, nodeBackend, type TlsServer } from './node-backend.ts';

const DRAIN_MS = 1000;
const DRAIN_POLL_MS = 10;

export type HttpPorts = Pick<Ports, 'httpPort' | 'metricsPort'>;

export interface ListenFailure {
  readonly problem: string;
  /** The one whose port could not be had, if that is the problem. */
  readonly listener?: keyof Handlers;
}

export interface Handlers {
  readonly http: Handler;
  readonly metrics: Handler;
}

/** Takes a server that is to be fed a cluster node's sockets instead of listening. */
export type FeedServer = (listener: keyof Handlers, server: NetServer) => void;

function refusing(reason: string): Handlers {
  const response: Response = {
    status: 503,
    headers: { 'content-type': 'application/json', 'retry-after': '1' },
    body: JSON.stringify({ error: 'unavailable', reason }),
  };
  return { http: async () => response, metrics: async () => response };
}

/** The HTTP port and the metrics port, from before the broker runs until after it has stopped. */
export class Listeners {
  serverName = 'node:https';
  private readonly servers: Server[] = [];
  private readonly tlsServers: TlsServer[] = [];
  private handlers: Handlers | Promise<Handlers> = refusing('the broker is starting');
  private activeCount = 0;
  private isClosed = false;

  constructor(
    private readonly settings: Settings,
    public tls: TlsOptions | undefined,
    private readonly log: Log,
  ) {}

  async listen(feed?: FeedServer): Promise<HttpPorts | ListenFailure> {
    const { settings } = this;
    const { name, backend, problem } = chooseBackend(settings.httpTls || feed ? 'node' : settings.httpBackend);
    if (problem !== undefined) {
      if (settings.httpBackend === 'uws')
        return { problem: `http.backend is "uws", but ${UWS} cannot be loaded: ${problem}` };
      this.log('warn', { error: problem }, `${UWS} cannot be loaded, so node:http serves instead`);
    }
    if (!settings.httpTls) this.serverName = name;
    const httpPort = await this.open('http', backend, feed);
    if (typeof httpPort !== 'number') return httpPort;
    const metricsPort = await this.open('metrics', nodeBackend, feed);
    return typeof metricsPort !== 'number' ? metricsPort : { httpPort, metricsPort };
  }

  /** Requests wait for the handlers from now on. */
  serve(handlers: Promise<Handlers>): void {
    this.handlers = handlers;
    void handlers.then((loaded) => {
      if (this.handlers === handlers) this.handlers = loaded;
    });
  }

  setTls(tls: TlsOptions): void {
    this.tls = tls;
    for (const server of this.tlsServers) server.setTls(tls);
  }

  async drain(): Promise<void> {
    this.handlers = refusing('the broker is stopping');
    for (let waitedMs = 0; this.activeCount > 0 && waitedMs < DRAIN_MS; waitedMs += DRAIN_POLL_MS)
      await sleep(DRAIN_POLL_MS);
  }

  close(): void {
    this.isClosed = true;
    for (const server of this.servers.splice(0)) server.close();
  }

  private async open(listener: keyof Handlers, backend: Backend, feed?: FeedServer): Promise<number | ListenFailure> {
    const { settings, tls } = this;
    const options = {
      host: settings.bind,
      port: settings[`${listener}Port`],
      maxConnections: listener === 'http' ? settings.httpMaxConnections : METRICS_MAX_CONNECTIONS,
      feed: feed && ((server: NetServer) => feed(listener, server)),
      maxBodyBytes: () => settings.httpMaxBodyBytes,
    };
    const handler: Handler = async (request) => {
      this.activeCount++;
      const handlers = this.handlers instanceof Promise ? await this.handlers : this.handlers;
      const response = await handlers[listener](request);
      this.activeCount--;
      return response;
    };
    try {
      const secure = settings[`${listener}Tls`] ? await listenWithTls(options, tls as TlsOptions, handler) : undefined;
      if (secure !== undefined) this.tlsServers.push(secure);
      const server = secure ?? (await backend(options, handler));
      this.servers.push(server);
      if (this.isClosed) this.close();
      return server.port;
    } catch (error) {
      return { listener, problem: `cannot open the ${listener} port: ${(error as Error).message}` };
    }
  }
}
