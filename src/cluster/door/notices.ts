import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { Server, Socket } from 'node:net';
import { Gauge, Registry } from 'prom-client';
import type { Settings } from '../../config/settings.ts';
import { http } from '../../transport/node-http.ts';
import type { TlsOptions } from '../../transport/tls-files.ts';
import type { NodeStatus } from '../status.ts';

/** For the one request that a connection gets. The next may be the leader's to answer. */
const DEADLINE_MS = 10_000;

const GAUGES: [name: string, help: string, read: (status: NodeStatus) => number | boolean][] = [
  ['is_leader', 'Whether this node leads its cluster', ({ role }) => role === 'leader'],
  ['has_leader', 'Whether this node knows of a leader', ({ leader }) => leader !== undefined],
  ['epoch', 'Goes up with each new leader', ({ epoch }) => epoch],
  ['node_in_sync', 'Whether this node could take over', ({ isInSync }) => isInSync],
  ['node_problems', "How many problems this node's health check reports", ({ problems }) => problems.length],
];

/** What a node answers over HTTP while it runs no broker. */
export class Notices {
  private readonly registry = new Registry();

  constructor(
    private readonly settings: Settings,
    status: () => NodeStatus,
    /** For the connections to come. */
    public tls: TlsOptions | undefined,
  ) {
    for (const [name, help, read] of GAUGES) {
      new Gauge({
        name: `leveret_cluster_${name}`,
        help,
        registers: [this.registry],
        collect() {
          this.set(Number(read(status())));
        },
      });
    }
  }

  metrics(socket: Socket): void {
    this.answer(socket, this.settings.metricsTls, async ({ url = '' }, response) => {
      if (!/^\/metrics($|[/?])/.test(url)) response.writeHead(404).end();
      else response.writeHead(200, { 'content-type': this.registry.contentType }).end(await this.registry.metrics());
    });
  }

  unavailable(socket: Socket, reason: string): void {
    this.answer(socket, this.settings.httpTls, (_, response) => {
      response.writeHead(503, { 'content-type': 'application/json', 'retry-after': '1' });
      response.end(JSON.stringify({ error: 'unavailable', reason }));
    });
  }

  private answer(
    socket: Socket,
    isTls: boolean,
    respond: (request: IncomingMessage, response: ServerResponse) => void,
  ) {
    const { tls } = this;
    const server: Server = isTls
      ? createTlsServer({ ...tls, requestCert: tls?.rejectUnauthorized })
      : http.createServer();
    server.on('request', (request, response) => respond(request, response.setHeader('connection', 'close')));
    const deadline = setTimeout(() => socket.destroy(), DEADLINE_MS);
    server.emit(
      'connection',
      socket.once('close', () => clearTimeout(deadline)),
    );
    if (!isTls) socket.resume();
  }
}
