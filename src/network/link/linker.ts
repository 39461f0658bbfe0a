import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
import { type Endpoint, formatEndpoint } from '../../config/settings.ts';
import type { Log } from '../../transport/context.ts';
import { Complaints } from './complaints.ts';
import { Dial } from './dial.ts';
import { Control } from './frames.ts';
import { Handshake, type Identity, NO_CONNECTION } from './handshake.ts';
import { acceptSocket, dialSocket, NOBODY_LISTENS, type Opening } from './sockets.ts';
import { startHeartbeats, Wire, type WireListener } from './wire.ts';

const HANDSHAKE_TIMEOUT_MS = 10_000;
/** Accepted connections that have not authenticated yet. One more pushes out the oldest. */
const MAX_STRANGERS = 128;
/** The longest wait between dials, unless the heartbeat interval is shorter. */
const MAX_RETRY_MS = 5000;
/** After a wire that lasted this long, the back-off starts afresh. */
const STEADY_MS = 1000;

export interface LinkerOptions {
  readonly name: string;
  /** Rises with each start of this broker. */
  readonly boot: number;
  readonly secret: string;
  readonly listen: Endpoint | undefined;
  readonly links: readonly Endpoint[];
  readonly heartbeatMs: number;
  readonly tls: SecureContextOptions | undefined;
  readonly maxFrameBytes: number;
  /** Called for each dial that does not come to a wire. */
  dialFailed?(reason: string): void;
}

export interface LinkFailure {
  readonly address: string;
  readonly error: string;
}

/** A connection that is not a wire yet. */
interface Attempt {
  readonly address: Endpoint;
  readonly dial: Dial | undefined;
  readonly timeout: NodeJS.Timeout;
  socket?: Socket;
}

interface Linked {
  readonly wire: Wire;
  readonly peer: Identity;
  readonly id: Buffer;
}

/** Listens, dials and redials, and keeps at most one wire to each peer name. It logs `linked` and `unlinked`. */
export class Linker {
  private readonly identity: Identity;
  private dials: Dial[] = [];
  private readonly attempts = new Set<Attempt>();
  private readonly linked = new Map<string, Linked>();
  private readonly lastEnded = new Map<string, Buffer>();
  /** Apart, so that strangers cannot crowd out what is said of the configured links. */
  private readonly dialComplaints = new Complaints();
  private readonly strangerComplaints = new Complaints();
  private secureContext: SecureContext | undefined;
  private server: Server | undefined;
  private isRunning = false;

  constructor(
    private readonly options: LinkerOptions,
    private readonly log: Log,
    private readonly onWire: (wire: Wire) => WireListener,
  ) {
    const { name, boot, heartbeatMs, maxFrameBytes } = options;
    this.identity = { name, boot, heartbeatMs, maxFrameBytes, instance: randomUUID() };
    this.setLinks(options.links);
    this.setTls(options.tls);
  }

  /** The configured links that are down. */
  get failures(): LinkFailure[] {
    return this.dials.flatMap(({ label, error }) => (error === undefined ? [] : [{ address: label, error }]));
  }

  /** Binds the port, if there is one, and resolves to it. Connections are turned away until `start`. */
  async listen(): Promise<number | undefined> {
    if (this.options.listen === undefined) return undefined;
    const server = createServer({ noDelay: true }, (socket) => this.accept(socket));
    this.server = server;
    await once(server.listen({ ...this.options.listen }), 'listening');
    server.on('error', (error) => this.log('warn', { reason: error.message }, 'cannot accept a link'));
    return (server.address() as AddressInfo).port;
  }

  start(): void {
    this.isRunning = true;
    for (const dial of this.dials) this.dial(dial);
  }

  /** Dials these from now on. A wire to any other stays until it closes. */
  setLinks(links: readonly Endpoint[]): void {
    const fresh = new Map(links.map((address) => [formatEndpoint(address), address]));
    const kept = new Set(this.dials.filter(({ label }) => fresh.delete(label)));
    for (const dial of this.dials) if (!kept.has(dial)) dial.stop();
    const maxDelayMs = Math.min(this.identity.heartbeatMs, MAX_RETRY_MS);
    const added = Array.from(fresh.values(), (address) => new Dial(address, maxDelayMs, (dial) => this.dial(dial)));
    this.dials = [...kept, ...added];
    if (this.isRunning) for (const dial of added) this.dial(dial);
  }

  /** For connections from now on. Throws, and changes nothing, if the key or certificate is bad. */
  setTls(tls: SecureContextOptions | undefined): void {
    this.secureContext = tls && createSecureContext({ ...tls, minVersion: 'TLSv1.3' });
  }

  stop(): void {
    this.isRunning = false;
    this.server?.close();
    for (const dial of this.dials) dial.stop();
    for (const attempt of this.attempts) this.abandon(attempt, 'stopping');
    for (const { wire } of this.linked.values()) wire.close(`${this.identity.name} is stopping`);
  }

  private dial(dial: Dial): void {
    if (this.isServed(dial)) {
      dial.rest();
      return;
    }
    const attempt = this.begin(dial.address, dial);
    attempt.socket = dialSocket(dial.address, this.secureContext, this.openingOf(attempt));
  }

  private accept(socket: Socket): void {
    if (!this.isRunning) {
      socket.destroy();
      return;
    }
    const strangers = [...this.attempts].filter(({ dial }) => dial === undefined);
    if (strangers.length >= MAX_STRANGERS) this.abandon(strangers[0], 'too many connections have not authenticated');
    const attempt = this.begin({ host: socket.remoteAddress ?? 'unknown', port: socket.remotePort ?? 0 }, undefined);
    attempt.socket = socket;
    acceptSocket(socket, this.secureContext, this.openingOf(attempt));
  }

  private begin(address: Endpoint, dial: Dial | undefined): Attempt {
    const late = (): void => this.abandon(attempt, `no handshake within ${HANDSHAKE_TIMEOUT_MS} ms`);
    const attempt: Attempt = { address, dial, timeout: setTimeout(late, HANDSHAKE_TIMEOUT_MS) };
    this.attempts.add(attempt);
    return attempt;
  }

  /** False if it had ended before. */
  private end(attempt: Attempt): boolean {
    clearTimeout(attempt.timeout);
    return this.attempts.delete(attempt);
  }

  private abandon(attempt: Attempt, reason: string): void {
    attempt.socket?.destroy();
    this.fail(attempt, reason);
  }

  private openingOf(attempt: Attempt): Opening {
    return {
      failed: (reason) => this.fail(attempt, reason),
      opened: (socket) => {
        if (!this.attempts.has(attempt)) return;
        attempt.socket = socket;
        new Handshake(socket, attempt.dial !== undefined, {
          identity: this.identity,
          secret: this.options.secret,
          lastEnded: (name) => this.lastEnded.get(name) ?? NO_CONNECTION,
          admits: (handshake, peer) => this.admits(handshake, peer),
          install: (handshake, peer) => this.install(attempt, handshake, peer),
          failed: (handshake, reason) => this.fail(attempt, reason, handshake),
        });
      },
    };
  }

  private fail(attempt: Attempt, reason: string, handshake?: Handshake): void {
    if (!this.end(attempt) || !this.isRunning) return;
    const { dial, address } = attempt;
    const fields = { address: formatEndpoint(address), broker: handshake?.peer?.name, reason };
    if (dial === undefined) {
      // A port check connects and leaves without a word.
      const isNotable = !handshake?.isNeedless && attempt.socket?.bytesRead !== 0;
      if (isNotable && this.strangerComplaints.isNew(address.host, reason)) this.log('warn', fields, 'link refused');
      return;
    }
    dial.instance = handshake?.peer?.instance;
    if (dial.instance === this.identity.instance) {
      // So every broker can be given the same list of links.
      this.log('info', { address: dial.label }, 'link skipped: it leads to this broker itself');
      dial.rest();
    } else if (this.isServed(dial)) dial.rest();
    else {
      // Of a cluster's nodes only the leader listens, so a closed port is no fault in itself.
      if (reason === NOBODY_LISTENS) {
        if (!dial.wasClosed) this.log('info', { address: dial.label }, 'waiting for a broker to listen');
      } else if (!handshake?.isNeedless && this.dialComplaints.isNew(dial.label, reason)) {
        this.log('warn', fields, 'cannot link');
      }
      dial.wasClosed ||= reason === NOBODY_LISTENS;
      dial.error = reason;
      dial.retry(false);
      this.options.dialFailed?.(reason);
    }
  }

  private isServed(dial: Dial): boolean {
    return [...this.linked.values()].some(({ peer }) => peer.instance === dial.instance);
  }

  private admits(handshake: Handshake, peer: Identity): boolean {
    const current = this.linked.get(peer.name);
    if (peer.instance === this.identity.instance) handshake.refuseAsNeedless('it is this broker itself');
    else if (peer.name === this.identity.name) handshake.socket.close(`both brokers are named ${peer.name}`);
    else if (current === undefined) return true;
    else if (current.peer.instance === peer.instance) {
      if (handshake.isChosen || handshake.peerLastEnded.equals(current.id)) return true;
      handshake.refuseAsNeedless('it is linked already');
    } else if (peer.boot > current.peer.boot) return true;
    else handshake.socket.close(`another broker named ${peer.name} is linked to ${this.identity.name}`);
    return false;
  }

  private install(attempt: Attempt, { socket, id }: Handshake, peer: Identity): void {
    const { name, boot, maxFrameBytes } = peer;
    this.end(attempt);
    const old = this.linked.get(name);
    old?.wire.close(
      old.peer.instance === peer.instance
        ? 'the link was made anew'
        : `a broker named ${name} that started later has linked to ${this.identity.name}`,
    );
    const wire = new Wire(socket, { name, boot, maxFrameBytes }, formatEndpoint(attempt.address));
    this.linked.set(name, { wire, peer, id });
    if (attempt.dial !== undefined) {
      attempt.dial.instance = peer.instance;
      attempt.dial.rest();
    }
    const heartbeats = startHeartbeats(socket, this.identity.heartbeatMs, peer.heartbeatMs);
    const since = performance.now();
    let listener: WireListener | undefined;
    let earlyReason: string | undefined;
    const handler: WireListener = {
      frame: (type, payload) => {
        if (type < Control.hello) listener?.frame(type, payload);
      },
      drained: () => listener?.drained(),
      closed: (reason) => {
        clearInterval(heartbeats);
        this.unlink({ wire, peer, id }, reason, performance.now() - since >= STEADY_MS);
        earlyReason = reason;
        listener?.closed(reason);
      },
    };
    socket.trust(handler, this.identity.maxFrameBytes);
    this.log('info', { broker: name, address: wire.address, tls: wire.isTls }, 'linked');
    listener = this.onWire(wire);
    if (earlyReason !== undefined) listener.closed(earlyReason);
  }

  private unlink({ wire, peer, id }: Linked, reason: string, wasSteady: boolean): void {
    this.linked.delete(peer.name);
    this.lastEnded.set(peer.name, id);
    this.log(this.isRunning ? 'warn' : 'info', { broker: peer.name, address: wire.address, reason }, 'unlinked');
    if (!this.isRunning) return;
    for (const dial of this.dials) {
      if (!dial.isResting || dial.instance !== peer.instance) continue;
      dial.error = reason;
      dial.retry(wasSteady);
    }
  }
}
