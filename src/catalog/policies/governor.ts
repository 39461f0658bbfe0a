import { setImmediate as nextTurn } from 'node:timers/promises';
import { compilePattern, type Pattern } from '../../auth/pattern.ts';
import type { Catalog } from '../catalog.ts';
import { type Change, isHiddenQueue, isReplyQueue, type PolicyDefinition, type PolicyName } from '../definitions.ts';
import { type Exchange, QueueEntry, type Vhost } from '../entities.ts';

type Resource = QueueEntry | Exchange;

const SLICE_MS = 5;

export const POLICY_TARGETS = ['all', 'exchanges', 'queues', 'classic_queues', 'quorum_queues', 'streams'];

function isTarget({ applyTo, isOperator }: PolicyDefinition, resource: Resource): boolean {
  const { name } = resource.definition;
  if (!(resource instanceof QueueEntry)) return !isOperator && name !== '' && ['all', 'exchanges'].includes(applyTo);
  return !isReplyQueue(name) && ['all', 'queues', `${resource.options.type}_queues`].includes(applyTo);
}

/** Names settle a tie, so that the winner does not depend on the order in which policies were set. */
const outranks = (a: PolicyDefinition, b: PolicyDefinition | undefined): boolean =>
  b === undefined || a.priority > b.priority || (a.priority === b.priority && a.name < b.name);

const resourcesOf = (vhost: Vhost): Resource[] => [...vhost.queues.values(), ...vhost.exchanges.values()];

function policyOf(resource: Resource, isOperator: boolean): PolicyDefinition | undefined {
  if (!isOperator) return resource.policy;
  return resource instanceof QueueEntry ? resource.operatorPolicy : undefined;
}

/** Chooses the policies of each queue and exchange. Replicas are told the outcome, so no worker runs a pattern. */
export class Governor {
  private readonly patterns = new WeakMap<PolicyDefinition, Pattern>();
  /** What `lookAhead` has found, by pattern and then by name. It is kept until all who looked have made their edit. */
  private readonly foreseen = new Map<string, Map<string, boolean>>();
  private lookerCount = 0;

  constructor(
    private readonly catalog: Catalog,
    private readonly change: (change: Change) => void,
  ) {}

  assignAll(): void {
    for (const vhost of this.catalog.vhosts.values()) for (const resource of resourcesOf(vhost)) this.admit(resource);
  }

  /**
   * Runs, a few milliseconds at a time, the patterns that setting or deleting these policies will need, and then `edit`.
   * That can then take effect at one instant and still be short.
   */
  async lookAhead<T>(policies: readonly (PolicyName | PolicyDefinition)[], edit: () => T): Promise<T> {
    this.lookerCount++;
    try {
      let sliceEndMs = performance.now() + SLICE_MS;
      for (const [policy, name] of this.questionsFor(policies)) {
        const answers = this.foreseen.get(policy.pattern) ?? new Map<string, boolean>();
        this.foreseen.set(policy.pattern, answers.set(name, this.matches(policy, name)));
        if (performance.now() < sliceEndMs) continue;
        await nextTurn();
        sliceEndMs = performance.now() + SLICE_MS;
      }
      return edit();
    } finally {
      if (--this.lookerCount === 0) this.foreseen.clear();
    }
  }

  /** Makes the assignments that follow from a change which the catalog has just taken. */
  follow(change: Change): void {
    const { catalog } = this;
    if (change.kind === 'add-queue' && !isHiddenQueue(change.queue)) {
      this.admit(catalog.vhost(change.queue.vhost).queue(change.queue.name));
    } else if (change.kind === 'add-exchange') {
      this.admit(catalog.vhost(change.exchange.vhost).exchange(change.exchange.name));
    } else if (change.kind === 'set-policy' || change.kind === 'remove-policy') {
      const { name, isOperator } = change.policy;
      const vhost = catalog.vhost(change.policy.vhost);
      const policy = vhost.policiesOf(isOperator).get(name);
      for (const resource of resourcesOf(vhost)) {
        const current = policyOf(resource, isOperator);
        const other = policyOf(resource, !isOperator);
        const chosen =
          current?.name === name ? this.best(resource, isOperator) : this.better(policy, current, resource);
        this.assign(resource, isOperator ? other : chosen, isOperator ? chosen : other);
      }
    }
  }

  private *questionsFor(policies: readonly (PolicyName | PolicyDefinition)[]): Generator<[PolicyDefinition, string]> {
    for (const policy of policies) {
      const vhost = this.catalog.vhosts.get(policy.vhost);
      if (vhost === undefined) continue;
      for (const resource of resourcesOf(vhost)) {
        const { name } = resource.definition;
        if ('pattern' in policy) yield [policy, name];
        if (policyOf(resource, policy.isOperator)?.name !== policy.name) continue;
        for (const rival of vhost.policiesOf(policy.isOperator).values()) yield [rival, name];
      }
    }
  }

  private matches(policy: PolicyDefinition, name: string): boolean {
    const known = this.foreseen.get(policy.pattern)?.get(name);
    if (known !== undefined) return known;
    const pattern = this.patterns.get(policy) ?? compilePattern(policy.pattern, `policy '${policy.name}': pattern`);
    this.patterns.set(policy, pattern);
    return pattern(name);
  }

  private admit(resource: Resource): void {
    this.assign(resource, this.best(resource, false), this.best(resource, true));
  }

  private best(resource: Resource, isOperator: boolean): PolicyDefinition | undefined {
    let best: PolicyDefinition | undefined;
    for (const policy of this.catalog.vhost(resource.definition.vhost).policiesOf(isOperator).values())
      best = this.better(policy, best, resource);
    return best;
  }

  private better(
    challenger: PolicyDefinition | undefined,
    holder: PolicyDefinition | undefined,
    resource: Resource,
  ): PolicyDefinition | undefined {
    if (challenger === undefined || !outranks(challenger, holder) || !isTarget(challenger, resource)) return holder;
    return this.matches(challenger, resource.definition.name) ? challenger : holder;
  }

  private assign(target: Resource, policy?: PolicyDefinition, operatorPolicy?: PolicyDefinition): void {
    if (policy === policyOf(target, false) && operatorPolicy === policyOf(target, true)) return;
    const { vhost, name } = target.definition;
    const resource = target instanceof QueueEntry ? 'queue' : 'exchange';
    const assignment = { vhost, resource, name, policy: policy?.name, operatorPolicy: operatorPolicy?.name } as const;
    this.change({ kind: 'assign-policies', assignment });
  }
}
