import { compilePattern, expandVariables } from '../../auth/pattern.ts';
import type { Catalog } from '../catalog.ts';
import type { Change, PermissionDefinition, TopicPermissionDefinition } from '../definitions.ts';
import { ifDifferent, listedVhost } from './checks.ts';
import { knownUser } from './users.ts';

export interface ClearPermission {
  readonly kind: 'clear-permission';
  readonly vhost: string;
  readonly user: string;
}

/** Without an exchange, those of all exchanges are cleared. */
export interface ClearTopicPermission {
  readonly kind: 'clear-topic-permission';
  readonly vhost: string;
  readonly user: string;
  readonly exchange?: string | undefined;
}

export function setPermission(
  catalog: Catalog,
  { vhost, user, configure, write, read }: PermissionDefinition,
): Change[] {
  const current = listedVhost(catalog, vhost).permissions.get(knownUser(catalog, user).name);
  for (const [right, source] of Object.entries({ configure, write, read }))
    compilePattern(source, `the ${right} permission of user '${user}'`);
  const permission = { vhost, user, configure, write, read };
  return ifDifferent(permission, current, { kind: 'set-permission', permission });
}

export function clearPermission(catalog: Catalog, { vhost, user }: ClearPermission): Change[] {
  return listedVhost(catalog, vhost).permissions.has(user) ? [{ kind: 'remove-permission', vhost, user }] : [];
}

export function setTopicPermission(catalog: Catalog, wanted: TopicPermissionDefinition): Change[] {
  const { vhost, user, exchange, write, read } = wanted;
  const current = listedVhost(catalog, vhost).topicPermissions.get(knownUser(catalog, user).name)?.get(exchange);
  for (const [right, source] of Object.entries({ write, read }))
    compilePattern(expandVariables(source, user, vhost), `the topic ${right} permission of user '${user}'`);
  const permission = { vhost, user, exchange, write, read };
  return ifDifferent(permission, current, { kind: 'set-topic-permission', permission });
}

export function clearTopicPermission(catalog: Catalog, edit: ClearTopicPermission): Change[] {
  const { vhost, user } = edit;
  return [...(listedVhost(catalog, vhost).topicPermissions.get(user)?.keys() ?? [])]
    .filter((exchange) => exchange === (edit.exchange ?? exchange))
    .map((exchange) => ({ kind: 'remove-topic-permission', vhost, user, exchange }));
}
