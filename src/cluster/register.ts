/** A cluster's keys in etcd, and the changes that are made to them. */
import type { Endpoint } from '../config/settings.ts';
import { compareProgress, type Progress, type Standing } from './replica-file.ts';
import { ABSENT, type Entry, type Store } from './store.ts';

/** Only an election changes the epoch, and only that epoch's leader the rest. */
export interface ClusterState {
  /** Tells the cluster from an earlier one of its name. */
  readonly id: string;
  readonly epoch: number;
  /** Each has all that was ever confirmed, as long as its folder shows `progress`. */
  readonly inSync: readonly string[];
  readonly progress: Progress;
  /** True if the last leader stopped in good order, so the logs know what it delivered. */
  readonly isClean: boolean;
}

export interface Member {
  readonly name: string;
  readonly address: Endpoint;
  readonly hasData: boolean;
}

export interface Held<T> extends Omit<Entry, 'value'> {
  readonly value: T;
}

export interface View {
  readonly state: Held<ClusterState> | undefined;
  /** These two last as long as their nodes' leases. */
  readonly leader: Held<Member> | undefined;
  readonly nodes: ReadonlyMap<string, Held<Member>>;
}

/** A name in the set is not enough: the folder behind it may have been emptied, or put back from an old copy. */
export function mayLead(name: string, standing: Standing | undefined, state: ClusterState): boolean {
  if (!state.inSync.includes(name)) return false;
  // The founder may have died before it could write its standing. Nothing has been confirmed then.
  if (standing === undefined) return state.progress[0] === 0;
  // An epoch that etcd does not know of shows that etcd has been put back, and its set with it.
  if (standing.progress[0] > state.epoch) return false;
  return standing.clusterId === state.id && standing.isWhole && compareProgress(standing.progress, state.progress) >= 0;
}

export class Register {
  readonly prefix: string;
  private readonly stateKey: string;
  private readonly leaderKey: string;
  private readonly nodePrefix: string;

  constructor(
    readonly store: Store,
    clusterName: string,
  ) {
    this.prefix = `/leveret/clusters/${encodeURIComponent(clusterName)}/`;
    this.stateKey = `${this.prefix}state`;
    this.leaderKey = `${this.prefix}leader`;
    this.nodePrefix = `${this.prefix}nodes/`;
  }

  async read(): Promise<View> {
    const entries = await this.store.list(this.prefix);
    const held = <T>(key: string): Held<T> | undefined => {
      const entry = entries.get(key);
      return entry && { ...entry, value: JSON.parse(entry.value) };
    };
    const nodes = [...entries.keys()].flatMap((key) => (key.startsWith(this.nodePrefix) && held<Member>(key)) || []);
    return {
      state: held(this.stateKey),
      leader: held(this.leaderKey),
      nodes: new Map(nodes.map((node) => [node.value.name, node])),
    };
  }

  /** False if another node has the name. */
  async enrol(member: Member, lease: string): Promise<boolean> {
    const key = this.nodePrefix + member.name;
    const put = [{ key, value: JSON.stringify(member), lease }];
    return (await this.store.commit({ expect: { [key]: ABSENT }, put })) !== undefined;
  }

  /** Makes the member leader, unless the state or the leader has changed since the view. */
  async claim(view: View, member: Member, lease: string, state: ClusterState): Promise<Held<ClusterState> | undefined> {
    const { stateKey, leaderKey } = this;
    const revision = await this.store.commit({
      expect: { [stateKey]: view.state?.revision ?? ABSENT, [leaderKey]: view.leader?.revision ?? ABSENT },
      put: [
        { key: stateKey, value: JSON.stringify(state) },
        { key: leaderKey, value: JSON.stringify(member), lease },
      ],
    });
    return revision === undefined ? undefined : { value: state, revision, lease: '0' };
  }

  /** Undefined if the state is no longer `current`. So of two writes that got no answer, one at most takes effect. */
  async update(current: Held<ClusterState> | undefined, state: ClusterState): Promise<Held<ClusterState> | undefined> {
    const { stateKey: key } = this;
    const put = [{ key, value: JSON.stringify(state) }];
    const revision = await this.store.commit({ expect: { [key]: current?.revision ?? ABSENT }, put });
    return revision === undefined ? undefined : { value: state, revision, lease: '0' };
  }
}
