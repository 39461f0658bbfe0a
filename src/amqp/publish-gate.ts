import { FRAME_BODY, FRAME_HEADER } from '../codec/frames.ts';
import { encodeMethodFrame } from '../codec/method-codec.ts';
import type { Region } from '../shared-memory/region.ts';
import { type Hoarding, LEAST_HOARD_BYTES } from './hoarding.ts';
import { BASIC_PUBLISH, declaredBodyBytes } from './incoming.ts';
import type { Session } from './session.ts';

const LOW_ON_MEMORY = 'low on memory';
const LOW_ON_DISK = 'low on disk';
const LOW_ON_REPLICAS = 'too few in-sync replicas';
/** Smaller messages are let through on one look at the alarms for a whole read. */
const LARGE_BYTES = 256 * 1024;

export interface GateHost {
  readonly hoarding: Hoarding;
}

/** Decides whether a connection's next frame may be read, and tells the client when an alarm holds it back. */
export class PublishGate {
  /** The alarm that the connection is waiting out, if any. */
  blockedBy: string | undefined;
  private isOpen = false;
  /** What is still to come of the large messages that have begun, and the room that is claimed for that. */
  private missingBytes = 0;
  private claimedBytes = 0;

  constructor(
    private readonly session: Session,
    private readonly host: GateHost,
  ) {}

  /** Has the alarms looked at again before the next publish. */
  beginRead(): void {
    this.isOpen = false;
    this.session.grant.beginTurn();
  }

  /** Throws if the connection must close. */
  admits(type: number, methodId: number, region: Region, start: number, end: number): boolean {
    const { session } = this;
    if (session.grant.isSpent) return false;
    if (methodId === BASIC_PUBLISH) {
      if (!this.isOpen && !this.checkAlarms(0)) return false;
      return !session.credit.isSpent && !session.worker.arena.isTight;
    }
    if (type === FRAME_HEADER) {
      const bodyBytes = declaredBodyBytes(region, start, end);
      // One that is over the limit goes through, to be refused.
      return (
        bodyBytes < LARGE_BYTES || bodyBytes > session.worker.settings.maxMessageBytes || this.checkAlarms(bodyBytes)
      );
    }
    if (type === FRAME_BODY) return this.missingBytes === 0 || this.admitsLargeBody(end - start);
    if (session.worker.memory.isAlarmed) this.host.hoarding.check(session, methodId, region, start, end);
    return true;
  }

  /** Called regularly while no frame is held back. A client that waits for confirms may never publish again to be told. */
  tick(): void {
    const { credit, worker } = this.session;
    const { isStuck, lacksReplicas } = worker.space;
    this.announce(credit.used > 0 && (isStuck || lacksReplicas) ? this.storageProblem : undefined);
  }

  /** Gives up the claimed room while the client sends nothing, so that a header alone keeps nobody waiting. */
  yieldTurn(): void {
    if (this.claimedBytes === 0) return;
    this.session.worker.memory.release(this.claimedBytes);
    this.claimedBytes = 0;
  }

  private get storageProblem(): string {
    return this.session.worker.space.lacksReplicas ? LOW_ON_REPLICAS : LOW_ON_DISK;
  }

  /** Its memory comes back only with the rest of a large message, or the commit, which lie behind its next publish. */
  private get isFinishing(): boolean {
    const { uncommittedBytes } = this.session;
    return this.missingBytes > 0 || (uncommittedBytes > 0 && uncommittedBytes <= LEAST_HOARD_BYTES);
  }

  private admitsLargeBody(frameBytes: number): boolean {
    if (this.claimedBytes === 0 && !this.claim(this.missingBytes)) return false;
    this.missingBytes = Math.max(0, this.missingBytes - frameBytes);
    if (this.missingBytes === 0) this.yieldTurn();
    return true;
  }

  /** All at once or not at all, so that connections cannot each hold a part of what another waits for. */
  private claim(sizeBytes: number): boolean {
    this.yieldTurn();
    if (!this.session.worker.memory.claim(sizeBytes)) return false;
    this.claimedBytes = this.missingBytes = sizeBytes;
    return true;
  }

  private checkAlarms(bodyBytes: number): boolean {
    const { memory, space, switchboard } = this.session.worker;
    // Each partition that the message goes to stores it.
    const room = space.roomFor(bodyBytes * switchboard.ports.length);
    const isShortOfMemory = memory.isAlarmed && !this.isFinishing;
    if (room === 'none') this.yieldTurn();
    this.announce(isShortOfMemory ? LOW_ON_MEMORY : room === 'none' ? this.storageProblem : undefined);
    this.isOpen = !isShortOfMemory && room === 'now';
    return this.isOpen && (bodyBytes === 0 || this.claim(this.missingBytes + bodyBytes));
  }

  private announce(reason: string | undefined): void {
    const { client, outbox } = this.session;
    if ((reason === undefined) !== (this.blockedBy === undefined) && client.wantsBlockedNotices) {
      outbox.send(
        encodeMethodFrame(
          0,
          reason === undefined ? { name: 'connection.unblocked' } : { name: 'connection.blocked', reason },
        ),
      );
    }
    this.blockedBy = reason;
  }
}
