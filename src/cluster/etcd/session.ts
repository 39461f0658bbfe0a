import { readFileSync } from 'node:fs';
import http2, { type ClientHttp2Session, type OutgoingHttpHeaders } from 'node:http2';
import net, { type Socket } from 'node:net';
import tls, { type SecureContext } from 'node:tls';
import type { Settings } from '../../config/settings.ts';
import { StartupError } from '../../config/startup-error.ts';
import { answers, type Method, send } from './grpc.ts';
import { AUTHENTICATE, TIME_TO_LIVE } from './protocol.ts';

export type EtcdSettings = Pick<Settings, 'etcdUser' | 'etcdPassword' | 'etcdCaFile' | 'etcdCertFile' | 'etcdKeyFile'>;

/** Called for each session, so renewed files need no reload. Throws a StartupError. */
export function readEtcdFiles({ etcdCaFile, etcdKeyFile, etcdCertFile }: EtcdSettings): SecureContext {
  try {
    const [ca, key, cert] = [etcdCaFile, etcdKeyFile, etcdCertFile].map((file) => file && readFileSync(file));
    return tls.createSecureContext({ ca, key, cert });
  } catch (error) {
    throw new StartupError(`cannot use the certificate files under [etcd] (${(error as Error).message})`);
  }
}

function dial(url: string, settings: EtcdSettings): Socket {
  const { protocol, hostname, port: digits } = new URL(url);
  const host = hostname.replace(/^\[|\]$/g, '');
  if (protocol === 'http:') return net.connect({ host, port: Number(digits || 80) });
  const servername = net.isIP(host) === 0 ? host : undefined;
  const secureContext = readEtcdFiles(settings);
  return tls.connect({ host, port: Number(digits || 443), servername, secureContext, ALPNProtocols: ['h2'] });
}

/** One connection to one member of etcd, with its login. It is never mended: after a failure, another takes its place. */
export class Session {
  /** Resolves once the member has answered. Until then nothing else is sent, so a failure leaves nothing in doubt. */
  readonly opened: Promise<void>;
  private readonly socket: Socket;
  private readonly connection: ClientHttp2Session;
  /** With `hasleader`, a member that is cut off from the others refuses at once, and ends its watches. */
  private readonly metadata: OutgoingHttpHeaders = { hasleader: 'true' };

  constructor(
    readonly url: string,
    settings: EtcdSettings,
    deadlineMs: number,
  ) {
    this.socket = dial(url, settings);
    // The calls get the error.
    this.connection = http2.connect(url, { createConnection: () => this.socket }).on('error', () => {});
    this.opened = this.open(settings, deadlineMs);
  }

  get isEnded(): boolean {
    return this.connection.closed || this.connection.destroyed;
  }

  /** `deadlineMs` is a time of `performance.now()`. Passing it ends the session. */
  async call<Request, Response>(
    method: Method<Request, Response>,
    request: Request,
    deadlineMs: number,
  ): Promise<Response> {
    const timer = setTimeout(() => this.close(new Error('no answer in time')), deadlineMs - performance.now());
    try {
      let last: Response | undefined;
      for await (last of answers(send(this.connection, method, request, this.metadata).end(), method));
      if (last === undefined) throw new Error('the answer is empty');
      return last;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Ends with the session, if not before. */
  follow<Request, Response>(method: Method<Request, Response>, request: Request): AsyncGenerator<Response> {
    return answers(send(this.connection, method, request, this.metadata), method);
  }

  close(cause = new Error('the connection was given up')): void {
    this.connection.destroy(cause);
    // The session would wait for its last bytes to be written.
    this.socket.destroy();
  }

  private async open({ etcdUser: name, etcdPassword: password = '' }: EtcdSettings, deadlineMs: number): Promise<void> {
    if (name === undefined) return void (await this.call(TIME_TO_LIVE, { id: '1' }, deadlineMs));
    try {
      this.metadata.token = (await this.call(AUTHENTICATE, { name, password }, deadlineMs)).token;
    } catch (error) {
      // So that the login can be configured here first, and turned on in etcd afterwards.
      if (!(error as Error).message.includes('authentication is not enabled')) throw error;
    }
  }
}
