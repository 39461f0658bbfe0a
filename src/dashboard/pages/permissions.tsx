import { path } from '../../client/api.ts';
import type { Permission, TopicPermission } from '../../client/shapes.ts';
import { type Action, ActionButton, RowActions } from '../parts/action.tsx';
import { deletion } from '../parts/deletion.ts';
import { type Field, vhostField } from '../parts/fields.tsx';
import { Listing } from '../parts/listing.tsx';
import { ExchangeLink, Name } from '../parts/names.tsx';
import type { Column } from '../parts/table.tsx';
import { usePoll } from '../state/poll.ts';

type Right = 'configure' | 'write' | 'read';

const capital = (word: string): string => word[0].toUpperCase() + word.slice(1);

const rightColumn = <R extends Right>(right: R): Column<Record<R, string>> => ({
  title: capital(right),
  cell: (row) =>
    row[right] === '' ? (
      <span class="faint">nothing</span>
    ) : (
      <code>
        <Name text={row[right]} />
      </code>
    ),
});

/** With `old`, it changes that grant, and otherwise it asks which to make. */
function grant(user: string, isTopic: boolean, old?: Partial<Permission & TopicPermission>): Action {
  const rights: Right[] = isTopic ? ['write', 'read'] : ['configure', 'write', 'read'];
  const where: Field[] = [
    vhostField(),
    ...(isTopic ? [{ name: 'exchange', label: 'Topic exchange', isRequired: true }] : []),
  ];
  return {
    label: old ? 'Edit' : isTopic ? 'Restrict' : 'Grant',
    title: `${isTopic ? 'Topic permissions' : 'Permissions'} of ${user}${old ? ` in ${old.vhost}` : ''}`,
    text: `Each is a regular expression for ${isTopic ? 'routing keys' : 'names of queues and exchanges'}. An empty one allows nothing.`,
    verb: 'Save',
    fields: [
      ...(old ? [] : where),
      ...rights.map((right) => ({ name: right, label: capital(right), value: old?.[right] ?? '.*' })),
    ],
    async run(api, answers) {
      const vhost = old?.vhost ?? answers.text('vhost');
      const patterns = Object.fromEntries(rights.map((right) => [right, answers.text(right)]));
      if (isTopic) {
        await api.send('PUT', path`topic-permissions/${vhost}/${user}`, {
          ...patterns,
          exchange: old?.exchange ?? answers.text('exchange'),
        });
      } else await api.send('PUT', path`permissions/${vhost}/${user}`, patterns);
      return 'Permissions saved';
    },
  };
}

const revoke = ({ user, vhost }: Permission): Action =>
  deletion({
    what: `the permissions of ${user} in ${vhost}`,
    route: path`permissions/${vhost}/${user}`,
    consequence: 'The user loses all access to the vhost at once.',
  });

const lift = ({ user, vhost, exchange }: TopicPermission): Action =>
  deletion({
    what: `the topic permissions of ${user} on ${exchange}`,
    route: path`topic-permissions/${vhost}/${user}/${exchange}`,
    consequence: 'The user may then use any routing key on the exchange.',
  });

export function Permissions({ user }: { user: string }) {
  const vhostColumn: Column<{ vhost: string }> = { title: 'Vhost', cell: ({ vhost }) => <Name text={vhost} /> };
  return (
    <>
      <Listing<Permission>
        title="Permissions"
        from={usePoll(path`users/${user}/permissions`)}
        keyOf={(each) => [each.vhost]}
        empty="This user can reach no vhost."
        columns={[
          vhostColumn,
          rightColumn('configure'),
          rightColumn('write'),
          rightColumn('read'),
          { title: '', cell: (each) => <RowActions actions={[grant(user, false, each), revoke(each)]} /> },
        ]}
      >
        <ActionButton action={grant(user, false)} />
      </Listing>
      <Listing<TopicPermission>
        title="Topic permissions"
        from={usePoll(path`users/${user}/topic-permissions`)}
        keyOf={(each) => [each.vhost, each.exchange]}
        empty="Routing keys are not restricted."
        columns={[
          vhostColumn,
          { title: 'Exchange', cell: (each) => <ExchangeLink vhost={each.vhost} name={each.exchange} /> },
          rightColumn('write'),
          rightColumn('read'),
          { title: '', cell: (each) => <RowActions actions={[grant(user, true, each), lift(each)]} /> },
        ]}
      >
        <ActionButton action={grant(user, true)} />
      </Listing>
    </>
  );
}
