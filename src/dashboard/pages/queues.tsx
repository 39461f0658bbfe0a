import { queuePath } from '../../client/actions.ts';
import { within } from '../../client/api.ts';
import { count, rate } from '../../client/format.ts';
import { type Queue, rateOf } from '../../client/shapes.ts';
import { type Action, ActionButton } from '../parts/action.tsx';
import { nameField, tableField, vhostField } from '../parts/fields.tsx';
import { Heading } from '../parts/layout.tsx';
import { PagedListing } from '../parts/listing.tsx';
import { Features, QueueLink, vhostColumn } from '../parts/names.tsx';
import { figures } from '../parts/table.tsx';
import { scope } from '../state/session.ts';

const declare = (): Action => ({
  label: 'New queue',
  title: 'Declare a queue',
  verb: 'Declare',
  fields: [
    nameField,
    vhostField(),
    tableField('arguments', 'Arguments', 'x-max-length = 100000\nx-dead-letter-exchange = failed'),
    { name: 'durable', label: 'Durable', kind: 'check', value: true },
    { name: 'auto-delete', label: 'Delete it when its last consumer leaves', kind: 'check' },
  ],
  async run(api, answers) {
    const name = answers.text('name');
    await api.send('PUT', queuePath({ vhost: answers.text('vhost'), name }), {
      durable: answers.isChecked('durable'),
      auto_delete: answers.isChecked('auto-delete'),
      arguments: answers.table('arguments'),
    });
    return `Declared queue ${name}`;
  },
});

export function QueuesPage() {
  return (
    <>
      <Heading title="Queues">
        <ActionButton action={declare()} look="primary" />
      </Heading>
      <PagedListing<Queue>
        route={within('queues', scope.value)}
        noun="queues"
        keyOf={(queue) => [queue.vhost, queue.name]}
        empty="No queues yet."
        columns={[
          { title: 'Name', sort: 'name', cell: (queue) => <QueueLink {...queue} /> },
          vhostColumn(),
          { title: 'Features', cell: (queue) => <Features of={queue} /> },
          figures('Ready', (queue) => queue.messages_ready, count, 'messages_ready'),
          figures('Unacked', (queue) => queue.messages_unacknowledged, count, 'messages_unacknowledged'),
          figures('Consumers', (queue) => queue.consumers, count, 'consumers'),
          figures('In', (queue) => rateOf(queue, 'publish'), rate, 'message_stats.publish_details.rate'),
          figures('Out', (queue) => rateOf(queue, 'deliver_get'), rate, 'message_stats.deliver_get_details.rate'),
        ]}
      />
    </>
  );
}
