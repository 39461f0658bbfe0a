import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import amqp from 'amqplib';
import { afterAll, expect, test } from 'vitest';
import { startBroker } from '../support/broker.ts';
import { range } from '../support/client.ts';
import { accountOf, adminOf, EVERYTHING, permit } from './fixture.ts';

const broker = await startBroker({ config: 'log_level = "trace"' });
afterAll(() => broker.dispose());
const admin = adminOf(broker);

async function putUser(name, fields, password) {
  await admin.put(['users', name], { tags: '', ...fields });
  await permit(admin, { name, vhost: '/' }, EVERYTHING);
  return accountOf(admin, name, '/', password);
}

test.concurrent('a new password gets scrypt, survives a storm, and is neither stored nor logged', async () => {
  const password = 'pässword in plain';
  const user = await putUser('new', { password }, password);
  expect((await admin.get(['users', 'new'])).hashing_algorithm).toBe('leveret_password_hashing_scrypt');
  const logIn = (credentials) => amqp.connect(user.url, { credentials }).then((connection) => connection.close());
  const { plain, amqplain } = amqp.credentials;
  await Promise.all(range(40).map((n) => logIn((n % 2 ? plain : amqplain)('new', password))));
  await expect(logIn(plain('new', `${password}!`))).rejects.toThrow('ACCESS_REFUSED');
  expect(broker.logs).toContainEqual(expect.objectContaining({ msg: 'login refused', reason: 'wrong password' }));
  expect(JSON.stringify(broker.logs) + readFileSync(join(broker.dataDir, 'catalog'))).not.toContain('in plain');
});

// Each is what RabbitMQ's own module gives for the password `secret`.
test.concurrent.for([
  ['sha256', 'kc/LINl60e4w/C6yTJvU1iFADW2Tw4HkREpkJdQxMq4DUoZX'],
  ['sha512', 'NdXx+7A3f6IohLly0ikYz7tnH7vhbc4pHFcPmF7fhDNowdvid9cUuczFYqqj9md0piv+pvB/gtax6TQBEPDB1ZZIVbI='],
  ['md5', 'uz+af/9KIL9zaXH2pqYg5f2T5J0='],
])("RabbitMQ's %s hash lets in its password and no other, and stays as it is", async ([name, password_hash]) => {
  const fields = { password_hash, hashing_algorithm: `rabbit_password_hashing_${name}` };
  const user = await putUser(name, fields, 'secret');
  await (await amqp.connect(user.url)).close();
  await expect(amqp.connect(accountOf(admin, name, '/', 'Secret').url)).rejects.toThrow('ACCESS_REFUSED');
  expect(await admin.get(['users', name])).toMatchObject(fields);
});

test.concurrent('a user without a password cannot log in with an empty one, and EXTERNAL needs a certificate', async () => {
  const { url } = await putUser('certified', { password_hash: '' });
  const { plain, external } = amqp.credentials;
  await expect(amqp.connect(url, { credentials: plain('certified', '') })).rejects.toThrow('ACCESS_REFUSED');
  await expect(amqp.connect(url, { credentials: external() })).rejects.toThrow('EXTERNAL');
});

test('a hash that no password could match is refused', async () => {
  await expect(putUser('bad', { password_hash: 'c2hvcnQ=' })).rejects.toThrow(/400.*password hash is not/);
});
