import { formatEndpoint, type Settings } from '../config/settings.ts';
import type { DiskSpace } from '../storage/disk-space.ts';
import type { Log } from '../transport/context.ts';
import type { Credentials } from './dial.ts';
import { InSyncSet } from './in-sync-set.ts';
import type { MirrorReport } from './mirror.ts';
import type { ClusterState, Held, Member, Register } from './register.ts';
import type { ReplicaFile } from './replica-file.ts';
import { Routine } from './routine.ts';
import { type MirrorCalls, Session, type SessionHost, STOPPED, type Stage } from './session.ts';
import type { ClusterStatus, FollowerStatus } from './status.ts';
import { ignoreOutage } from './watched-store.ts';

const ROUND_MS = 200;
/** How often the progress is recorded while there are syncs. A folder that is less behind than this cannot be told. */
const PROGRESS_MS = 1000;
/** The longest wait before another try at a follower whose copies keep failing, as on a full disk. */
const MAX_REST_MS = 10_000;

export interface LeaderParts {
  readonly settings: Settings;
  readonly register: Register;
  readonly replica: ReplicaFile;
  readonly threads: readonly MirrorCalls[];
  readonly log: Log;
  credentials(): Credentials;
  /** Called when the leader finds that a later epoch has begun. */
  deposed(): void;
  failed(error: Error): void;
}

/** One epoch of leadership: it finds the followers, has them catch up, and says who a sync must wait for. */
export class Leader implements SessionHost {
  readonly set: InSyncSet;
  /** True while publishers wait for replicas. */
  isBlocked = true;
  private readonly routine: Routine;
  private members: readonly Member[] = [];
  /** The latest of each follower, lost or not. */
  private readonly sessions = new Map<string, Session>();
  /** How many copies in a row have failed. */
  private readonly failureCounts = new Map<string, number>();
  private reachedAtMs = Infinity;
  private readonly complaints = new Map<string, string>();
  private broker: { readonly partitionCount: number; readonly space: DiskSpace } | undefined;
  private looked = { atMs: 0, syncCount: 0 };
  private said = '';

  constructor(
    state: Held<ClusterState>,
    private readonly parts: LeaderParts,
  ) {
    const { settings, register, replica, threads, failed } = parts;
    this.set = new InSyncSet(state, {
      name: settings.nodeName,
      minInSync: settings.minInSync,
      maxLagMs: settings.clusterMaxLagMs,
      register,
      replica,
      announce: async (terms) => void (await Promise.all(threads.map((thread) => thread.call('setTerms', terms)))),
    });
    this.routine = new Routine(ROUND_MS, () => this.round(), failed);
  }

  get credentials(): Credentials {
    return this.parts.credentials();
  }

  get threads(): readonly MirrorCalls[] {
    return this.parts.threads;
  }

  get maxLagMs(): number {
    return this.parts.settings.clusterMaxLagMs;
  }

  /** True if it has long reached no follower, while enough of them are alive to go on without it. */
  get isStranded(): boolean {
    const { members, set } = this;
    const { minInSync, clusterLeaseMs } = this.parts.settings;
    const hasHeir = members.some(({ name }) => set.state.value.inSync.includes(name));
    // A dead node is among the members until its lease ends.
    const isLong = performance.now() - this.reachedAtMs > 2 * clusterLeaseMs;
    return this.isBlocked && isLong && hasHeir && members.length >= minInSync;
  }

  /** Resolves to true if every node that could have been elected answers now, and so has not been. */
  async isFollowed(): Promise<boolean> {
    const answers = this.set.required.map(
      (name) => this.sessions.get(name)?.isInStep && this.threads[0].call('barrier', name),
    );
    return (await Promise.all(answers)).every(Boolean);
  }

  /** The broker has recovered. No client is served before every thread has its terms. */
  async start(partitionCount: number, space: DiskSpace): Promise<void> {
    space.lacksReplicas = true;
    await this.set.announce(true);
    this.broker = { partitionCount, space };
    this.reachedAtMs = performance.now();
    this.routine.wake();
  }

  /** The nodes that etcd has now. */
  meet(members: readonly Member[]): void {
    const others = members.filter(({ name }) => name !== this.parts.settings.nodeName);
    // One that has just come cannot have been reached yet.
    if (others.length > this.members.length) this.reachedAtMs = Math.max(this.reachedAtMs, performance.now());
    this.members = others;
    if (this.broker !== undefined) this.routine.wake();
  }

  /** One of the threads has lost its wire. */
  lost(id: string, reason: string): void {
    for (const session of this.sessions.values()) if (session.id === id) session.close(reason);
  }

  changed({ member, stage }: Session, before: Stage, reason = ''): void {
    const { name } = member;
    const { complaints, failureCounts } = this;
    if (stage === 'lost') {
      failureCounts.set(name, before === 'copying' ? (failureCounts.get(name) ?? 0) + 1 : 0);
      const isNews = reason !== STOPPED && reason !== complaints.get(name);
      if (isNews) this.parts.log('warn', { node: name, reason }, 'lost a follower');
      complaints.set(name, reason);
    } else if (stage === 'caught-up') complaints.delete(name);
    this.routine.wake();
  }

  async status(isEtcdReachable: boolean): Promise<ClusterStatus> {
    const { settings } = this.parts;
    const reports = await this.reports();
    const names = new Set([...this.members.map(({ name }) => name), ...this.sessions.keys(), ...this.set.required]);
    return {
      name: settings.clusterName as string,
      leader: settings.nodeName,
      epoch: this.set.state.value.epoch,
      in_sync: this.inSync,
      min_in_sync: settings.minInSync,
      blocked: this.isBlocked,
      etcd_reachable: isEtcdReachable,
      followers: [...names].sort().map((name) => this.describe(name, reports)),
    };
  }

  /** After a clean stop of the broker, `isClean` lets the next leader trust its logs on what was delivered. */
  async stop(isClean: boolean): Promise<void> {
    const stopped = this.routine.stop();
    if (isClean) {
      await stopped;
      await this.set.sign([...this.sessions.values()]).catch(ignoreOutage);
    }
    for (const session of this.sessions.values()) session.close(STOPPED);
    await stopped;
  }

  private get inSync(): string[] {
    const { nodeName } = this.parts.settings;
    return this.set.state.value.inSync.filter((name) => name === nodeName || this.sessions.get(name)?.isInStep);
  }

  private async reports(): Promise<MirrorReport[]> {
    const reports = await Promise.all(this.threads.map((thread) => thread.call('report')));
    return reports.filter((report) => report !== undefined);
  }

  private describe(name: string, reports: MirrorReport[]): FollowerStatus {
    const session = this.sessions.get(name);
    const lags = reports.flatMap((report) => report.lags.flatMap(([follower, lag]) => (follower === name ? lag : [])));
    const isDown = !session?.isOpen;
    return {
      name,
      address: session === undefined ? null : formatEndpoint(session.member.address),
      state: isDown ? 'down' : this.inSync.includes(name) ? 'in_sync' : 'copying',
      lag_bytes: isDown ? null : lags.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
      lag_ms: isDown ? null : Math.max(0, ...lags.map(({ ms }) => ms)),
    };
  }

  private async round(): Promise<void> {
    const { set, sessions } = this;
    const { partitionCount, space } = this.broker as NonNullable<Leader['broker']>;
    for (const member of this.members) if (this.isDue(member)) sessions.set(member.name, new Session(member, this));
    if (sessions.values().some(({ isOpen }) => isOpen)) this.reachedAtMs = performance.now();
    const isRecorded = await set
      .reconcile([...sessions.values()], await this.hasMoved())
      .then(() => true, ignoreOutage);
    if (set.isDeposed) return this.parts.deposed();
    const lacksOne = set.required.some((name) => !sessions.get(name)?.isInStep);
    // A follower that has just been lost is out of the set a moment later, unless etcd is away.
    this.isBlocked = space.lacksReplicas = !set.isEnough || (lacksOne && !isRecorded);
    await this.report();
    const { id, epoch } = set.state.value;
    for (const session of sessions.values()) {
      const isOut = !set.required.includes(session.member.name);
      if (session.stage === 'connected' && isOut) session.copy(id, epoch, partitionCount).catch(this.parts.failed);
    }
  }

  private isDue({ name }: Member): boolean {
    const session = this.sessions.get(name);
    const restMs = Math.min(ROUND_MS * 2 ** (this.failureCounts.get(name) ?? 0), MAX_REST_MS);
    return session === undefined || (session.isLost && performance.now() - session.sinceMs >= restMs);
  }

  private async hasMoved(): Promise<boolean> {
    const { atMs, syncCount } = this.looked;
    if (performance.now() - atMs < PROGRESS_MS) return false;
    const reports = await this.reports();
    this.looked = { atMs: performance.now(), syncCount: reports.reduce((sum, report) => sum + report.syncCount, 0) };
    return this.looked.syncCount !== syncCount;
  }

  private async report(): Promise<void> {
    const { set, inSync, isBlocked } = this;
    await set.announce(isBlocked);
    const said = `${inSync} ${isBlocked}`;
    if (said === this.said) return;
    this.said = said;
    this.parts.log(isBlocked ? 'warn' : 'info', { inSync, blocked: isBlocked }, 'in-sync replicas');
  }
}
