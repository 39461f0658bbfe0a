// Sets access up through the HTTP API, which Leveret and RabbitMQ share.
import { hashPassword, RABBITMQ_SHA256 } from '../../src/auth/passwords.ts';
import { uniqueName } from '../support/client.ts';

export interface Rights {
  configure?: string;
  write?: string;
  read?: string;
}

export const EVERYTHING = { configure: '.*', write: '.*', read: '.*' };
export const PASSWORD = 'correct-horse';

export const basic = (user: string, password: string) =>
  `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;

/** A path is a list of segments, which are encoded here. `put` and `delete` throw if they are refused. */
export function adminOf(broker: { httpUrl: string; port: number }, authorization = basic('guest', 'guest')) {
  const request = (method: string, path: string[], body?: unknown) =>
    fetch(`${broker.httpUrl}/api/${path.map(encodeURIComponent).join('/')}`, {
      method,
      headers: { authorization, 'content-type': 'application/json' },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
  async function call(method: string, path: string[], body?: unknown) {
    const response = await request(method, path, body);
    const text = await response.text();
    if (!response.ok) throw new Error(`${response.status} ${text}`);
    return text && JSON.parse(text);
  }
  return {
    broker,
    get: (path: string[]) => call('GET', path),
    put: (path: string[], body: unknown = {}) => call('PUT', path, body),
    post: (path: string[], body: unknown) => call('POST', path, body),
    delete: (path: string[]) => call('DELETE', path),
  };
}

export type Admin = ReturnType<typeof adminOf>;

/** A client's target. Its `url` follows the broker through a restart. */
export const accountOf = ({ broker }: Admin, name: string, vhost: string, password = PASSWORD) => ({
  name,
  vhost,
  get url() {
    const [user, secret, path] = [name, password, vhost].map(encodeURIComponent);
    return `amqp://${user}:${secret}@127.0.0.1:${broker.port}/${path}`;
  },
});

/** Gives guest's way into it. */
export async function createVhost(admin: Admin, vhost = uniqueName('vhost'), settings = {}) {
  await admin.put(['vhosts', vhost], settings);
  await admin.put(['permissions', vhost, 'guest'], EVERYTHING);
  return accountOf(admin, 'guest', vhost, 'guest');
}

export const permit = (admin: Admin, { name, vhost }: { name: string; vhost: string }, rights: Rights) =>
  admin.put(['permissions', vhost, name], { configure: '', write: '', read: '', ...rights });

/** Its password has a fast hash, so that tests need not wait for scrypt. */
export async function createUser(
  admin: Admin,
  { name = uniqueName('user'), vhost = '/', rights = EVERYTHING as Rights | null, tags = '' } = {},
) {
  const { algorithm, hash } = hashPassword(Buffer.from(PASSWORD), RABBITMQ_SHA256);
  await admin.put(['users', name], { password_hash: hash, hashing_algorithm: algorithm, tags });
  if (rights !== null) await permit(admin, { name, vhost }, rights);
  return accountOf(admin, name, vhost);
}
