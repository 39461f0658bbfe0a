import type { Command } from 'commander';
import { path } from '../../client/api.ts';
import type { Permission, TopicPermission } from '../../client/shapes.ts';
import { define, group, option } from './command.ts';
import { EXIT, Failure } from './exit.ts';
import { done, listing } from './output.ts';

interface Grant {
  all?: boolean;
  configure?: string;
  write?: string;
  read?: string;
  topic?: string;
}

export function addPermissionCommands(program: Command): void {
  const permissions = group(program, 'permissions', 'list, set and clear what users may do in a vhost');

  define(permissions, {
    usage: 'list [user]',
    summary: 'list permissions and topic permissions',
    vhost: 'all',
    async run({ api, args: [user], scope }) {
      const under = user !== undefined ? path`users/${user}/` : scope !== undefined ? path`vhosts/${scope}/` : '';
      const rows: (Partial<Permission & TopicPermission> & { vhost: string })[] = [
        ...(await api.get<Permission[]>(`${under}permissions`)),
        ...(await api.get<TopicPermission[]>(`${under}topic-permissions`)),
      ];
      return listing(
        rows.filter(({ vhost }) => scope === undefined || vhost === scope),
        {
          user: (row) => row.user,
          vhost: (row) => row.vhost,
          configure: (row) => row.configure,
          write: (row) => row.write,
          read: (row) => row.read,
          'topic exchange': (row) => row.exchange,
        },
      );
    },
  });

  define<Grant>(permissions, {
    usage: 'set <user>',
    summary: "replace a user's permissions in a vhost",
    details: 'Each is a regular expression for names, or with --topic for routing keys. One left out allows nothing.',
    vhost: 'one',
    options: [
      option('--all', 'allow everything that no other option narrows'),
      option('--configure <pattern>', 'what the user may declare and delete').conflicts('topic'),
      option('--write <pattern>', 'what the user may publish to'),
      option('--read <pattern>', 'what the user may consume from'),
      option('--topic <exchange>', 'set a topic permission on this exchange'),
    ],
    examples: [
      'permissions set ada --all',
      "permissions set billing -p shop --write '^orders$' --read '^billing\\.'",
      "permissions set billing -p shop --topic events --write '^invoice\\.' --read '.*'",
    ],
    async run({ api, args: [user], vhost, options }) {
      if ((options.all ?? options.configure ?? options.write ?? options.read) === undefined) {
        throw new Failure(EXIT.usage, 'give --all, or at least one of --configure, --write and --read');
      }
      const rest = options.all ? '.*' : '';
      const { configure = rest, write = rest, read = rest, topic: exchange } = options;
      if (exchange === undefined) await api.send('PUT', path`permissions/${vhost}/${user}`, { configure, write, read });
      else await api.send('PUT', path`topic-permissions/${vhost}/${user}`, { exchange, write, read });
      return done(`set the ${exchange === undefined ? '' : 'topic '}permissions of ${user} in vhost ${vhost}`);
    },
  });

  define<Pick<Grant, 'topic'>>(permissions, {
    usage: 'clear <user>',
    summary: "take away a user's access to a vhost",
    vhost: 'one',
    options: [option('--topic <exchange>', 'only lift the topic permission on this exchange')],
    async run({ api, args: [user], vhost, options: { topic } }) {
      const isTopic = topic !== undefined;
      await api.send(
        'DELETE',
        isTopic ? path`topic-permissions/${vhost}/${user}/${topic}` : path`permissions/${vhost}/${user}`,
      );
      return done(`cleared the ${isTopic ? 'topic ' : ''}permissions of ${user} in vhost ${vhost}`);
    },
  });
}
