import { compilePattern } from '../../auth/pattern.ts';
import type { Catalog } from '../catalog.ts';
import type { Change, PolicyDefinition, PolicyName } from '../definitions.ts';
import { POLICY_TARGETS } from '../policies/governor.ts';
import { settingProblem } from '../policies/settings.ts';
import { checkName, ifDifferent, invalid, listedVhost } from './checks.ts';

/** Throws a PRECONDITION_FAILED that names all that is wrong with its definition. */
export function checkPolicy({ name, isOperator, pattern, applyTo, priority, definition }: PolicyDefinition): void {
  checkName('a policy', name);
  const what = `${isOperator ? 'operator policy' : 'policy'} '${name}':`;
  const settings = Object.entries(definition);
  const problems = settings.flatMap(([key, value]) => settingProblem(key, value, isOperator) ?? []);
  if (settings.length === 0) problems.push('its definition is empty');
  if (!POLICY_TARGETS.includes(applyTo)) problems.push(`apply-to must be one of ${POLICY_TARGETS.join(', ')}`);
  if (!Number.isFinite(priority)) problems.push('priority must be a number');
  if (problems.length > 0) throw invalid(`${what} ${problems.join('; ')}`);
  compilePattern(pattern, `${what} pattern`);
}

export function setPolicy(catalog: Catalog, policy: PolicyDefinition): Change[] {
  const current = listedVhost(catalog, policy.vhost).policiesOf(policy.isOperator).get(policy.name);
  checkPolicy(policy);
  return ifDifferent(policy, current, { kind: 'set-policy', policy });
}

export function deletePolicy(catalog: Catalog, { vhost, name, isOperator }: PolicyName): Change[] {
  if (!listedVhost(catalog, vhost).policiesOf(isOperator).has(name)) return [];
  return [{ kind: 'remove-policy', policy: { vhost, name, isOperator } }];
}
