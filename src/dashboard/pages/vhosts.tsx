import { importDefinitions } from '../../client/actions.ts';
import { path } from '../../client/api.ts';
import { describeChanges } from '../../client/describe.ts';
import type { Vhost, VhostLimits } from '../../client/shapes.ts';
import { type Action, ActionButton, RowActions } from '../parts/action.tsx';
import { deletion } from '../parts/deletion.ts';
import { nameField } from '../parts/fields.tsx';
import { Heading } from '../parts/layout.tsx';
import { limitsAction } from '../parts/limits.ts';
import { Listing } from '../parts/listing.tsx';
import { Name, Pairs } from '../parts/names.tsx';
import { figures } from '../parts/table.tsx';
import { usePoll } from '../state/poll.ts';

const add: Action = {
  label: 'New vhost',
  title: 'Add a vhost',
  verb: 'Add',
  fields: [nameField, { name: 'description', label: 'Description' }],
  async run(api, answers) {
    const name = answers.text('name');
    if (await api.find(path`vhosts/${name}`)) throw new Error(`The vhost ${name} exists already.`);
    await api.send('PUT', path`vhosts/${name}`, { description: answers.text('description') });
    return `Added vhost ${name}`;
  },
};

const exportAll: Action = {
  label: 'Export',
  title: 'Export the definitions',
  text: "Everything but messages, in RabbitMQ's format. The file holds password hashes, and its not_portable names what RabbitMQ would not take, such as a password that was set here.",
  async run(api) {
    const href = URL.createObjectURL(
      new Blob([await api.exchange('GET', 'definitions')], { type: 'application/json' }),
    );
    Object.assign(document.createElement('a'), { href, download: 'leveret-definitions.json' }).click();
    URL.revokeObjectURL(href);
    return 'Definitions exported';
  },
};

const importAll: Action = {
  label: 'Import',
  title: 'Import definitions',
  text: 'From Leveret or RabbitMQ. Nothing is deleted.',
  fields: [
    { name: 'file', label: 'File', kind: 'file', isRequired: true },
    { name: 'partial', label: 'Leave out what cannot be honoured', kind: 'check' },
  ],
  async run(api, answers) {
    const report = await importDefinitions(api, undefined, answers.file('file'), {
      partial: answers.isChecked('partial'),
    });
    const findings = [...report.problems, ...report.notes].map(({ what, why }) => `\n${what}: ${why}`).join('');
    if (!report.imported) throw new Error(`Nothing was imported.${findings}`);
    return `Imported ${describeChanges(report)}${findings}`;
  },
};

export function VhostsPage() {
  const limits = new Map(usePoll<VhostLimits[]>('vhost-limits').data?.map(({ vhost, value }) => [vhost, value]));
  const actions = ({ name }: Vhost): Action[] => [
    limitsAction('vhost', name, ['max-connections', 'max-queues'], limits.get(name)),
    deletion({
      what: `vhost ${name}`,
      route: path`vhosts/${name}`,
      consequence: 'All its queues, messages, exchanges and policies are lost, and its connections are closed.',
    }),
  ];
  return (
    <>
      <Heading title="Vhosts">
        <ActionButton action={exportAll} />
        <ActionButton action={importAll} />
        <ActionButton action={add} look="primary" />
      </Heading>
      <Listing<Vhost>
        title="All vhosts"
        from={usePoll('vhosts')}
        keyOf={(vhost) => [vhost.name]}
        empty="No vhosts."
        columns={[
          { title: 'Name', cell: (vhost) => <Name text={vhost.name} /> },
          {
            title: 'Description',
            cell: (vhost) => (
              <span class="muted">
                <Name text={vhost.description ?? ''} />
              </span>
            ),
          },
          { title: 'Limits', cell: (vhost) => <Pairs of={limits.get(vhost.name)} /> },
          figures('Ready', (vhost) => vhost.messages_ready),
          figures('Unacked', (vhost) => vhost.messages_unacknowledged),
          { title: '', cell: (vhost) => <RowActions actions={actions(vhost)} /> },
        ]}
      />
    </>
  );
}
