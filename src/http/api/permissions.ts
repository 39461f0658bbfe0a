import type { Vhost } from '../../catalog/entities.ts';
import { badRequest, found } from '../errors.ts';
import { Fields } from '../fields.ts';
import { list } from '../listing.ts';
import { byKey, userOf, vhostOf, vhostsOf } from '../lookup.ts';
import { type Call, NO_CONTENT, route, stored } from '../route.ts';

/** The vhost of a PUT that gives a user something in it. */
export function grantingVhost({ services: { catalog }, params }: Call): Vhost {
  const vhost = catalog.vhosts.get(params.vhost);
  if (vhost === undefined || !catalog.users.has(params.user)) throw badRequest('vhost_or_user_not_found');
  return vhost;
}

const listAll = (call: Call) =>
  list(
    call.query,
    vhostsOf(call).flatMap(({ permissions }) => byKey(permissions)),
  );
const permissionOf = (call: Call) => found(vhostOf(call).permissions.get(call.params.user));

export const permissionRoutes = [
  route('GET', '/permissions', 'administrator', listAll),
  route('GET', '/vhosts/:vhost/permissions', 'administrator', listAll),
  route('GET', '/users/:user/permissions', 'administrator', (call) => {
    const { name } = userOf(call);
    return list(
      call.query,
      vhostsOf(call).flatMap(({ permissions }) => permissions.get(name) ?? []),
    );
  }),
  route('GET', '/permissions/:vhost/:user', 'administrator', permissionOf),
  route('PUT', '/permissions/:vhost/:user', 'administrator', async (call) => {
    const { vhost, user } = call.params;
    const isNew = !grantingVhost(call).permissions.has(user);
    const fields = Fields.parse(call.body).require('configure', 'write', 'read');
    const [configure, write, read] = ['configure', 'write', 'read'].map((right) => fields.neededText(right));
    await call.services.edit({ kind: 'set-permission', permission: { vhost, user, configure, write, read } });
    return stored(isNew);
  }),
  route('DELETE', '/permissions/:vhost/:user', 'administrator', async (call) => {
    const { vhost, user } = permissionOf(call);
    await call.services.edit({ kind: 'clear-permission', vhost, user });
    return NO_CONTENT;
  }),
];
