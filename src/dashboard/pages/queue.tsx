import { queuePath } from '../../client/actions.ts';
import { describeRedrive } from '../../client/describe.ts';
import { count, counted, duration } from '../../client/format.ts';
import type { Queue } from '../../client/shapes.ts';
import type { BrowsedJson, RedriveJson } from '../../http/shapes.ts';
import { type Action, ActionButton } from '../parts/action.tsx';
import { Bindings } from '../parts/bindings.tsx';
import { Browser } from '../parts/browser.tsx';
import { Consumers, Holders } from '../parts/consumers.tsx';
import { deletion } from '../parts/deletion.ts';
import { HistoryCharts, QUEUE_SPANS, SpanChoice, samplesQuery, useSpan } from '../parts/history.tsx';
import { Card, Facts, Figure, Heading, Loaded, Tabs } from '../parts/layout.tsx';
import { Features, Name, Pairs } from '../parts/names.tsx';
import { publishAction } from '../parts/publish.ts';
import { usePoll } from '../state/poll.ts';

const TABS = ['activity', 'messages', 'consumers', 'bindings'];

const purge = (queue: Queue): Action => ({
  label: 'Purge',
  title: `Purge ${queue.name}`,
  text: `This drops ${counted(queue.messages_ready ?? 0, 'ready message')} for good. Unacked ones stay.`,
  isDangerous: true,
  run: (api) => api.send('DELETE', `${queuePath(queue)}/contents`).then(() => `Purged ${queue.name}`),
});

const redrive = (queue: Queue): Action => ({
  label: 'Redrive',
  title: `Send dead letters in ${queue.name} back`,
  text: 'Each goes to the queue where it died. Any other message keeps its place.',
  fields: [
    { name: 'count', label: 'At most', kind: 'number', example: 'all' },
    { name: 'origin', label: 'Only those that died in', example: 'any queue' },
  ],
  async run(api, answers) {
    const request = { count: answers.number('count'), origin: answers.text('origin') || undefined };
    return describeRedrive(await api.send<RedriveJson>('POST', `${queuePath(queue)}/redrive`, request));
  },
});

export function QueuePage({ vhost, name, tab = TABS[0] }: { vhost: string; name: string; tab?: string }) {
  const route = queuePath({ vhost, name });
  const span = useSpan(QUEUE_SPANS);
  const polled = usePoll<Queue>(route, samplesQuery(span));
  const { data } = polled;
  const consequence = `This drops ${counted(data?.messages ?? 0, 'message')} for good, and cancels its consumers.`;
  return (
    <>
      <Heading
        title={name}
        parent="Queues"
        about={
          <>
            Vhost <Name text={vhost} /> {data && <Features of={data} />}
          </>
        }
      >
        {data && (
          <>
            <ActionButton action={publishAction(vhost, { queue: name })} />
            <ActionButton action={redrive(data)} />
            <ActionButton action={purge(data)} />
            <ActionButton action={deletion({ what: `queue ${name}`, route, consequence, leaveFor: 'queues' })} />
          </>
        )}
      </Heading>
      <Loaded from={polled}>
        {(queue) => (
          <>
            <dl class="figures">
              <Figure label="Ready" value={count(queue.messages_ready)} />
              <Figure label="Unacked" value={count(queue.messages_unacknowledged)} />
              <Figure label="Waiting to retry" value={count(queue.messages_delayed)} />
              <Figure label="Consumers" value={count(queue.consumers)} />
            </dl>
            <Tabs base={['queues', vhost, name]} tabs={TABS} current={tab}>
              {tab === 'activity' && <SpanChoice spans={QUEUE_SPANS} />}
            </Tabs>
            {tab === 'activity' && (
              <>
                <HistoryCharts span={span} stats={queue.message_stats} depths={queue} />
                <Settings queue={queue} />
              </>
            )}
            {tab === 'messages' && (
              <Browser<BrowsedJson>
                title="Ready messages, next first"
                route={`${route}/messages`}
                empty="No message is ready."
                label={({ position }) => count(position + 1)}
                when={({ arrived_at }) => `${duration(Date.now() - arrived_at)} ago`}
              />
            )}
            {tab === 'consumers' && (
              <>
                <Consumers consumers={queue.consumer_details ?? []} />
                <Holders route={`${route}/unacked`} />
              </>
            )}
            {tab === 'bindings' && (
              <Bindings
                title="Bindings"
                route={`${route}/bindings`}
                known={{ vhost, destination: name, destination_type: 'queue' }}
              />
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function Settings({ queue }: { queue: Queue }) {
  const policy = (name?: string | null) => name && <Name text={name} to={['policies']} />;
  return (
    <Card title="Settings">
      <Facts
        of={{
          Durable: queue.durable ? 'yes' : 'no',
          Worker: queue.worker,
          Arguments: <Pairs of={queue.arguments} />,
          Policy: policy(queue.policy),
          'Operator policy': policy(queue.operator_policy),
          'From policies': <Pairs of={queue.effective_policy_definition} />,
        }}
      />
    </Card>
  );
}
