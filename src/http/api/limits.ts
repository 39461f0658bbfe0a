import { Fields } from '../fields.ts';
import { list } from '../listing.ts';
import { byKey, neededVhost, userOf, vhostOf } from '../lookup.ts';
import { type Call, NO_CONTENT, route } from '../route.ts';

const isSet = ({ value }: { value: object }): boolean => Object.keys(value).length > 0;

/** A DELETE has none, and clears the limit. */
const valueIn = ({ request, body }: Call): number | undefined =>
  request.method === 'PUT' ? Fields.parse(body).require('value').integer('value', -Number.MAX_SAFE_INTEGER) : undefined;

/** A monitor may ask for those of a vhost that is not open to it. */
export const vhostLimitsOf = (call: Call) =>
  (call.params.vhost === undefined ? call.caller.openVhosts() : [vhostOf(call)])
    .map(({ name, definition }) => ({ vhost: name, value: definition.limits }))
    .filter(isSet);

/** RabbitMQ shows every user's limits to anyone. Here only monitors learn the names of other users. */
function listUserLimits(call: Call) {
  const { services, caller, params } = call;
  if ((params.user ?? caller.name) !== caller.name) caller.check('monitoring');
  const users = params.user === undefined ? byKey(services.catalog.users) : [userOf(call)];
  const limits = users
    .filter((user) => caller.isMonitor || user === caller.user)
    .map(({ name, definition }) => ({ user: name, value: definition.limits }));
  return list(call.query, limits.filter(isSet));
}

export const limitRoutes = [
  route('GET', '/vhost-limits', 'management', (call) => list(call.query, vhostLimitsOf(call))),
  route('GET', '/vhost-limits/:vhost', 'management', (call) => {
    if (!call.caller.isMonitor) call.caller.check('viewer', call.params.vhost);
    return list(call.query, vhostLimitsOf(call));
  }),
  route('GET', '/user-limits', 'management', listUserLimits),
  route('GET', '/user-limits/:user', 'management', listUserLimits),
  ...(['PUT', 'DELETE'] as const).flatMap((method) => [
    route(method, '/vhost-limits/:vhost/:limit', 'administrator', async (call) => {
      const change = { vhost: neededVhost(call).name, limit: call.params.limit, value: valueIn(call) };
      await call.services.edit({ kind: 'set-vhost-limit', ...change });
      return NO_CONTENT;
    }),
    route(method, '/user-limits/:user/:limit', 'administrator', async (call) => {
      const change = { user: userOf(call).name, limit: call.params.limit, value: valueIn(call) };
      await call.services.edit({ kind: 'set-user-limit', ...change });
      return NO_CONTENT;
    }),
  ]),
];
