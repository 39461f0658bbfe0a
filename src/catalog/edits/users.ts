import { hashProblem } from '../../auth/passwords.ts';
import { AmqpError } from '../../codec/errors.ts';
import type { Catalog } from '../catalog.ts';
import { type Change, type PasswordHash, USER_LIMITS, type UserDefinition } from '../definitions.ts';
import type { User } from '../users.ts';
import { checkName, checkRoom, ifDifferent, invalid, withLimit } from './checks.ts';

/** Makes a user or changes it. A field that is left out stays as it is, and a null password lets no password in. */
export interface PutUser {
  readonly kind: 'put-user';
  readonly name: string;
  readonly tags?: readonly string[] | undefined;
  readonly password?: PasswordHash | null | undefined;
}

/** Without a value, the limit is cleared. */
export interface SetUserLimit {
  readonly kind: 'set-user-limit';
  readonly user: string;
  readonly limit: string;
  readonly value: number | undefined;
}

export function knownUser(catalog: Catalog, name: string): User {
  const user = catalog.users.get(name);
  if (user === undefined) throw new AmqpError('NOT_FOUND', `user '${name}' not found`);
  return user;
}

const setUser = (catalog: Catalog, user: UserDefinition): Change[] =>
  ifDifferent(user, catalog.users.get(user.name)?.definition, { kind: 'set-user', user });

export function putUser(catalog: Catalog, edit: PutUser): Change[] {
  const { name } = edit;
  checkName('a user', name);
  if (!catalog.users.has(name)) checkRoom(catalog);
  const current = catalog.users.get(name)?.definition ?? { name, tags: [], password: null, limits: {} };
  const { tags = current.tags, password = current.password } = edit;
  const problem = password === null ? undefined : hashProblem(password);
  if (problem !== undefined) throw invalid(`user '${name}': ${problem}`);
  return setUser(catalog, { ...current, tags, password });
}

export function setUserLimit(catalog: Catalog, edit: SetUserLimit): Change[] {
  const { definition } = knownUser(catalog, edit.user);
  return setUser(catalog, { ...definition, limits: withLimit(definition.limits, USER_LIMITS, edit) });
}
