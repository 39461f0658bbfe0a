import { createHash, createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { FramedSocket, type FrameHandler, NOT_A_LINK } from './framed-socket.ts';
import { Control } from './frames.ts';
import type { Peer } from './wire.ts';

/** Covers all that linked brokers say to each other. The frame header and the hello's `version` never change. */
export const LINK_VERSION = 1;
const HASH_BYTES = 32;
/** Stands for the id of a connection where there was none. */
export const NO_CONNECTION = Buffer.alloc(HASH_BYTES);

export interface Identity extends Peer {
  /** Random for each process, which tells two brokers of one name apart. */
  readonly instance: string;
  readonly heartbeatMs: number;
}

/** What a handshake asks of the broker that it speaks for. */
export interface Host {
  readonly identity: Identity;
  readonly secret: string;
  /** The id of the latest connection to that peer that has ended here. */
  lastEnded(name: string): Buffer;
  /** Says whether the peer, now authenticated, may have a wire. If not, it has refused the handshake. */
  admits(handshake: Handshake, peer: Identity): boolean;
  /** Takes the socket over. */
  install(handshake: Handshake, peer: Identity): void;
  failed(handshake: Handshake, reason: string): void;
}

/**
 * Both ends say hello, each with a fresh nonce. The dialer proves that it knows the secret, and only then the listener,
 * so that a stranger who connects gets nothing to guess at. A proof is an HMAC of the prover's role, both hellos and a
 * key of the TLS session: it is of no use reflected, replayed or relayed between two sessions.
 *
 * Of two connections between the same brokers, both must keep the same one. So the end with the lower name decides:
 * the other says `ready`, and is answered with `accept` or `duplicate`.
 */
export class Handshake implements FrameHandler {
  readonly socket: FramedSocket;
  /** The same at both ends. */
  id: Buffer = NO_CONNECTION;
  /** Set once the peer has proved itself. */
  peer: Identity | undefined;
  peerLastEnded: Buffer = NO_CONNECTION;
  /** It failed only because there is no need for it. */
  isNeedless = false;
  /** The other end has chosen this connection. */
  isChosen = false;
  private claimed: Identity | undefined;
  private expected: number = Control.hello;
  private readonly hello: Buffer;
  private readonly sessionKey: Buffer;

  constructor(
    socket: Socket,
    private readonly isDialer: boolean,
    private readonly host: Host,
  ) {
    this.sessionKey =
      socket instanceof TLSSocket
        ? socket.exportKeyingMaterial(HASH_BYTES, 'EXPORTER-leveret-link', Buffer.alloc(0))
        : Buffer.alloc(HASH_BYTES);
    const nonce = randomBytes(HASH_BYTES).toString('base64');
    this.hello = Buffer.from(JSON.stringify({ version: LINK_VERSION, nonce, ...host.identity }));
    this.socket = new FramedSocket(socket, this);
    if (isDialer) this.say(Control.hello, this.hello);
  }

  frame(type: number, payload: Buffer): void {
    if (type === Control.duplicate && this.peer !== undefined) {
      this.isNeedless = true;
      this.socket.abort('the peer is linked to this broker already');
    } else if (type !== this.expected) this.socket.abort(NOT_A_LINK);
    else if (type === Control.hello) this.takeHello(payload);
    else if (type === Control.proof) this.takeProof(payload, this.claimed as Identity);
    else this.settle(this.peer as Identity);
  }

  drained(): void {}

  closed(reason: string): void {
    this.host.failed(this, reason);
  }

  refuseAsNeedless(reason: string): void {
    this.isNeedless = true;
    this.say(Control.duplicate);
    this.socket.close(reason);
  }

  private takeHello(payload: Buffer): void {
    const hello = parse(payload);
    if (Number.isInteger(hello?.version) && hello?.version !== LINK_VERSION) {
      this.socket.close(
        `the link versions differ: ${this.host.identity.name} has ${LINK_VERSION}, not ${hello?.version}`,
      );
      return;
    }
    if (hello?.version !== LINK_VERSION || !isIdentity(hello)) {
      this.socket.abort(NOT_A_LINK);
      return;
    }
    this.claimed = hello;
    const hellos = this.isDialer ? [this.hello, payload] : [payload, this.hello];
    this.id = hash([...hellos.map((each) => hash([each])), this.sessionKey]);
    this.expected = Control.proof;
    if (this.isDialer) this.prove(hello);
    else this.say(Control.hello, this.hello);
  }

  private prove(peer: Identity): void {
    const lastEnded = this.host.lastEnded(peer.name);
    this.say(Control.proof, this.proofOf(this.isDialer, lastEnded), lastEnded);
  }

  private proofOf(isDialer: boolean, lastEnded: Buffer): Buffer {
    const role = isDialer ? 'leveret link dialer' : 'leveret link listener';
    return createHmac('sha256', this.host.secret).update(role).update(this.id).update(lastEnded).digest();
  }

  private takeProof(payload: Buffer, peer: Identity): void {
    const lastEnded = Buffer.from(payload.subarray(HASH_BYTES));
    const proof = payload.subarray(0, HASH_BYTES);
    if (lastEnded.length !== HASH_BYTES || !timingSafeEqual(proof, this.proofOf(!this.isDialer, lastEnded))) {
      this.socket.close(`the secrets differ${this.socket.isTls ? ', or a proxy between the brokers ends TLS' : ''}`);
      return;
    }
    this.peer = peer;
    this.peerLastEnded = lastEnded;
    if (!this.isDialer) this.prove(peer);
    if (this.host.identity.name < peer.name) this.expected = Control.ready;
    else if (this.host.admits(this, peer)) {
      this.expected = Control.accept;
      this.say(Control.ready);
    }
  }

  private settle(peer: Identity): void {
    this.isChosen = this.expected === Control.accept;
    if (!this.host.admits(this, peer)) return;
    if (!this.isChosen) this.say(Control.accept);
    this.host.install(this, peer);
  }

  private say(type: number, ...pieces: Buffer[]): void {
    this.socket.send(type, pieces);
    this.socket.flush();
  }
}

const hash = (pieces: Buffer[]): Buffer => createHash('sha256').update(Buffer.concat(pieces)).digest();

type Hello = Partial<Identity> & { version?: number };

function parse(payload: Buffer): Hello | undefined {
  try {
    return JSON.parse(payload.toString());
  } catch {
    return undefined;
  }
}

function isIdentity(hello: Hello): hello is Hello & Identity {
  const { name, instance, boot, heartbeatMs = 0, maxFrameBytes } = hello;
  const areNumbers = [boot, heartbeatMs, maxFrameBytes].every(Number.isFinite);
  return typeof name === 'string' && typeof instance === 'string' && areNumbers && heartbeatMs > 0;
}
