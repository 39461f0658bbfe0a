import { MiB } from '../../src/config/units.ts';
import type { Figures } from '../meter.ts';
import { copiesOf } from '../workload.ts';
import { formatCores, formatCount, formatMicros, formatNanos, formatRatio } from './numbers.ts';
import { type BrokerResult, LEVERET, LINKED, type LinkShare, type Ratio, type Row } from './summary.ts';

const FULL_CORE = 0.9;
/** The share of its rate below which a paced workload was not kept up with. */
const KEPT_UP = 0.95;

const COLUMNS: [heading: string, figure: keyof Figures, format: (value: number) => string][] = [
  ['deliv/s', 'deliveriesPerSecond', formatCount],
  ['p50', 'p50Micros', formatMicros],
  ['p99', 'p99Micros', formatMicros],
  ['p99.9', 'p999Micros', formatMicros],
  ['CPU', 'brokerCores', formatCores],
  ['deliv/CPU-s', 'deliveriesPerBrokerCpuSecond', formatCount],
  ['RSS', 'brokerPeakRssBytes', (bytes) => `${Math.round(bytes / MiB)}MiB`],
  ['disk B/deliv', 'diskBytesPerDelivery', formatCount],
  ['gen CPU', 'generatorCores', formatCores],
  ['gen/deliv', 'generatorNanosPerDelivery', formatNanos],
];

/** The medians, then a line for each failure and for each figure that needs a warning. */
export function formatReport(rows: Row[]): string {
  const headings = ['workload', 'broker', ...COLUMNS.map(([heading]) => heading), 'ratio (min to max)'];
  const cells = rows.flatMap((row) => row.brokers.map((result) => cellsOf(row, result)));
  const notes = rows.flatMap((row) =>
    row.brokers.flatMap((result) => notesOn(row, result).map((note) => `${row.name} on ${result.broker}: ${note}`)),
  );
  return [...align([headings, ...cells]), ...(notes.length > 0 ? ['', ...notes] : [])].join('\n');
}

function cellsOf({ name, ratio, linkShare }: Row, { broker, median, skipped }: BrokerResult): string[] {
  if (!median) return [name, broker, skipped ? 'skipped' : 'FAILED'];
  const figures = COLUMNS.map(([, figure, format]) => (median[figure] === undefined ? '' : format(median[figure])));
  if (linkShare && broker === LINKED) return [name, broker, ...figures, describeShare(linkShare)];
  return [name, broker, ...figures, ratio && broker === LEVERET ? describeRatio(ratio) : ''];
}

function describeRatio({ of, peer, median, min, max }: Ratio): string {
  return `${formatRatio(median)}x ${peer}${of === 'p99' ? ' at p99' : ''} (${formatRatio(min)} to ${formatRatio(max)})`;
}

function describeShare({ perSecond, perCpuSecond }: LinkShare): string {
  return `${formatRatio(perSecond)}x one broker${perCpuSecond ? `, ${formatRatio(perCpuSecond)}x per CPU-s` : ''}`;
}

export function notesOn({ workload }: Row, { median, failure, skipped }: BrokerResult): string[] {
  if (!median) return [skipped ? `skipped: ${skipped}` : `FAILED: ${failure}`];
  if (median.besidePerSecond)
    return [`${workload.beside} made ${formatCount(median.besidePerSecond)} deliveries/s beside it`];
  if (workload.rate > 0) {
    const asked = workload.rate * copiesOf(workload);
    if (median.deliveriesPerSecond >= KEPT_UP * asked) return [];
    return [`fell short of ${formatCount(asked)} deliveries/s, so the latency is for a lighter load`];
  }
  return median.generatorCores >= FULL_CORE
    ? ['the generator filled a core, so compare by the CPU-second as well']
    : [];
}

/** The two names and the ratio go to the left, and figures to the right. */
function align(lines: string[][]): string[] {
  const widths = lines[0].map((_, column) => Math.max(...lines.map((cells) => cells[column]?.length ?? 0)));
  const pad = (cell: string, column: number): string =>
    column < 2 || column === widths.length - 1 ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
  return lines.map((cells) => cells.map(pad).join('  ').trimEnd());
}
