import { compilePattern, type Pattern } from '../../auth/pattern.ts';
import type { Catalog } from '../catalog.ts';
import { type Change, isHiddenQueue, isReplyQueue, type PolicyDefinition, type PolicyName } from '../definitions.ts';
import { type Exchange, QueueEntry, type Vhost } from '../entities.ts';

type Resource = QueueEntry | Exchange;

export const POLICY_TARGETS = ['all', 'exchanges', 'queues', 'classic_queues', 'quorum_queues', 'streams'];

function isTarget({ applyTo, isOperator }: PolicyDefinition, resource: Resource): boolean {
  const { name } = resource.definition;
  if (!(resource instanceof QueueEntry)) return !isOperator && name !== '' && ['all', 'exchanges'].includes(applyTo);
  return !isReplyQueue(name) && ['all', 'queues', `${resource.options.type}_queues`].includes(applyTo);
}

/** Names settle a tie, so that the winner does not depend on the order in which policies were set. */
const outranks = (a: PolicyDefinition, b: PolicyDefinition | undefined): boolean =>
  b === undefined || a.priority > b.priority || (a.priority === b.priority && a.name < b.name);

/** It follows the vhost as it changes, so it never gives one that has been deleted. */
function* resourcesOf(vhost: Vhost): Generator<Resource> {
  yield* vhost.exchanges.values();
  yield* vhost.queues.values();
}

function policyOf(resource: Resource, isOperator: boolean): PolicyDefinition | undefined {
  if (!isOperator) return resource.policy;
  return resource instanceof QueueEntry ? resource.operatorPolicy : undefined;
}

/** Chooses the policies of each queue and exchange. Replicas are told the outcome, so no worker runs a pattern. */
export class Governor {
  private readonly patterns = new WeakMap<PolicyDefinition, Pattern>();
  /** The policies that have been set or removed since the last `takeReview`. */
  private changed = new Map<Vhost, PolicyName[]>();

  constructor(
    private readonly catalog: Catalog,
    private readonly change: (change: Change) => void,
  ) {}

  assignAll(): void {
    for (const vhost of this.catalog.vhosts.values()) for (const resource of resourcesOf(vhost)) this.admit(resource);
  }

  /**
   * Each step brings one queue or exchange in line with the policies that have changed. Other edits and reviews may come
   * between the steps, as each goes by the catalog as it is then.
   */
  takeReview(): Iterator<void> | undefined {
    const { changed } = this;
    if (changed.size === 0) return undefined;
    this.changed = new Map();
    return this.review(changed);
  }

  /** Is told of each change that the catalog has taken. What is new gets its policies at once. */
  follow(change: Change): void {
    const { catalog } = this;
    if (change.kind === 'add-queue' && !isHiddenQueue(change.queue)) {
      this.admit(catalog.vhost(change.queue.vhost).queue(change.queue.name));
    } else if (change.kind === 'add-exchange') {
      this.admit(catalog.vhost(change.exchange.vhost).exchange(change.exchange.name));
    } else if (change.kind === 'set-policy' || change.kind === 'remove-policy') {
      const vhost = catalog.vhost(change.policy.vhost);
      const policies = this.changed.get(vhost) ?? [];
      policies.push(change.policy);
      this.changed.set(vhost, policies);
    }
  }

  private *review(changed: Map<Vhost, PolicyName[]>): Generator<void> {
    for (const [vhost, policies] of changed) {
      const choose = (resource: Resource, isOperator: boolean): PolicyDefinition | undefined => {
        const all = vhost.policiesOf(isOperator);
        let holder = policyOf(resource, isOperator);
        if (holder !== undefined && all.get(holder.name) !== holder) return this.best(resource, isOperator);
        for (const policy of policies)
          if (policy.isOperator === isOperator) holder = this.better(all.get(policy.name), holder, resource);
        return holder;
      };
      for (const resource of resourcesOf(vhost))
        yield this.assign(resource, choose(resource, false), choose(resource, true));
    }
  }

  private matches(policy: PolicyDefinition, name: string): boolean {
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
