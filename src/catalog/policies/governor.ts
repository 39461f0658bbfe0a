import { compilePattern, type Pattern } from '../../auth/pattern.ts';
import type { Catalog } from '../catalog.ts';
import { type Change, isHiddenQueue, isReplyQueue, type PolicyDefinition } from '../definitions.ts';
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

const resourcesOf = (vhost: Vhost): Resource[] => [...vhost.queues.values(), ...vhost.exchanges.values()];

function policyOf(resource: Resource, isOperator: boolean): PolicyDefinition | undefined {
  if (!isOperator) return resource.policy;
  return resource instanceof QueueEntry ? resource.operatorPolicy : undefined;
}

/** Chooses the policies of each queue and exchange. Replicas are told the outcome, so no worker runs a pattern. */
export class Governor {
  private readonly patterns = new WeakMap<PolicyDefinition, Pattern>();

  constructor(
    private readonly catalog: Catalog,
    private readonly change: (change: Change) => void,
  ) {}

  assignAll(): void {
    for (const vhost of this.catalog.vhosts.values()) for (const resource of resourcesOf(vhost)) this.admit(resource);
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
    const matches = this.patterns.get(challenger) ?? compilePattern(challenger.pattern, 'pattern');
    this.patterns.set(challenger, matches);
    return matches(resource.definition.name) ? challenger : holder;
  }

  private assign(target: Resource, policy?: PolicyDefinition, operatorPolicy?: PolicyDefinition): void {
    if (policy === policyOf(target, false) && operatorPolicy === policyOf(target, true)) return;
    const { vhost, name } = target.definition;
    const resource = target instanceof QueueEntry ? 'queue' : 'exchange';
    const assignment = { vhost, resource, name, policy: policy?.name, operatorPolicy: operatorPolicy?.name } as const;
    this.change({ kind: 'assign-policies', assignment });
  }
}
