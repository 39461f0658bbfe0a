import { decodeTable, textOf } from '../codec/field-table.ts';
import type { Attempt } from './logins.ts';

export type Credentials = Pick<Attempt, 'user' | 'password'>;

/** Gives undefined for a response that it cannot read. */
type Mechanism = (response: Uint8Array) => Credentials | undefined;

function readPlain(response: Uint8Array): Credentials | undefined {
  const userStart = response.indexOf(0) + 1;
  const userEnd = response.indexOf(0, userStart);
  if (userEnd < 0) return undefined;
  const user = Buffer.from(response.subarray(userStart, userEnd)).toString();
  return { user, password: response.subarray(userEnd + 1) };
}

function readAmqplain(response: Uint8Array): Credentials | undefined {
  const table = decodeTable(response);
  const [user, password] = [textOf(table.get('LOGIN')), table.get('PASSWORD')];
  return user !== undefined && password?.type === 'S' ? { user, password: password.value } : undefined;
}

/** What a client may choose from. `certifiedName` comes from its verified certificate, and nothing that it sends alters it. */
export function mechanismsFor(certifiedName: string | undefined): Map<string, Mechanism> {
  const mechanisms = new Map([
    ['PLAIN', readPlain],
    ['AMQPLAIN', readAmqplain],
  ]);
  if (certifiedName !== undefined) mechanisms.set('EXTERNAL', () => ({ user: certifiedName, password: undefined }));
  return mechanisms;
}
