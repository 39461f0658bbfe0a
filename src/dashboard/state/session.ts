import { Api, basicAuthorization } from '../../client/api.ts';
import type { Whoami } from '../../client/shapes.ts';
import { Cell, storedCell } from './cell.ts';

const POLL_TIMEOUT_MS = 10_000;
/** A purge or an import may take a while. */
const ACTION_TIMEOUT_MS = 120_000;

/** The password is traded for a token at once, and never kept. */
export const session = storedCell<Whoami & { token: string }>(sessionStorage, 'leveret.session');

/** The vhost that listings show, or undefined for all. */
export const scope = storedCell<string>(sessionStorage, 'leveret.vhost');

/** Why the user is back at the login form, if it was not by choice. */
export const farewell = new Cell<string | undefined>(undefined);

function apiWith(authorization: string, timeoutMs = POLL_TIMEOUT_MS): Api {
  return new Api({ root: new URL('.', location.href), authorization, timeoutMs });
}

export const reader = (): Api => apiWith(`Bearer ${session.value?.token}`);
export const actor = (): Api => apiWith(`Bearer ${session.value?.token}`, ACTION_TIMEOUT_MS);

export async function logIn(user: string, password: string): Promise<void> {
  const { token } = await apiWith(basicAuthorization(user, password)).send<{ token: string }>('POST', 'session');
  const { name, tags } = await apiWith(`Bearer ${token}`).get<Whoami>('whoami');
  farewell.value = undefined;
  session.value = { name, tags, token };
}

export function logOut(): void {
  // The token is forgotten even if the broker cannot be told, and then expires there.
  reader()
    .send('DELETE', 'session')
    .catch(() => {});
  scope.value = undefined;
  session.value = undefined;
}

export function expire(): void {
  farewell.value = 'Your session has ended. Log in again to go on.';
  session.value = undefined;
}

export type Role = 'monitoring' | 'policymaker' | 'administrator';

/** Decides only what is offered. The broker decides what is allowed. */
export const has = (role: Role): boolean =>
  session.value?.tags.some((tag) => tag === role || tag === 'administrator') === true;
