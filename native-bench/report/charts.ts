import type { Figures } from '../meter.ts';
import type { Workload } from '../workload.ts';
import { type Bar, type BarGroup, barChart } from './bar-chart.ts';
import type { Results } from './json.ts';
import { describeMachine } from './markdown.ts';
import { formatBytes, formatCount, formatMicros, formatNanos, formatRatio } from './numbers.ts';
import { ratioChart } from './ratio-chart.ts';
import { cpuNanosOf, methodOf, oursOf, peersOf, sectionsOf } from './sections.ts';
import { isOurs, type Row } from './summary.ts';
import type { Captions } from './svg.ts';

const TO_FASTEST = 'Times the fastest peer, in deliveries a second. A thin line spans the ratios of single rounds.';

const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
const shapeOf = ({ queues, protocol }: Workload): string =>
  counted(queues, protocol === 'redis' ? 'subscriber' : 'queue');
const messagesOf = ({ size, persistent }: Workload): string =>
  `${size.map(formatBytes).join(', ')}${persistent ? ', persistent, confirmed' : ''}`;

function besidePeers(row: Row, measure: (figures: Figures) => Pick<Bar, 'value' | 'inner' | 'label'>) {
  const ours = oursOf(row);
  const entries = [...(ours ? [{ product: 'Leveret', figures: ours }] : []), ...peersOf(row)];
  return {
    bars: entries.map(({ product, figures }) => ({ name: product, isOurs: figures === ours, ...measure(figures) })),
    ratio: row.ratio && { value: row.ratio.median, label: `${formatRatio(row.ratio.median)}×` },
  };
}

const fanOutGroup = (row: Row): BarGroup => ({
  title: shapeOf(row.workload),
  detail: messagesOf(row.workload),
  ...besidePeers(row, ({ deliveriesPerSecond: value }) => ({ value, label: formatCount(value) })),
});

function latencyGroup(row: Row): BarGroup {
  const { rate } = row.workload;
  return {
    title: row.name,
    detail: `${shapeOf(row.workload)}, ${formatCount(rate)} publishes/s`,
    ...besidePeers(row, ({ p50Micros: inner, p99Micros: value = 0 }) => ({ value, inner, label: formatMicros(value) })),
  };
}

function workersGroup({ name, workload, brokers }: Row): BarGroup {
  const bars = brokers.flatMap(({ broker, workers = 1, median }) => {
    const value = cpuNanosOf(median);
    return value && isOurs(broker)
      ? { name: counted(workers, 'worker'), value, label: formatNanos(value), isOurs: true }
      : [];
  });
  return { title: name, detail: `${shapeOf(workload)}, ${messagesOf(workload)}`, bars };
}

/** By file name, for each chart that has something to show. */
export function chartsOf(results: Results): Map<string, string> {
  const { throughput, wide, latency, workers } = sectionsOf(results.rows);
  const charts = new Map<string, string>();
  const add = (
    name: string,
    title: string,
    subtitle: string,
    rows: Row[],
    draw: (captions: Captions, rows: Row[]) => string,
  ): void => {
    const footer = `From ${methodOf(rows)}, on ${describeMachine(results)}.`;
    if (rows.length > 0) charts.set(`${name}.svg`, draw({ title, subtitle, footer }, rows));
  };
  const bars = (groupOf: (row: Row) => BarGroup) => (captions: Captions, rows: Row[]) =>
    barChart(captions, rows.map(groupOf));
  const rated = (rows: Row[]): Row[] => rows.filter(({ ratio }) => ratio);
  const fanOut = throughput.filter(({ workload }) => workload.exchange === 'fanout' && workload.protocol === 'amqp');

  add(
    'headline',
    'Fan-out from one publisher',
    'Deliveries a second, and how many times the fastest peer that is.',
    fanOut,
    bars(fanOutGroup),
  );
  add('throughput', 'The standard workloads', TO_FASTEST, rated(throughput), ratioChart);
  add('wide', 'Feature by feature', TO_FASTEST, rated(wide), ratioChart);
  add(
    'latency',
    'Latency',
    "Time from publish to delivery at p99, with p50 darker. The ratio is the best peer's p99 over Leveret's.",
    latency,
    bars(latencyGroup),
  );
  add(
    'workers',
    'The cost of more workers',
    "The broker's CPU time for each delivery. Shorter is better.",
    workers,
    bars(workersGroup),
  );
  return charts;
}
