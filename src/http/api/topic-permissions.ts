import type { TopicPermissionDefinition } from '../../catalog/definitions.ts';
import { notFound } from '../errors.ts';
import { Fields, shortString } from '../fields.ts';
import { list } from '../listing.ts';
import { byKey, userOf, vhostsOf } from '../lookup.ts';
import { type Call, NO_CONTENT, route, stored } from '../route.ts';
import { grantingVhost } from './permissions.ts';

/** Those that fit whichever of a vhost, a user and an exchange the path names. */
function matching(call: Call): TopicPermissionDefinition[] {
  const user = call.params.user === undefined ? undefined : userOf(call).name;
  const { exchange } = call.params;
  return vhostsOf(call)
    .flatMap(({ topicPermissions }) => byKey(topicPermissions).flatMap(byKey))
    .filter((found) => found.user === (user ?? found.user) && found.exchange === (exchange ?? found.exchange));
}

function existing(call: Call): TopicPermissionDefinition[] {
  const permissions = matching(call);
  if (permissions.length === 0) throw notFound();
  return permissions;
}

async function put(call: Call) {
  const { vhost, user } = call.params;
  const isNew = !grantingVhost(call).topicPermissions.has(user);
  const fields = Fields.parse(call.body).require('exchange', 'write', 'read');
  const [exchange, write, read] = ['exchange', 'write', 'read'].map((name) => fields.neededText(name));
  const permission = { vhost, user, exchange: shortString('exchange', exchange), write, read };
  await call.services.edit({ kind: 'set-topic-permission', permission });
  return stored(isNew);
}

async function clear(call: Call) {
  const [{ vhost, user }] = existing(call);
  await call.services.edit({ kind: 'clear-topic-permission', vhost, user, exchange: call.params.exchange });
  return NO_CONTENT;
}

export const topicPermissionRoutes = [
  ...['/topic-permissions', '/vhosts/:vhost/topic-permissions', '/users/:user/topic-permissions'].map((path) =>
    route('GET', path, 'administrator', (call) => list(call.query, matching(call))),
  ),
  ...['/topic-permissions/:vhost/:user', '/topic-permissions/:vhost/:user/:exchange'].flatMap((path) => [
    route('GET', path, 'administrator', existing),
    route('PUT', path, 'administrator', put),
    route('DELETE', path, 'administrator', clear),
  ]),
];
