import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { challengeFollower, WrongSecretError } from '../cluster/door/challenge.ts';
import { Notices } from '../cluster/door/notices.ts';
import { Passage } from '../cluster/door/passage.ts';
import type { NodeStatus } from '../cluster/status.ts';
import { REFUSAL_SLOTS } from '../config/connection-limit.ts';
import { type Endpoint, formatEndpoint, type Ports, type Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import { type Entrance, PORTS } from '../transport/listeners.ts';
import { readTlsFiles, type TlsOptions } from '../transport/tls-files.ts';
import { type Acceptor, BACKLOG, ListeningPorts } from './acceptor.ts';
import type { Logger } from './logger.ts';
import { stopReading } from './socket-handoff.ts';

/** Longer than a failover takes. An HTTP client is told sooner what is wrong. */
const WAIT_MS = 15_000;
const HTTP_WAIT_MS = 3000;
/** Strangers on the cluster address must not use up the descriptors. A follower that is turned away tries again. */
const MAX_CHALLENGES = 64;
/** Clients come in thousands, and the same thing is wrong for all of them. */
const COMPLAINT_INTERVAL_MS = 5000;

type Inside = Pick<Acceptor, 'admit'>;

/**
 * A cluster node's ports, which stay open whatever its role. Their connections go to its own broker or on to the
 * leader, or wait for there to be one.
 */
export class Door {
  ports!: Ports;
  private readonly listening: ListeningPorts;
  private readonly notices: Notices;
  /** At most one of these two is defined. */
  private leader: Endpoint | undefined;
  private inside: Inside | undefined;
  private followersPort: Server | undefined;
  private readonly waiting = new Map<Passage, NodeJS.Timeout>();
  /** Passed on or being answered here. Like those being challenged, they are cut when the role changes. */
  private readonly busy = new Map<Socket, Passage | undefined>();
  private readonly challenged = new Set<Socket>();
  private complainedAtMs = -Infinity;

  /** Begins as after `hold`. Throws a StartupError. `settings` may change in place. */
  static async open(settings: Settings, log: Logger, status: () => NodeStatus): Promise<Door> {
    const door = new Door(settings, log, status);
    try {
      door.ports = (await door.listening.open(PORTS, log)) as Ports;
      return door;
    } catch (error) {
      door.close();
      throw error;
    }
  }

  private constructor(
    private readonly settings: Settings,
    private readonly log: Logger,
    private readonly status: () => NodeStatus,
  ) {
    this.notices = new Notices(settings, status, readTlsFiles(settings));
    this.listening = new ListeningPorts(settings, (socket, entrance) => this.accept(socket, entrance));
  }

  /** After a reload, for what the node answers itself. */
  useTls(tls: TlsOptions | undefined): void {
    this.notices.tls = tls;
  }

  /** There is no leader. The cluster address is free when this returns. */
  hold(): void {
    this.leader = this.inside = undefined;
    this.followersPort?.close();
    this.followersPort = undefined;
    for (const passage of this.waiting.keys()) passage.stop();
    for (const socket of this.challenged) socket.destroy();
    for (const [socket, passage] of this.busy) {
      passage?.stop();
      if (passage !== undefined) socket.destroy();
    }
  }

  /** Naming the same leader again changes nothing. */
  passTo(leader: Endpoint): void {
    if (this.leader !== undefined && formatEndpoint(this.leader) === formatEndpoint(leader)) return;
    this.hold();
    this.leader = leader;
    for (const passage of this.waiting.keys()) this.pass(passage, leader);
  }

  /** This node's broker takes every connection, its followers' too. Throws a StartupError. */
  async serve(inside: Inside): Promise<void> {
    this.hold();
    const address = this.settings.clusterListen as Endpoint;
    const server = createServer((socket) => void this.challenge(socket, inside));
    this.followersPort = server;
    try {
      await Promise.race([once(server.listen({ ...address, backlog: BACKLOG }), 'listening'), once(server, 'close')]);
    } catch (error) {
      throw new StartupError(
        `cluster.listen: cannot listen on ${formatEndpoint(address)}: ${(error as Error).message}`,
      );
    }
    if (this.followersPort !== server) return;
    server.on('error', (error) => this.complain({ error: error.message }, 'could not accept a connection'));
    this.inside = inside;
    for (const passage of this.waiting.keys()) {
      this.endWait(passage);
      inside.admit(passage.client, passage.entrance);
    }
  }

  close(): void {
    this.listening.close();
    this.hold();
    for (const socket of this.busy.keys()) socket.destroy();
    for (const passage of this.waiting.keys()) {
      this.endWait(passage);
      passage.client.destroy();
    }
  }

  private accept(socket: Socket, entrance: Entrance): void {
    const { listener } = entrance;
    if (this.inside !== undefined) {
      this.inside.admit(socket, entrance);
      return;
    }
    socket.on('error', () => {});
    // One that is passed on takes two descriptors.
    if (2 * (this.waiting.size + this.busy.size) >= this.settings.maxConnections + REFUSAL_SLOTS) {
      this.complain({}, 'refused a connection: a follower holds half of amqp.max_connections');
      socket.destroy();
    } else if (listener === 'metricsPort') this.notices.metrics(this.keep(socket));
    else if (listener === 'httpPort' && this.leader === undefined) this.refuseHttp(socket);
    else this.wait(new Passage(socket, entrance));
  }

  private wait(passage: Passage): void {
    const { client, entrance } = passage;
    const isHttp = entrance.listener === 'httpPort';
    const giveUp = (): void => {
      this.endWait(passage);
      passage.stop();
      this.complain({ reason: passage.problem ?? 'there is none' }, 'a client waited in vain for the leader');
      if (isHttp) this.refuseHttp(client, passage.problem);
      else client.destroy();
    };
    this.waiting.set(passage, setTimeout(giveUp, isHttp ? HTTP_WAIT_MS : WAIT_MS));
    if (this.leader !== undefined) this.pass(passage, this.leader);
  }

  private endWait(passage: Passage): void {
    clearTimeout(this.waiting.get(passage));
    this.waiting.delete(passage);
  }

  private pass(passage: Passage, leader: Endpoint): void {
    void passage.passTo(leader, this.settings.clusterSecret, () => {
      this.endWait(passage);
      this.keep(passage.client, passage);
    });
  }

  private keep(socket: Socket, passage?: Passage): Socket {
    this.busy.set(socket, passage);
    return socket.once('close', () => this.busy.delete(socket));
  }

  private refuseHttp(socket: Socket, problem?: string): void {
    const { leader, problems } = this.status();
    const state = leader === undefined ? 'the cluster has no leader' : `the leader, ${leader}, takes no clients yet`;
    this.notices.unavailable(this.keep(socket), [state, ...problems, problem ?? []].flat().join('; '));
  }

  private async challenge(socket: Socket, inside: Inside): Promise<void> {
    const peer = socket.remoteAddress;
    if (this.challenged.size >= MAX_CHALLENGES) {
      socket.destroy();
      return;
    }
    this.challenged.add(socket);
    const listener = await challengeFollower(socket, this.settings.clusterSecret, () => stopReading(socket)).catch(
      (error: Error) => {
        if (error instanceof WrongSecretError) this.complain({ peer, reason: error.message }, 'refused a follower');
      },
    );
    this.challenged.delete(socket);
    if (listener !== undefined && !socket.destroyed) inside.admit(socket, { listener, isProxied: true });
  }

  private complain(fields: object, message: string): void {
    if (performance.now() - this.complainedAtMs < COMPLAINT_INTERVAL_MS) return;
    this.complainedAtMs = performance.now();
    this.log.warn(fields, message);
  }
}
