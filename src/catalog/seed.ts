import { defaultAlgorithmFor, hashPassword } from '../auth/passwords.ts';
import type { Settings } from '../config/settings.ts';
import { type Change, DEFAULT_VHOST, plainVhost } from './definitions.ts';

export type FirstUser = Pick<Settings, 'defaultUser' | 'defaultPassword'>;

export const GUEST: FirstUser = { defaultUser: 'guest', defaultPassword: 'guest' };

export function firstUserChange({ defaultUser: name, defaultPassword }: FirstUser): Change {
  const password = hashPassword(Buffer.from(defaultPassword), defaultAlgorithmFor(defaultPassword));
  return { kind: 'set-user', user: { name, tags: ['administrator'], password, limits: {} } };
}

/** What a new data folder starts with. */
export function seedChanges(firstUser: FirstUser): Change[] {
  const everything = { configure: '.*', write: '.*', read: '.*' };
  return [
    { kind: 'set-vhost', vhost: { ...plainVhost(DEFAULT_VHOST), description: 'Default virtual host' } },
    firstUserChange(firstUser),
    { kind: 'set-permission', permission: { vhost: DEFAULT_VHOST, user: firstUser.defaultUser, ...everything } },
  ];
}
