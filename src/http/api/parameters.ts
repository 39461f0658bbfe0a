/** What RabbitMQ keeps as runtime parameters, and the lists of its own features, which tools read before they act. */
import { badRequest, found } from '../errors.ts';
import { Fields } from '../fields.ts';
import { list } from '../listing.ts';
import { type Call, route, stored } from '../route.ts';
import { vhostLimitsOf } from './limits.ts';
import { policiesOf } from './policies.ts';

const CLUSTER_NAME = 'cluster_name';

function parametersOf(call: Call) {
  const all = [
    ...vhostLimitsOf(call).map((limits) => ({ ...limits, component: 'vhost-limits', name: 'limits' })),
    ...policiesOf(call, true).map(({ vhost, name, ...value }) => ({
      vhost,
      value,
      component: 'operator_policy',
      name,
    })),
  ];
  return all.filter(({ component }) => component === (call.params.component ?? component));
}

const globalsOf = ({ services: { catalog } }: Call) =>
  catalog.clusterName === undefined ? [] : [{ name: CLUSTER_NAME, value: catalog.clusterName }];

const named = <T extends { name: string }>(call: Call, all: T[]): T =>
  found(all.find(({ name }) => name === call.params.name));

export const parameterRoutes = [
  ...['/parameters', '/parameters/:component', '/parameters/:component/:vhost'].map((path) =>
    route('GET', path, 'policymaker', (call) => list(call.query, parametersOf(call))),
  ),
  route('GET', '/parameters/:component/:vhost/:name', 'policymaker', (call) => named(call, parametersOf(call))),
  route('PUT', '/parameters/:component/:vhost/:name', 'policymaker', ({ params }) => {
    const advice = 'use /api/vhost-limits, /api/operator-policies or, for shovels and federation, a network of brokers';
    throw badRequest(`parameters of '${params.component}' cannot be set here: ${advice}`);
  }),
  route('GET', '/global-parameters', 'policymaker', (call) => list(call.query, globalsOf(call))),
  route('GET', '/global-parameters/:name', 'policymaker', (call) => named(call, globalsOf(call))),
  route('PUT', '/global-parameters/:name', 'administrator', async ({ services, params, body }) => {
    if (params.name !== CLUSTER_NAME) throw badRequest(`the only global parameter is ${CLUSTER_NAME}`);
    const isNew = services.catalog.clusterName === undefined;
    await services.edit({ kind: 'set-cluster-name', name: Fields.parse(body).neededText('value') });
    return stored(isNew);
  }),
  ...['/feature-flags', '/deprecated-features', '/deprecated-features/used', '/extensions'].map((path) =>
    route('GET', path, 'management', () => []),
  ),
];
