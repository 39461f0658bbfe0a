import { setTimeout as sleep } from 'node:timers/promises';
import { Leader, type LeaderParts } from '../cluster/leader.ts';
import type { Lease } from '../cluster/lease.ts';
import { monotonicMs } from '../cluster/mandate.ts';
import type { ClusterState, Held } from '../cluster/register.ts';
import { Routine } from '../cluster/routine.ts';
import type { WatchedStore } from '../cluster/watched-store.ts';
import type { Broker } from './broker.ts';
import type { Door } from './door.ts';
import type { FolderLock } from './folder-lock.ts';
import type { Logger } from './logger.ts';
import { Mirrors } from './mirror-thread.ts';
import { startBroker } from './start.ts';

const MANDATE_MS = 200;
/** How long the followers' answers extend the mandate. A successor leaves that much time, and a margin, before it serves. */
const FOLLOWED_MS = 1000;
const SUCCESSION_MS = FOLLOWED_MS + 250;
const BLOCKED_POLL_MS = 50;

export interface TermParts extends Omit<LeaderParts, 'threads'> {
  readonly logger: Logger;
  readonly lock: FolderLock;
  readonly door: Door;
  readonly lease: Lease;
  readonly store: WatchedStore;
}

/** A node's time as leader: an ordinary broker, on disks that are mirrored. */
export class Term {
  readonly leader: Leader;
  /** Undefined until it has recovered. */
  broker: Broker | undefined;
  /** True if nothing says any longer that this node leads. */
  hasLapsed = false;
  private readonly mirrors: Mirrors;
  private readonly routine: Routine;

  constructor(
    readonly state: Held<ClusterState>,
    /** The lease that etcd's leader key is known to have. */
    public leaseId: string | undefined,
    private readonly parts: TermParts,
  ) {
    const { settings, failed } = parts;
    this.mirrors = new Mirrors(settings.dataDir, settings.workers, (session, reason) =>
      this.leader.lost(session, reason),
    );
    this.leader = new Leader(state, { ...parts, threads: this.mirrors.threads });
    this.routine = new Routine(MANDATE_MS, () => this.renewMandate(), failed);
  }

  get problems(): string[] {
    const { problem } = this.parts.store;
    if (this.broker === undefined) return ['this node has been elected, and is recovering'];
    return this.leader.isBlocked && problem !== undefined ? [`etcd does not answer: ${problem}`] : [];
  }

  async start(isInDoubt: boolean): Promise<void> {
    const { settings, logger, lock, door, store, failed } = this.parts;
    const { mirrors, leader } = this;
    const succeeded = sleep(isInDoubt ? SUCCESSION_MS : 0);
    this.broker = await startBroker(settings, logger, {
      lock,
      door,
      disk: mirrors.main.disk,
      mirrors: mirrors.setups,
      isInDoubt,
      // The workers take no turn without a mandate, so not even a linked broker is served before this.
      opened: async (partitionCount, space) => {
        await Promise.all([leader.start(partitionCount, space), succeeded]);
        this.routine.wake();
      },
      status: () => leader.status(store.problem === undefined),
      problems: () => this.problems,
    });
    void this.broker.failed.then(failed);
  }

  /** Stops in good order, unless that would wait for replicas that are not there. */
  async handOver(): Promise<void> {
    let isOver = false;
    const blocked = async (): Promise<false> => {
      while (!isOver && !this.leader.isBlocked && !this.hasLapsed) await sleep(BLOCKED_POLL_MS);
      return false;
    };
    const isClean = await Promise.race([this.broker?.stop().then(() => true), blocked()]);
    isOver = true;
    if (isClean) await this.leader.stop(true);
    await this.abort();
  }

  /** To its files this is a crash. */
  async abort(): Promise<void> {
    // The leader stops first, so that it does not take its own threads' end for the followers'.
    const stopped = Promise.all([this.leader.stop(false), this.routine.stop()]);
    this.mirrors.close();
    await this.broker?.abort();
    await stopped;
  }

  /** While etcd is away, followers that still answer show that none of them has been elected. */
  private async renewMandate(): Promise<void> {
    const { mandate } = this.mirrors;
    const askedAtMs = monotonicMs();
    const isFollowed = this.extendByLease() <= FOLLOWED_MS && (await this.leader.isFollowed());
    if (isFollowed) mandate.extendTo(askedAtMs + FOLLOWED_MS);
    this.hasLapsed = this.extendByLease() <= 0 && !isFollowed;
  }

  /** Gives what is then left of the mandate. */
  private extendByLease(): number {
    const { mandate } = this.mirrors;
    const { lease } = this.parts;
    if (lease.id !== undefined && lease.id === this.leaseId) mandate.extendTo(lease.endsAtMs);
    return mandate.leftMs;
  }
}
