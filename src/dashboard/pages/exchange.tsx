import { DEFAULT_EXCHANGE, exchangePath } from '../../client/actions.ts';
import { isDelayed } from '../../client/describe.ts';
import { counted, duration } from '../../client/format.ts';
import type { Exchange } from '../../client/shapes.ts';
import type { DelayedJson } from '../../http/shapes.ts';
import { type Action, ActionButton } from '../parts/action.tsx';
import { Bindings } from '../parts/bindings.tsx';
import { Browser } from '../parts/browser.tsx';
import { deletion } from '../parts/deletion.ts';
import { Card, Empty, Facts, Heading, Loaded } from '../parts/layout.tsx';
import { Features, Name, Pairs } from '../parts/names.tsx';
import { publishAction } from '../parts/publish.ts';
import { usePoll } from '../state/poll.ts';

const cancel = (label: string, title: string, route: string): Action => ({
  label,
  title,
  text: 'A dropped message is never delivered.',
  isDangerous: true,
  run: async (api) =>
    `Dropped ${counted((await api.send<{ cancelled: number }>('DELETE', route)).cancelled, 'message')}`,
});

function Delayed({ route }: { route: string }) {
  return (
    <Browser<DelayedJson>
      title="Delayed messages"
      route={route}
      empty="No message is waiting."
      label={({ id }) => String(id)}
      when={({ due_at }) => `in ${duration(due_at - Date.now())}`}
      actions={({ id }) => (
        <ActionButton look="small" action={cancel('Drop', `Drop delayed message ${id}`, `${route}/${id}`)} />
      )}
    >
      <ActionButton action={cancel('Drop all', 'Drop every delayed message', route)} />
    </Browser>
  );
}

export function ExchangePage({ vhost, name }: { vhost: string; name: string }) {
  const route = exchangePath({ vhost, name });
  const polled = usePoll<Exchange>(route);
  const { data } = polled;
  const consequence = `Its bindings${data && isDelayed(data) ? ' and the messages that it delays' : ''} go with it.`;
  return (
    <>
      <Heading
        title={name}
        parent="Exchanges"
        about={
          <>
            Vhost <Name text={vhost} /> {data && <Features of={data} />}
          </>
        }
      >
        {data && !data.internal && <ActionButton action={publishAction(vhost, { exchange: name })} />}
        {data && !name.startsWith('amq.') && (
          <ActionButton action={deletion({ what: `exchange ${name}`, route, consequence, leaveFor: 'exchanges' })} />
        )}
      </Heading>
      <Loaded from={polled}>
        {(exchange) => (
          <>
            <Card title="Settings">
              <Facts
                of={{
                  Type: exchange.type,
                  Durable: exchange.durable ? 'yes' : 'no',
                  Arguments: <Pairs of={exchange.arguments} />,
                }}
              />
            </Card>
            {isDelayed(exchange) && <Delayed route={`${route}/delayed`} />}
            {name === DEFAULT_EXCHANGE ? (
              <Card title="Routes to">
                <Empty>The default exchange routes each message to the queue that its key names.</Empty>
              </Card>
            ) : (
              <>
                <Bindings title="Routes to" route={`${route}/bindings/source`} known={{ vhost, source: name }} />
                <Bindings
                  title="Receives from"
                  route={`${route}/bindings/destination`}
                  known={{ vhost, destination: name, destination_type: 'exchange' }}
                />
              </>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
