import { exchangePath } from '../../client/actions.ts';
import { within } from '../../client/api.ts';
import { rate } from '../../client/format.ts';
import { type Exchange, rateOf } from '../../client/shapes.ts';
import { type Action, ActionButton } from '../parts/action.tsx';
import { nameField, tableField, vhostField } from '../parts/fields.tsx';
import { Heading } from '../parts/layout.tsx';
import { PagedListing } from '../parts/listing.tsx';
import { ExchangeLink, Features, vhostColumn } from '../parts/names.tsx';
import { figures } from '../parts/table.tsx';
import { scope } from '../state/session.ts';

const TYPES = ['direct', 'fanout', 'topic', 'headers', 'x-consistent-hash', 'x-delayed-message'];

const declare = (): Action => ({
  label: 'New exchange',
  title: 'Declare an exchange',
  verb: 'Declare',
  fields: [
    nameField,
    vhostField(),
    { name: 'type', label: 'Type', choices: TYPES },
    tableField('arguments', 'Arguments', 'alternate-exchange = unrouted\nx-delayed-type = topic'),
    { name: 'durable', label: 'Durable', kind: 'check', value: true },
    { name: 'internal', label: 'Only other exchanges may publish to it', kind: 'check' },
  ],
  async run(api, answers) {
    const name = answers.text('name');
    await api.send('PUT', exchangePath({ vhost: answers.text('vhost'), name }), {
      type: answers.text('type'),
      durable: answers.isChecked('durable'),
      internal: answers.isChecked('internal'),
      arguments: answers.table('arguments'),
    });
    return `Declared exchange ${name}`;
  },
});

export function ExchangesPage() {
  return (
    <>
      <Heading title="Exchanges">
        <ActionButton action={declare()} look="primary" />
      </Heading>
      <PagedListing<Exchange>
        route={within('exchanges', scope.value)}
        noun="exchanges"
        keyOf={(exchange) => [exchange.vhost, exchange.name]}
        empty="No exchanges."
        columns={[
          { title: 'Name', sort: 'name', cell: (exchange) => <ExchangeLink {...exchange} /> },
          vhostColumn(),
          { title: 'Type', sort: 'type', cell: (exchange) => exchange.type },
          { title: 'Features', cell: (exchange) => <Features of={exchange} /> },
          figures('In', (exchange) => rateOf(exchange, 'publish_in'), rate, 'message_stats.publish_in_details.rate'),
          figures('Out', (exchange) => rateOf(exchange, 'publish_out'), rate, 'message_stats.publish_out_details.rate'),
        ]}
      />
    </>
  );
}
