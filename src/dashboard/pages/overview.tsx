import { within } from '../../client/api.ts';
import { bytes, count, counted, duration, percent, rate } from '../../client/format.ts';
import { type BrokerNode, type Overview, type Page, type Queue, rateOf } from '../../client/shapes.ts';
import type { WorkerJson } from '../../http/shapes.ts';
import { Chart } from '../parts/chart.tsx';
import {
  ageOf,
  HistoryCharts,
  levels,
  SPANS,
  type Span,
  SpanChoice,
  samplesQuery,
  useSpan,
} from '../parts/history.tsx';
import { Card, Facts, Figure, Heading, Loaded, Meter } from '../parts/layout.tsx';
import { QueueLink } from '../parts/names.tsx';
import { figures, Table } from '../parts/table.tsx';
import { linkTo } from '../state/place.ts';
import { usePoll } from '../state/poll.ts';
import { has, scope } from '../state/session.ts';

const DEEPEST_SHOWN = 5;
/** A meter turns amber from this share. */
const HIGH = 0.85;

export function OverviewPage({ node }: { node?: BrokerNode }) {
  const span = useSpan(SPANS);
  const polled = usePoll<Overview>('overview', samplesQuery(span));
  const workers = usePoll<WorkerJson[]>(has('monitoring') ? 'workers' : undefined, { age: ageOf(span) }).data;
  const { data } = polled;
  const about = data && [
    data.node,
    `${data.product_name} ${data.product_version}`,
    node && `up ${duration(node.uptime)}`,
  ];
  return (
    <>
      <Heading title="Overview" about={about?.filter(Boolean).join(' · ')}>
        <SpanChoice spans={SPANS} />
      </Heading>
      <Loaded from={polled}>
        {(overview) => (
          <>
            <Totals overview={overview} />
            <HistoryCharts span={span} stats={overview.message_stats} depths={overview.queue_totals} />
            <div class="pair">
              {workers && <LoadChart workers={workers} span={span} />}
              <Deepest />
              {workers && <Workers workers={workers} />}
              {node && <Resources node={node} listeners={overview.listeners} />}
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

function Totals({ overview }: { overview: Overview }) {
  const { object_totals: totals, queue_totals: depths, message_stats: stats } = overview;
  return (
    <dl class="figures">
      <Figure label="Published" value={rate(rateOf(overview, 'publish'))} note={`${count(stats?.publish)} in all`} />
      <Figure
        label="Delivered"
        value={rate(rateOf(overview, 'deliver_get'))}
        note={`${count(stats?.deliver_get)} in all`}
      />
      <Figure
        label="Ready"
        value={count(depths?.messages_ready)}
        note={`${count(depths?.messages_unacknowledged)} unacked`}
      />
      <Figure label="Queues" value={count(totals.queues)} note={counted(totals.consumers ?? 0, 'consumer')} />
      <Figure label="Connections" value={count(totals.connections)} note={counted(totals.channels ?? 0, 'channel')} />
    </dl>
  );
}

function LoadChart({ workers, span }: { workers: WorkerJson[]; span: Span }) {
  const lines = workers.map(({ index, load, samples }) => ({
    label: `Worker ${index}`,
    now: load,
    points: levels(samples),
  }));
  return (
    <Chart
      title="Load per worker"
      lines={lines}
      spanMs={span.seconds * 1000}
      format={percent}
      formatTick={percent}
      most={1}
    />
  );
}

function Workers({ workers }: { workers: WorkerJson[] }) {
  return (
    <Card title="Workers">
      <Table<WorkerJson>
        rows={workers}
        keyOf={(worker) => [worker.index]}
        empty=""
        columns={[
          { title: 'Worker', cell: (worker) => worker.index },
          figures('Load', (worker) => worker.load, percent),
          figures('Connections', (worker) => worker.connections),
          figures('Queues', (worker) => worker.queues),
          figures('In', (worker) => worker.publish_rate, rate),
          figures('Out', (worker) => worker.deliver_rate, rate),
        ]}
      />
    </Card>
  );
}

function Deepest() {
  const order = { sort: 'messages_ready', sort_reverse: true };
  const polled = usePoll<Page<Queue>>(within('queues', scope.value), { page: 1, page_size: DEEPEST_SHOWN, ...order });
  return (
    <Card title="Deepest queues" aside={<a href={`${linkTo('queues')}?sort=messages_ready&reverse`}>All queues</a>}>
      <Loaded from={polled}>
        {({ items }) => (
          <Table<Queue>
            rows={items}
            keyOf={(queue) => [queue.vhost, queue.name]}
            empty="No queues yet."
            columns={[
              { title: 'Queue', cell: (queue) => <QueueLink {...queue} /> },
              figures('Ready', (queue) => queue.messages_ready),
              figures('In', (queue) => rateOf(queue, 'publish'), rate),
              figures('Out', (queue) => rateOf(queue, 'deliver_get'), rate),
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Resources({ node, listeners = [] }: { node: BrokerNode; listeners: Overview['listeners'] }) {
  const share = node.mem_used / node.mem_limit;
  const tone = node.mem_alarm ? 'bad' : share >= HIGH ? 'warn' : 'plain';
  return (
    <Card title="Resources">
      <Facts
        of={{
          Memory: (
            <Meter
              label="Memory"
              share={share}
              tone={tone}
              text={`${bytes(node.mem_used)} of ${bytes(node.mem_limit)}`}
            />
          ),
          Disk: `${bytes(node.disk_free)} free; publishers are blocked below ${bytes(node.disk_free_limit)}`,
          Listeners: listeners.map(({ protocol, port }) => `${protocol} ${port}`).join(' · '),
        }}
      />
    </Card>
  );
}
