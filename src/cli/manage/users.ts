import type { Command } from 'commander';
import { addUser, changeUser } from '../../client/actions.ts';
import { path } from '../../client/api.ts';
import { pairs } from '../../client/format.ts';
import type { User } from '../../client/shapes.ts';
import { define, group, option } from './command.ts';
import { newPassword } from './input.ts';
import { defineLimit } from './limits.ts';
import { done, listing } from './output.ts';

const TAGS = 'The tags that open the HTTP API are management, policymaker, monitoring and administrator.';
const PASSWORD = 'The new password is asked for, or read from standard input.';

export function addUserCommands(program: Command): void {
  const users = group(program, 'users', 'list, add, change and delete users');

  define(users, {
    usage: 'list',
    summary: 'list users, without their password hashes',
    async run({ api }) {
      const rows = (await api.get<User[]>('users')).map(({ name, tags, limits = {}, password_hash }) => {
        return { name, tags, limits, has_password: Boolean(password_hash) };
      });
      return listing(rows, {
        name: (user) => user.name,
        tags: (user) => user.tags.join(', '),
        password: (user) => (user.has_password ? 'yes' : 'no'),
        limits: (user) => pairs(user.limits),
      });
    },
  });

  define<{ password: boolean }>(users, {
    usage: 'add <name> [tags...]',
    summary: 'add a user, who can reach no vhost until given permissions',
    details: `${PASSWORD} ${TAGS}`,
    options: [option('--no-password', 'for a user who logs in with a client certificate')],
    examples: ['users add ada administrator', 'leveret users add billing < billing.secret'],
    async run({ api, args: [name, ...tags], options }) {
      await addUser(api, name, options.password ? await newPassword() : undefined, tags);
      return done(`added user ${name}`);
    },
  });

  define(users, {
    usage: 'password <name>',
    summary: "change a user's password",
    details: PASSWORD,
    async run({ api, args: [name] }) {
      await changeUser(api, name, { password: await newPassword() });
      return done(`changed the password of ${name}`);
    },
  });

  define(users, {
    usage: 'tags <name> [tags...]',
    summary: "replace a user's tags",
    details: TAGS,
    examples: ['users tags grafana monitoring'],
    async run({ api, args: [name, ...tags] }) {
      await changeUser(api, name, { tags });
      return done(`tags of ${name}: ${tags.join(', ') || 'none'}`);
    },
  });

  defineLimit(users, 'user', ['max-connections', 'max-channels'], 'users limit billing max-connections 20');

  define(users, {
    usage: 'delete <name>',
    summary: 'delete a user, whose connections are closed',
    async run({ api, args: [name] }) {
      await api.send('DELETE', path`users/${name}`);
      return done(`deleted user ${name}`);
    },
  });
}
