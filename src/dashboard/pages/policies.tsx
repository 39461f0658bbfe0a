import { path, within } from '../../client/api.ts';
import type { Policy } from '../../client/shapes.ts';
import { type Action, ActionButton, RowActions } from '../parts/action.tsx';
import { deletion } from '../parts/deletion.ts';
import { nameField, tableField, vhostField } from '../parts/fields.tsx';
import { Heading } from '../parts/layout.tsx';
import { Listing } from '../parts/listing.tsx';
import { Name, Pairs, vhostColumn } from '../parts/names.tsx';
import { usePoll } from '../state/poll.ts';
import { has, scope } from '../state/session.ts';

const KINDS = {
  policies: { title: 'Policies', noun: 'policy', editor: 'policymaker', targets: ['queues', 'exchanges', 'all'] },
  'operator-policies': {
    title: 'Operator policies',
    noun: 'operator policy',
    editor: 'administrator',
    targets: ['queues'],
  },
} as const;

type Kind = keyof typeof KINDS;

function save(kind: Kind, old?: Policy): Action {
  const { noun, targets } = KINDS[kind];
  return {
    label: old ? 'Edit' : `New ${noun}`,
    title: old ? `Edit ${noun} ${old.name}` : `New ${noun}`,
    verb: 'Save',
    fields: [
      ...(old ? [] : [nameField, vhostField()]),
      {
        name: 'pattern',
        label: 'Pattern',
        value: old?.pattern,
        example: '^orders\\.',
        hint: 'A regular expression for names.',
      },
      { name: 'apply-to', label: 'Applies to', choices: [...new Set([...(old ? [old['apply-to']] : []), ...targets])] },
      {
        name: 'priority',
        label: 'Priority',
        kind: 'number',
        value: old?.priority ?? 0,
        hint: 'Of those that match, the highest wins.',
      },
      {
        ...tableField('definition', 'Definition', 'max-length = 100000\ndelivery-limit = 5', old?.definition),
        isRequired: true,
      },
    ],
    async run(api, answers) {
      const { vhost, name } = old ?? { vhost: answers.text('vhost'), name: answers.text('name') };
      const route = path`${kind}/${vhost}/${name}`;
      if (!old && (await api.find(route))) throw new Error(`The ${noun} ${name} exists already.`);
      await api.send('PUT', route, {
        pattern: answers.text('pattern'),
        'apply-to': answers.text('apply-to'),
        priority: answers.number('priority') ?? 0,
        definition: answers.table('definition'),
      });
      return `Saved ${noun} ${name}`;
    },
  };
}

function Policies({ kind }: { kind: Kind }) {
  const { title, noun, editor } = KINDS[kind];
  const remove = ({ vhost, name }: Policy): Action =>
    deletion({
      what: `${noun} ${name}`,
      route: path`${kind}/${vhost}/${name}`,
      consequence: 'What it matches loses its settings at once.',
    });
  return (
    <Listing<Policy>
      title={title}
      from={usePoll(within(kind, scope.value))}
      keyOf={(policy) => [policy.vhost, policy.name]}
      empty={`No ${title.toLowerCase()}.`}
      columns={[
        { title: 'Name', cell: (policy) => <Name text={policy.name} /> },
        vhostColumn(),
        {
          title: 'Pattern',
          cell: (policy) => (
            <code>
              <Name text={policy.pattern} />
            </code>
          ),
        },
        { title: 'Applies to', cell: (policy) => policy['apply-to'] },
        { title: 'Definition', cell: (policy) => <Pairs of={policy.definition} /> },
        { title: 'Priority', isFigure: true, cell: (policy) => policy.priority },
        has(editor) && { title: '', cell: (policy) => <RowActions actions={[save(kind, policy), remove(policy)]} /> },
      ]}
    >
      {has(editor) && <ActionButton action={save(kind)} />}
    </Listing>
  );
}

export function PoliciesPage() {
  return (
    <>
      <Heading
        title="Policies"
        about="They change live queues without a redeclare. An operator policy caps what the rest may ask for."
      />
      <Policies kind="policies" />
      <Policies kind="operator-policies" />
    </>
  );
}
