import { Cost, compilePattern, costOf } from '../../auth/pattern.ts';
import type { Catalog } from '../catalog.ts';
import type { Change, PolicyDefinition, PolicyName } from '../definitions.ts';
import { POLICY_TARGETS } from '../policies/governor.ts';
import { settingProblem } from '../policies/settings.ts';
import { checkName, ifDifferent, invalid, listedVhost } from './checks.ts';

const MAX_NAMED_PROBLEMS = 32;
/** The main thread runs all of a vhost's patterns on each new name. This is room for a few thousand usual ones. */
const MAX_COST_PER_VHOST = 32 * Cost.MOST;

const costs = new WeakMap<PolicyDefinition, number>();

function policyCost(policy: PolicyDefinition): number {
  const cost = costs.get(policy) ?? Math.max(Cost.OPERATOR, costOf(policy.pattern));
  costs.set(policy, cost);
  return cost;
}

/** Throws a PRECONDITION_FAILED that names what is wrong with its definition. */
export function checkPolicy({ name, isOperator, pattern, applyTo, priority, definition }: PolicyDefinition): void {
  checkName('a policy', name);
  const what = `${isOperator ? 'operator policy' : 'policy'} '${name}':`;
  const settings = Object.entries(definition);
  const problems = settings.flatMap(([key, value]) => settingProblem(key, value, isOperator) ?? []);
  if (settings.length === 0) problems.push('its definition is empty');
  if (!POLICY_TARGETS.includes(applyTo)) problems.push(`apply-to must be one of ${POLICY_TARGETS.join(', ')}`);
  if (!Number.isFinite(priority)) problems.push('priority must be a number');
  if (problems.length > 0) throw invalid(`${what} ${problems.slice(0, MAX_NAMED_PROBLEMS).join('; ')}`);
  compilePattern(pattern, `${what} pattern`);
}

export function setPolicy(catalog: Catalog, policy: PolicyDefinition): Change[] {
  const policies = listedVhost(catalog, policy.vhost).policiesOf(policy.isOperator);
  const current = policies.get(policy.name);
  checkPolicy(policy);
  let cost = policyCost(policy);
  for (const other of policies.values()) if (other !== current) cost += policyCost(other);
  if (cost > MAX_COST_PER_VHOST)
    throw invalid(`the policies of vhost '${policy.vhost}' would be too many or too complex together`);
  return ifDifferent(policy, current, { kind: 'set-policy', policy });
}

export function deletePolicy(catalog: Catalog, { vhost, name, isOperator }: PolicyName): Change[] {
  if (!listedVhost(catalog, vhost).policiesOf(isOperator).has(name)) return [];
  return [{ kind: 'remove-policy', policy: { vhost, name, isOperator } }];
}
