import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';
import { type Credentials, credentialsOf } from '../cluster/dial.ts';
import { connectEtcd } from '../cluster/etcd.ts';
import { DISK_FULL, Follower } from '../cluster/follower.ts';
import { Lease } from '../cluster/lease.ts';
import { type ClusterState, type Member, mayLead, Register, type View } from '../cluster/register.ts';
import { NO_PROGRESS, ReplicaFile } from '../cluster/replica-file.ts';
import { Routine } from '../cluster/routine.ts';
import type { NodeStatus } from '../cluster/status.ts';
import { ignoreOutage, WatchedStore } from '../cluster/watched-store.ts';
import { planReload, type ReloadPlan } from '../config/reload.ts';
import { type Endpoint, formatEndpoint, type Ports, type Settings } from '../config/settings.ts';
import { StartupError } from '../config/startup-error.ts';
import { localDisk } from '../storage/disk.ts';
import type { Log } from '../transport/context.ts';
import { readTlsFiles, type TlsOptions } from '../transport/tls-files.ts';
import { linesOf } from './admin-lines.ts';
import { Cleanups } from './cleanups.ts';
import { collectGarbage } from './collect-garbage.ts';
import { holdsData } from './data-folder.ts';
import { Door } from './door.ts';
import { type FolderLock, lockFolder } from './folder-lock.ts';
import type { Logger } from './logger.ts';
import { Term } from './term.ts';

const ROUND_MS = 500;
/** An empty node waits this long before it founds a cluster, in case one that brings data starts with it. */
const FOUNDING_WAIT_MS = 1000;

const FORGOTTEN =
  "etcd has lost this cluster's record, or has an old one: run leveret cluster force-lead on the last leader";

/** One process of a cluster. It follows or leads as etcd says, and keeps its folder and its ports through both. */
export class ClusterNode {
  ports!: Ports;
  readonly failed: Promise<Error>;
  private fail!: (error: Error) => void;
  private readonly log: Log;
  private readonly store: WatchedStore;
  private readonly register: Register;
  private readonly replica: ReplicaFile;
  private readonly routine: Routine;
  private readonly startedAtMs = performance.now();
  private lease!: Lease;
  private door!: Door;
  /** Once it has started, it has one of these two, or is on its way from one to the other. */
  private follower: Follower | undefined;
  private term: Term | undefined;
  private view: View | undefined;
  private complaint: string | undefined;
  /** After it has resigned, it leaves the election to the others until then. */
  private abstainsUntilMs = 0;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly settings: Settings,
    private readonly logger: Logger,
    private readonly lock: FolderLock,
    private tls: TlsOptions | undefined,
    private readonly cleanups: Cleanups,
  ) {
    this.failed = new Promise((resolve) => {
      this.fail = resolve;
    });
    this.log = (level, fields, message) => logger[level](fields, message);
    this.replica = new ReplicaFile(settings.dataDir);
    this.store = cleanups.add(new WatchedStore(connectEtcd(settings.etcdUrls, settings), this.log), (it) => it.close());
    this.register = new Register(this.store, settings.clusterName as string);
    const round = async (): Promise<void> => void (await this.inTurn(() => this.round()).catch(ignoreOutage));
    this.routine = new Routine(ROUND_MS, round, this.fail);
  }

  async start(): Promise<void> {
    const { settings, store, routine } = this;
    this.door = this.cleanups.add(await Door.open(settings, this.logger, () => this.status), (it) => it.close());
    await this.follow();
    this.ports = { ...this.door.ports, clusterPort: settings.clusterListen?.port };
    this.lease = new Lease(store, settings.clusterLeaseMs, routine.wake, this.fail);
    store.watch(this.register.prefix, routine.wake);
  }

  reload(next: Settings): Promise<ReloadPlan> {
    return this.inTurn(() => this.adopt(next));
  }

  /** A leader's lease is revoked as soon as its logs are closed, so that the next need not wait for it to run out. */
  async stop(): Promise<void> {
    await this.routine.stop();
    this.door.close();
    await this.term?.handOver();
    await this.follower?.stop();
    await this.lease.revoke();
    await this.cleanups.run();
  }

  /** Keeps a reload apart from a change of role: a broker that is starting would miss it, and one that ends never answers. */
  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.turn.then(work, work);
    this.turn = done;
    return done;
  }

  private async adopt(next: Settings): Promise<ReloadPlan> {
    const { settings } = this;
    // The port that was picked is no change.
    const asked = next.clusterListen?.port === 0 ? { ...next, clusterListen: settings.clusterListen } : next;
    const plan = planReload(settings, asked);
    this.tls = readTlsFiles({ ...settings, ...plan.changes });
    await this.term?.broker?.reload(asked);
    Object.assign(settings, plan.changes);
    this.logger.level = settings.logLevel;
    this.door.useTls(this.tls);
    this.follower?.linker.setTls(credentialsOf(settings, this.tls).tls);
    return plan;
  }

  private get member(): Member {
    const { nodeName: name, clusterAdvertise, clusterListen, dataDir } = this.settings;
    return { name, address: clusterAdvertise ?? (clusterListen as Endpoint), hasData: holdsData(localDisk, dataDir) };
  }

  private get status(): NodeStatus {
    const { view, term, store, follower } = this;
    const leader = view?.leader?.value.name;
    const epoch = view?.state?.value.epoch ?? 0;
    if (term !== undefined)
      return { role: 'leader', leader: this.settings.nodeName, epoch, isInSync: true, problems: term.problems };
    const isInSync =
      follower?.isCurrent === true && view?.state?.value.inSync.includes(this.settings.nodeName) === true;
    const outage = store.problem && `etcd does not answer: ${store.problem}`;
    const lag = follower?.isFull ? DISK_FULL : 'this node is not in sync';
    const problem = isInSync ? undefined : (outage ?? this.complaint ?? lag);
    return { role: 'follower', leader, epoch, isInSync, problems: problem === undefined ? [] : [problem] };
  }

  /** Acts on how things stand, not on what has happened, so a missed event or a call without an answer does no harm. */
  private async round(): Promise<void> {
    if (this.term?.hasLapsed) await this.stepDown('it reaches neither etcd nor all its in-sync followers');
    const view = await this.register.read();
    this.view = view;
    const { state, leader } = view;
    if (this.term !== undefined) {
      const { id, epoch } = this.term.state.value;
      if (state?.value.id === id && state.value.epoch === epoch) return this.keepLeading(view, this.term);
      await this.stepDown(state === undefined ? 'etcd has lost its record' : 'another epoch has begun');
    }
    if (
      state !== undefined &&
      !this.mayCopy(state.value.id) &&
      !mayLead(this.settings.nodeName, this.replica.standing, state.value)
    ) {
      throw new StartupError(
        `${this.settings.dataDir} holds data that is not that of cluster ${this.settings.clusterName}, which has begun without it: empty the folder to join, or use another cluster name to begin with it`,
      );
    }
    this.follower?.fence(state?.value.epoch ?? 0);
    const isLed = leader !== undefined && leader.value.name !== this.settings.nodeName;
    if (isLed) this.door.passTo(leader.value.address);
    else this.door.hold();
    if (!(await this.enrol(view))) return;
    if (isLed) this.complain(undefined);
    else if (performance.now() >= this.abstainsUntilMs) await this.campaign(view);
  }

  /** True once etcd has this process under the node's name. */
  private async enrol({ nodes }: View): Promise<boolean> {
    const { member, lease } = this;
    const known = nodes.get(member.name);
    if (lease.id === undefined || known?.lease === lease.id) return lease.id !== undefined;
    if (known === undefined) await this.register.enrol(member, lease.id);
    // This process listens at that address now, so the one that held the lease has ended.
    else if (formatEndpoint(known.value.address) === formatEndpoint(member.address))
      await this.store.revoke(known.lease);
    else {
      this.complain(`another node is named ${member.name}, at ${formatEndpoint(known.value.address)}`);
      return false;
    }
    this.routine.wake();
    return false;
  }

  private async keepLeading(view: View, term: Term): Promise<void> {
    const { id } = this.lease;
    term.leader.meet(Array.from(view.nodes.values(), ({ value }) => value));
    if (!(await this.enrol(view)) || id === undefined || view.state === undefined) return;
    if (term.leader.isStranded) return this.resign(id);
    // Its lease ran out, but nobody has been elected.
    if (view.leader === undefined && (await this.register.claim(view, this.member, id, view.state.value)))
      this.routine.wake();
    term.leaseId = view.leader?.lease;
  }

  private async resign(leaseId: string): Promise<void> {
    await this.stepDown('it reaches none of the other nodes, which are alive: check their addresses and secrets');
    this.abstainsUntilMs = performance.now() + this.settings.clusterLeaseMs;
    await this.store.revoke(leaseId);
  }

  private async campaign(view: View): Promise<void> {
    const { id: leaseId } = this.lease;
    const next = this.nextState(view);
    if (next === undefined || leaseId === undefined) return;
    const state = await this.register.claim(view, this.member, leaseId, next);
    if (state === undefined) return;
    const { settings, replica, register, store, lease, door, lock, log, logger, routine, fail: failed } = this;
    this.complain(undefined);
    await this.follower?.stop();
    this.follower = undefined;
    if (replica.standing === undefined)
      await replica.write({ clusterId: next.id, progress: NO_PROGRESS, isWhole: true });
    logger.info({ epoch: next.epoch }, 'leading');
    const credentials = (): Credentials => credentialsOf(settings, this.tls);
    const parts = { settings, replica, register, store, lease, door, lock, log, logger, credentials, failed };
    this.term = new Term(state, leaseId, { ...parts, deposed: routine.wake });
    this.term.leader.meet(Array.from(view.nodes.values(), ({ value }) => value));
    await this.term.start(view.state?.value.isClean === false);
    routine.wake();
  }

  /** The state with which this node would begin to lead, if it may. */
  private nextState({ state, nodes }: View): ClusterState | undefined {
    const { name, hasData } = this.member;
    const { standing } = this.replica;
    if (state !== undefined) {
      const { inSync, epoch } = state.value;
      if (mayLead(name, standing, state.value)) return { ...state.value, epoch: epoch + 1, isClean: false };
      if ((standing?.progress[0] ?? 0) > epoch) return this.complain(FORGOTTEN);
      const why = inSync.includes(name) ? 'its data folder is empty or out of date' : 'it is not in sync';
      return this.complain(`there is no leader, and this node cannot lead, as ${why}; in sync: ${inSync.join(', ')}`);
    }
    if (standing !== undefined) return this.complain(FORGOTTEN);
    const mustWait =
      performance.now() - this.startedAtMs < FOUNDING_WAIT_MS || [...nodes.values()].some(({ value }) => value.hasData);
    if (mustWait && !hasData) return undefined;
    return { id: randomUUID(), epoch: 1, inSync: [name], progress: NO_PROGRESS, isClean: false };
  }

  private mayCopy(clusterId: string): boolean {
    return this.replica.standing?.clusterId === clusterId || !holdsData(localDisk, this.settings.dataDir);
  }

  private async stepDown(reason: string): Promise<void> {
    this.logger.warn({ reason }, 'no longer leading');
    this.door.hold();
    await this.term?.abort();
    this.term = undefined;
    await this.follow();
    // A follower allocates so little that the broker's arena would stay for long.
    setImmediate(collectGarbage);
  }

  private async follow(): Promise<void> {
    const { settings, replica, log } = this;
    const listen = settings.clusterListen as Endpoint;
    const parts = { dataDir: settings.dataDir, credentials: credentialsOf(settings, this.tls), listen, replica, log };
    this.follower = new Follower({ ...parts, mayCopy: (id) => this.mayCopy(id), failed: this.fail });
    const port = await this.follower.linker.listen().catch((error: Error) => {
      throw new StartupError(`cluster.listen: cannot listen on ${formatEndpoint(listen)}: ${error.message}`);
    });
    Object.assign(settings, { clusterListen: { ...listen, port } });
    this.follower.linker.start();
    this.lock.onCall = (caller) => void answerHealth(caller, this.status.problems);
  }

  /** Each is logged when it arises. */
  private complain(complaint: string | undefined): undefined {
    if (complaint !== undefined && complaint !== this.complaint) this.logger.warn(complaint);
    this.complaint = complaint;
  }
}

/** Throws a StartupError for what the operator can mend. It does not wait for etcd or a leader. */
export async function startClusterNode(settings: Settings, log: Logger): Promise<ClusterNode> {
  const cleanups = new Cleanups();
  try {
    const tls = readTlsFiles(settings);
    const lock = cleanups.add(await lockFolder(settings.dataDir), (it) => it.release());
    const node = new ClusterNode(settings, log, lock, tls, cleanups);
    await node.start();
    return node;
  } catch (error) {
    await cleanups.run();
    throw error;
  }
}

/** A follower has no broker to hold its files for a backup. */
async function answerHealth(caller: Socket, problems: string[]): Promise<void> {
  const isHealth = (await linesOf(caller)()) === 'health';
  caller.end(
    `${JSON.stringify(isHealth ? { problems } : { refusal: 'this node is a follower: back up the leader' })}\n`,
  );
}
