import type { Catalog } from './catalog.ts';
import type { AccessChange, UserDefinition } from './definitions.ts';

export class User {
  readonly name: string;
  /** For those who still hold it. A later user of the same name is another object. */
  isRemoved = false;

  constructor(
    public definition: UserDefinition,
    readonly slot: number,
  ) {
    this.name = definition.name;
  }

  hasTag(tag: string): boolean {
    return this.definition.tags.includes(tag);
  }
}

function removeUser({ users, vhosts, slots }: Catalog, user: User | undefined): void {
  if (user === undefined) return;
  user.isRemoved = true;
  users.delete(user.name);
  slots.release(user.slot);
  for (const { permissions, topicPermissions } of vhosts.values()) {
    permissions.delete(user.name);
    topicPermissions.delete(user.name);
  }
}

export function applyAccessChange(catalog: Catalog, change: AccessChange): void {
  switch (change.kind) {
    case 'set-user': {
      const user = catalog.users.get(change.user.name);
      if (user === undefined) catalog.users.set(change.user.name, new User(change.user, catalog.slots.take()));
      else user.definition = change.user;
      break;
    }
    case 'remove-user':
      removeUser(catalog, catalog.users.get(change.name));
      break;
    case 'set-permission':
      catalog.vhost(change.permission.vhost).permissions.set(change.permission.user, change.permission);
      break;
    case 'remove-permission':
      catalog.vhost(change.vhost).permissions.delete(change.user);
      break;
    case 'set-topic-permission': {
      const { vhost, user, exchange } = change.permission;
      const { topicPermissions } = catalog.vhost(vhost);
      topicPermissions.set(user, (topicPermissions.get(user) ?? new Map()).set(exchange, change.permission));
      break;
    }
    case 'remove-topic-permission': {
      const { topicPermissions } = catalog.vhost(change.vhost);
      const byExchange = topicPermissions.get(change.user);
      byExchange?.delete(change.exchange);
      if (byExchange?.size === 0) topicPermissions.delete(change.user);
    }
  }
}

/** The changes that rebuild the users and their permissions, once the vhosts exist. */
export function* accessChanges({ users, vhosts }: Catalog): Generator<AccessChange> {
  for (const { definition } of users.values()) yield { kind: 'set-user', user: definition };
  for (const { permissions, topicPermissions } of vhosts.values()) {
    for (const permission of permissions.values()) yield { kind: 'set-permission', permission };
    for (const byExchange of topicPermissions.values())
      for (const permission of byExchange.values()) yield { kind: 'set-topic-permission', permission };
  }
}
