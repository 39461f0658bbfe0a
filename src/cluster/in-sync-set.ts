import { isDeepStrictEqual } from 'node:util';
import type { Terms } from './mirror.ts';
import type { ClusterState, Held, Register } from './register.ts';
import type { Progress, ReplicaFile } from './replica-file.ts';
import type { Session } from './session.ts';

export interface SetParts {
  readonly name: string;
  readonly minInSync: number;
  readonly maxLagMs: number;
  readonly register: Register;
  readonly replica: ReplicaFile;
  /** Resolves once every thread has them. */
  announce(terms: Terms): Promise<void>;
}

/**
 * The leader's side of the in-sync set. Syncs wait for every follower that etcd may have in it: one is waited for before
 * it is added there, and until its removal is known to have been written. So whoever can be elected has every confirm.
 */
export class InSyncSet {
  required: string[];
  isEnough = false;
  /** True from when a write to etcd is begun until it is known to have been made. */
  isUnsure = true;
  isDeposed = false;
  private step = 0;
  private announced: Terms | undefined;

  constructor(
    public state: Held<ClusterState>,
    private readonly parts: SetParts,
  ) {
    this.required = state.value.inSync.filter((name) => name !== parts.name);
  }

  /** Makes the set that of the followers that have caught up. `hasMoved` asks for the progress to be recorded anyway. */
  async reconcile(sessions: readonly Session[], hasMoved: boolean): Promise<void> {
    const { name: own, minInSync } = this.parts;
    const ready = sessions.filter(({ stage }) => stage === 'caught-up');
    const isEnough = ready.length + 1 >= minInSync;
    const kept = isEnough ? [] : this.keptAmong(sessions);
    const wanted = [...new Set([...ready.map(({ member }) => member.name), ...kept])].sort();
    const joining = ready.filter((session) => !session.isInStep);
    const isSame = `${wanted}` === `${this.required.toSorted()}` && isEnough === this.isEnough && joining.length === 0;
    if (isSame && !this.isUnsure && !(hasMoved && isEnough)) return;

    this.required = [...new Set([...this.required, ...wanted])];
    this.isUnsure = true;
    if (joining.length > 0) await this.announce(false);
    await Promise.all(joining.map((session) => session.fallInStep()));
    const progress = await this.mark(ready);
    if (progress === undefined) return;
    const isMarkedByAll = wanted.length === ready.length;
    const changes = { inSync: [own, ...wanted].sort(), progress: isMarkedByAll ? progress : this.state.value.progress };
    if (!(await this.write(changes))) return;
    this.required = wanted;
    this.isEnough = isEnough;
    this.isUnsure = false;
  }

  /** Tells the threads, if anything has changed. */
  async announce(isBlocked: boolean): Promise<void> {
    const terms = { required: this.required, isEnough: this.isEnough, isBlocked };
    if (isDeepStrictEqual(terms, this.announced)) return;
    this.announced = terms;
    await this.parts.announce(terms);
  }

  /** The broker has stopped in good order, with every replica in the set. */
  async sign(sessions: readonly Session[]): Promise<void> {
    const members = sessions.filter(({ isInStep, member }) => isInStep && this.required.includes(member.name));
    const progress = members.length === this.required.length ? await this.mark(members) : undefined;
    await this.write({ isClean: true, ...(progress && { progress }) });
  }

  /**
   * With too few nothing more is confirmed, so the members stay fit to lead until they are let go to copy. That takes
   * their folders apart, so no more go at once than are needed, unless those are slow.
   */
  private keptAmong(sessions: readonly Session[]): string[] {
    const { minInSync, maxLagMs } = this.parts;
    const members = new Set(this.required).intersection(new Set(this.state.value.inSync));
    const returned = sessions.filter(({ stage, member }) => stage === 'connected' && members.has(member.name));
    const comingCount = sessions.filter(({ isOpen }) => isOpen).length - returned.length;
    const lackingCount = minInSync - 1 - comingCount;
    for (const [index, { member, sinceMs }] of returned.entries()) {
      if (index < lackingCount || performance.now() - sinceMs > maxLagMs) members.delete(member.name);
    }
    return [...members];
  }

  /** Undefined unless all of them have stored it. */
  private async mark(sessions: readonly Session[]): Promise<Progress | undefined> {
    const { id: clusterId, epoch } = this.state.value;
    const progress: Progress = [epoch, ++this.step];
    const own = this.parts.replica.write({ clusterId, progress, isWhole: true });
    const [stored] = await Promise.all([Promise.all(sessions.map((session) => session.mark(progress))), own]);
    return stored.every(Boolean) ? progress : undefined;
  }

  /** Rejects if etcd does not answer. */
  private async write(changes: Partial<ClusterState>): Promise<boolean> {
    const { register } = this.parts;
    const { id, epoch } = this.state.value;
    for (;;) {
      const written = await register.update(this.state, { ...this.state.value, ...changes });
      const state = written ?? (await register.read()).state;
      this.isDeposed ||= state?.value.id !== id || state.value.epoch !== epoch;
      if (state === undefined || this.isDeposed) return false;
      this.state = state;
      if (written !== undefined) return true;
    }
  }
}
