import { HASHING_ALGORITHMS, RABBITMQ_SHA256, SCRYPT } from '../../auth/passwords.ts';
import type { PasswordHash } from '../../catalog/definitions.ts';
import type { User } from '../../catalog/users.ts';
import { badRequest } from '../errors.ts';
import { Fields } from '../fields.ts';
import { list, show, type View } from '../listing.ts';
import { byKey, userOf } from '../lookup.ts';
import { type Call, NO_CONTENT, route, stored } from '../route.ts';
import type { Services } from '../services.ts';

const userJson = ({ definition: { name, password, tags, limits } }: User) => ({
  name,
  password_hash: password?.hash ?? '',
  hashing_algorithm: password?.algorithm ?? RABBITMQ_SHA256,
  tags,
  limits,
});

const VIEW: View<User> = { json: userJson, name: ({ name }) => name };

/** As in RabbitMQ, a user who is given neither a password nor a hash is left without one. */
async function passwordIn({ main }: Services, fields: Fields): Promise<PasswordHash | null> {
  const [password, hash] = [fields.text('password'), fields.text('password_hash')];
  const algorithm = fields.text('hashing_algorithm')
    ? fields.choice('hashing_algorithm', HASHING_ALGORITHMS)
    : undefined;
  if (password && hash) throw badRequest('give either a password or a password_hash, not both');
  if (password) return main.call('hashPassword', password, algorithm ?? SCRYPT);
  return hash ? { hash, algorithm: algorithm ?? RABBITMQ_SHA256 } : null;
}

async function putUser({ services, params: { user: name }, body }: Call) {
  const fields = Fields.parse(body);
  const tags = fields.list('tags');
  if (tags === undefined) throw badRequest('tags_not_present');
  const password = await passwordIn(services, fields);
  const isNew = !services.catalog.users.has(name);
  await services.edit({ kind: 'put-user', name, tags, password });
  return stored(isNew);
}

async function deleteUsers({ edit }: Services, names: string[]) {
  await Promise.all(names.map((name) => edit({ kind: 'delete-user', name })));
  return NO_CONTENT;
}

export const userRoutes = [
  route('GET', '/users', 'administrator', ({ services, query }) => list(query, byKey(services.catalog.users), VIEW)),
  route('GET', '/users/without-permissions', 'administrator', ({ services: { catalog }, query }) => {
    const members = new Set([...catalog.vhosts.values()].flatMap(({ permissions }) => [...permissions.keys()]));
    return list(
      query,
      byKey(catalog.users).filter(({ name }) => !members.has(name)),
      VIEW,
    );
  }),
  route('GET', '/users/:user', 'administrator', (call) => show(call.query, userJson(userOf(call)))),
  route('PUT', '/users/:user', 'administrator', putUser),
  route('DELETE', '/users/:user', 'administrator', (call) => deleteUsers(call.services, [userOf(call).name])),
  route('POST', '/users/bulk-delete', 'administrator', ({ services, body }) => {
    const names = Fields.parse(body).require('users').list('users') as string[];
    return deleteUsers(
      services,
      [...new Set(names)].filter((name) => services.catalog.users.has(name)),
    );
  }),
];
