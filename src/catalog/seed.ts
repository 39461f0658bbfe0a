import { defaultAlgorithmFor, hashPassword } from '../auth/passwords.ts';
import type { Settings } from '../config/settings.ts';
import { type Change, DEFAULT_VHOST, plainVhost } from './definitions.ts';

export type FirstUser = Pick<Settings, 'defaultUser' | 'defaultPassword'>;

export const GUEST: FirstUser = { defaultUser: 'guest', defaultPassword: 'guest' };

/** What a new data folder starts with. */
export function seedChanges({ defaultUser: name, defaultPassword: password }: FirstUser): Change[] {
  const hash = hashPassword(Buffer.from(password), defaultAlgorithmFor(password));
  const everything = { configure: '.*', write: '.*', read: '.*' };
  return [
    { kind: 'set-vhost', vhost: { ...plainVhost(DEFAULT_VHOST), description: 'Default virtual host' } },
    { kind: 'set-user', user: { name, tags: ['administrator'], password: hash, limits: {} } },
    { kind: 'set-permission', permission: { vhost: DEFAULT_VHOST, user: name, ...everything } },
  ];
}
