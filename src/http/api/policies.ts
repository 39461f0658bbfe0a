import type { PolicyDefinition, PolicySettings } from '../../catalog/definitions.ts';
import { found } from '../errors.ts';
import { Fields } from '../fields.ts';
import { list } from '../listing.ts';
import { byKey, neededVhost, vhostOf, vhostsOf } from '../lookup.ts';
import { type Call, NO_CONTENT, type Route, route, stored } from '../route.ts';

const policyJson = ({ vhost, name, pattern, applyTo, definition, priority }: PolicyDefinition) => ({
  vhost,
  name,
  pattern,
  'apply-to': applyTo,
  definition,
  priority,
});

export const policiesOf = (call: Call, isOperator: boolean) =>
  vhostsOf(call).flatMap((vhost) => byKey(vhost.policiesOf(isOperator)).map(policyJson));

function routesFor(path: string, isOperator: boolean): Route[] {
  const listAll = (call: Call) => list(call.query, policiesOf(call, isOperator));
  const policyOf = (call: Call) => found(vhostOf(call).policiesOf(isOperator).get(call.params.name));
  const writer = isOperator ? 'administrator' : 'policymaker';
  return [
    route('GET', path, 'management', listAll),
    route('GET', `${path}/:vhost`, 'viewer', listAll),
    route('GET', `${path}/:vhost/:name`, writer, (call) => policyJson(policyOf(call))),
    route('PUT', `${path}/:vhost/:name`, writer, async (call) => {
      const { vhost, name } = call.params;
      const isNew = !neededVhost(call).policiesOf(isOperator).has(name);
      const fields = Fields.parse(call.body).require('pattern', 'definition');
      const policy = {
        vhost,
        name,
        isOperator,
        pattern: fields.neededText('pattern'),
        applyTo: fields.text('apply-to') || (isOperator ? 'queues' : 'all'),
        priority: fields.integer('priority', -Number.MAX_SAFE_INTEGER) ?? 0,
        definition: fields.flatObject('definition') as PolicySettings,
      };
      await call.services.edit({ kind: 'set-policy', policy });
      return stored(isNew);
    }),
    route('DELETE', `${path}/:vhost/:name`, writer, async (call) => {
      await call.services.edit({ kind: 'delete-policy', policy: policyOf(call) });
      return NO_CONTENT;
    }),
  ];
}

export const policyRoutes = [...routesFor('/policies', false), ...routesFor('/operator-policies', true)];
