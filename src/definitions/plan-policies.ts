/** Policies, and the parameters in which RabbitMQ keeps operator policies, limits and its plugins' settings. */
import type { PolicySettings } from '../catalog/definitions.ts';
import { INERT_POLICY_KEYS, settingProblem } from '../catalog/policies/settings.ts';
import { withPlainNumbers } from '../codec/exact-json.ts';
import { type Entry, PARAMETER_VALUES } from './entries.ts';
import { inVhost } from './findings.ts';
import type { Plan } from './plan.ts';
import { planVhostLimits } from './plan-access.ts';

/**
 * Stands in for a definition of which nothing is left. Only one policy applies to a queue, so dropping the policy
 * would put its queues under one of lower priority, with a TTL or a length limit that they never had.
 */
export const NO_EFFECT: PolicySettings = { 'queue-version': 2 };

const ADVICE: readonly [RegExp, string][] = [
  [/^shovel/, 'Leveret runs no shovels; keep this one on a RabbitMQ, pointed at Leveret, or link brokers in a network'],
  [/^federation/, 'Leveret has no federation; link brokers in a network instead'],
  [/^ha-/, 'a cluster replicates every durable queue, with no policy'],
];

const adviceOn = (name: string): string | undefined => ADVICE.find(([pattern]) => pattern.test(name))?.[1];

/** RabbitMQ's own bookkeeping, which it does not import either. */
const INTERNAL_PARAMETERS = ['internal_cluster_id', 'imported_definition_hash_value'];

export function planPolicy(plan: Plan, entry: Entry<'policies'>, isOperator = false): void {
  const { vhost, name, pattern, priority, 'apply-to': applyTo } = entry;
  plan.what = inVhost(isOperator ? 'operator policy' : 'policy', entry);
  const wanted = Object.entries(withPlainNumbers(entry.definition));
  const kept = wanted.filter(([key, value]) => {
    const problem = settingProblem(key, value, isOperator);
    if (problem !== undefined) plan.problem([problem, adviceOn(key)].filter(Boolean).join(': '));
    else if (INERT_POLICY_KEYS.has(key)) plan.note(`'${key}' is kept, and has no effect in Leveret`);
    return problem === undefined;
  });
  const isEmptied = kept.length === 0 && wanted.length > 0;
  const definition = isEmptied ? NO_EFFECT : (Object.fromEntries(kept) as PolicySettings);
  plan.edit({ kind: 'set-policy', policy: { vhost, name, isOperator, pattern, applyTo, priority, definition } });
  if (isEmptied) plan.note('no key is left, so it is given one without effect, and still overrides lower policies');
}

export function planParameter(plan: Plan, entry: Entry<'parameters'>): void {
  const { vhost, component, name, value } = entry;
  // The value is never shown: a shovel's or an upstream's holds a password.
  plan.what = inVhost(`${component} parameter`, entry);
  if (component === 'vhost-limits') planVhostLimits(plan, vhost, plan.parse(PARAMETER_VALUES.limits, value) ?? {});
  else if (component === 'policy' || component === 'operator_policy') {
    const policy = plan.parse(PARAMETER_VALUES.policy, value);
    if (policy !== undefined) planPolicy(plan, { ...policy, vhost, name }, component === 'operator_policy');
  } else plan.problem(adviceOn(component) ?? 'Leveret has no such component');
}

export function planGlobalParameter(plan: Plan, { name, value }: Entry<'global_parameters'>): void {
  plan.what = `global parameter '${name}'`;
  const isEmpty = Object.keys(value ?? {}).length === 0;
  if (name === 'cluster_name') {
    const clusterName = plan.parse(PARAMETER_VALUES.clusterName, value);
    if (clusterName !== undefined) plan.edit({ kind: 'set-cluster-name', name: clusterName });
  } else if (!INTERNAL_PARAMETERS.includes(name) && !(name === 'cluster_tags' && isEmpty)) {
    plan.problem('the only global parameter that Leveret keeps is cluster_name');
  }
}
