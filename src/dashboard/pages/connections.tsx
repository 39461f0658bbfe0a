import { closeConnection } from '../../client/actions.ts';
import { path } from '../../client/api.ts';
import { clientOf } from '../../client/describe.ts';
import { bytes, count, duration } from '../../client/format.ts';
import type { Channel, Connection } from '../../client/shapes.ts';
import { type Action, ActionButton } from '../parts/action.tsx';
import { Badge, Card, Facts, Figure, Heading, Loaded } from '../parts/layout.tsx';
import { Listing, PagedListing } from '../parts/listing.tsx';
import { ConnectionLink, Name, Pairs, vhostColumn } from '../parts/names.tsx';
import { figures } from '../parts/table.tsx';
import { goTo } from '../state/place.ts';
import { usePoll } from '../state/poll.ts';
import { scope } from '../state/session.ts';

const flow = (bytesPerSecond?: number): string => `${bytes(bytesPerSecond)}/s`;
const age = ({ connected_at }: Connection): string => (connected_at ? duration(Date.now() - connected_at) : '');

function State({ of: { state, ssl } }: { of: Connection }) {
  return (
    <span class="badges">
      <Badge tone={state === 'running' ? 'good' : 'warn'}>{state}</Badge>
      {ssl && <Badge>TLS</Badge>}
    </span>
  );
}

export function ConnectionsPage() {
  return (
    <>
      <Heading title="Connections" />
      <PagedListing<Connection>
        route={scope.value === undefined ? 'connections' : path`vhosts/${scope.value}/connections`}
        noun="connections"
        keyOf={(each) => [each.name]}
        empty="No client is connected."
        columns={[
          { title: 'Name', sort: 'name', cell: (each) => <ConnectionLink name={each.name} /> },
          {
            title: 'Client',
            sort: 'client_properties.connection_name',
            cell: (each) => <Name text={clientOf(each)} />,
          },
          { title: 'User', sort: 'user', cell: (each) => <Name text={each.user} /> },
          vhostColumn(),
          { title: 'State', sort: 'state', cell: (each) => <State of={each} /> },
          figures('Channels', (each) => each.channels, count, 'channels'),
          figures('In', (each) => each.recv_oct_details?.rate, flow, 'recv_oct_details.rate'),
          figures('Out', (each) => each.send_oct_details?.rate, flow, 'send_oct_details.rate'),
          { title: 'Age', isFigure: true, cell: age },
        ]}
      />
    </>
  );
}

const close = (name: string): Action => ({
  label: 'Close',
  title: 'Close this connection',
  text: 'Its unacked messages return to their queues.',
  isDangerous: true,
  fields: [{ name: 'reason', label: 'Reason, for the client', value: 'closed by an operator' }],
  async run(api, answers) {
    await closeConnection(api, name, answers.text('reason'));
    goTo('connections');
    return 'Connection closed';
  },
});

export function ConnectionPage({ name }: { name: string }) {
  const route = path`connections/${name}`;
  const polled = usePoll<Connection>(route);
  const { data } = polled;
  return (
    <>
      <Heading
        title={name}
        parent="Connections"
        about={
          data && (
            <>
              <Name text={clientOf(data)} /> <State of={data} />
            </>
          )
        }
      >
        {data && <ActionButton action={close(name)} />}
      </Heading>
      <Loaded from={polled}>
        {(connection) => {
          const { capabilities: _, ...client } = connection.client_properties ?? {};
          return (
            <>
              <dl class="figures">
                <Figure label="From the client" value={flow(connection.recv_oct_details?.rate)} />
                <Figure label="To the client" value={flow(connection.send_oct_details?.rate)} />
                <Figure label="Channels" value={count(connection.channels)} />
                <Figure label="Age" value={age(connection)} />
              </dl>
              <Card title="Details">
                <Facts
                  of={{
                    User: <Name text={connection.user} />,
                    Vhost: <Name text={connection.vhost} />,
                    Protocol: [connection.protocol, connection.ssl_protocol].filter(Boolean).join(' over '),
                    Login: connection.auth_mechanism,
                    Heartbeat: connection.timeout ? `${connection.timeout} s` : 'off',
                    Client: <Pairs of={client} />,
                  }}
                />
              </Card>
              <Channels route={`${route}/channels`} />
            </>
          );
        }}
      </Loaded>
    </>
  );
}

function Channels({ route }: { route: string }) {
  return (
    <Listing<Channel>
      title="Channels"
      from={usePoll(route)}
      keyOf={(each) => [each.number]}
      empty="No channel is open."
      columns={[
        { title: 'Number', cell: (each) => each.number },
        { title: 'Mode', cell: (each) => (each.confirm ? 'confirms' : each.transactional ? 'transactions' : 'plain') },
        figures('Consumers', (each) => each.consumer_count),
        figures('Prefetch', (each) => each.prefetch_count),
        figures('Unacked', (each) => each.messages_unacknowledged),
        figures('Unconfirmed', (each) => each.messages_unconfirmed),
        figures('Published', (each) => each.message_stats?.publish),
        figures('Delivered', (each) => each.message_stats?.deliver_get),
      ]}
    />
  );
}
