import { bindingsPath, exchangeName, unbind } from '../../client/actions.ts';
import type { Binding } from '../../client/shapes.ts';
import { usePoll } from '../state/poll.ts';
import { type Action, ActionButton, RowActions } from './action.tsx';
import { type Field, tableField } from './fields.tsx';
import { Listing } from './listing.tsx';
import { ExchangeLink, Name, Pairs, QueueLink } from './names.tsx';

/** The end or ends that the page fixes. The user gives the rest. */
type Known = { vhost: string } & ({ source: string } | Pick<Binding, 'destination' | 'destination_type'>);

function bind(known: Known): Action {
  const ends: Field[] =
    'source' in known
      ? [
          { name: 'kind', label: 'To a', choices: ['queue', 'exchange'] },
          { name: 'other', label: 'Destination', isRequired: true },
        ]
      : [{ name: 'other', label: 'From exchange', isRequired: true }];
  return {
    label: 'Bind',
    title: 'Add a binding',
    fields: [
      ...ends,
      { name: 'key', label: 'Routing key', example: 'order.*' },
      tableField('arguments', 'Arguments', 'x-match = any'),
    ],
    async run(api, answers) {
      const other = answers.text('other');
      const route = bindingsPath({
        source: other,
        destination: other,
        destination_type: answers.text('kind') as Binding['destination_type'],
        ...known,
      });
      await api.send('POST', route, { routing_key: answers.text('key'), arguments: answers.table('arguments') });
      return 'Binding added';
    },
  };
}

const remove = (binding: Binding): Action => ({
  label: 'Unbind',
  title: `Unbind ${binding.destination} from ${exchangeName(binding.source)}`,
  text: `Messages that match “${binding.routing_key}” will no longer take this way.`,
  isDangerous: true,
  run: (api) => unbind(api, binding).then(() => 'Binding removed'),
});

export function Bindings({ title, route, known }: { title: string; route: string; known: Known }) {
  return (
    <Listing<Binding>
      title={title}
      from={usePoll(route)}
      keyOf={(each) => [each.source, each.destination_type, each.destination, each.routing_key, each.properties_key]}
      empty="No bindings."
      columns={[
        !('source' in known) && {
          title: 'From',
          cell: ({ vhost, source }) => <ExchangeLink vhost={vhost} name={source} />,
        },
        {
          title: 'Routing key',
          cell: (each) => (
            <code>
              <Name text={each.routing_key} />
            </code>
          ),
        },
        'source' in known && {
          title: 'To',
          cell: ({ vhost, destination, destination_type: kind }) => (
            <>
              <span class="muted">{kind} </span>
              {kind === 'queue' ? (
                <QueueLink vhost={vhost} name={destination} />
              ) : (
                <ExchangeLink vhost={vhost} name={destination} />
              )}
            </>
          ),
        },
        { title: 'Arguments', cell: (each) => <Pairs of={each.arguments} /> },
        { title: '', cell: (each) => each.source !== '' && <RowActions actions={[remove(each)]} /> },
      ]}
    >
      <ActionButton action={bind(known)} />
    </Listing>
  );
}
