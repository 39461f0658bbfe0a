import type { Figures } from '../meter.ts';
import type { Results } from './json.ts';
import { formatBytes, formatCores, formatCount, formatMicros, formatNanos, formatRatio } from './numbers.ts';
import { cpuNanosOf, methodOf, oursOf, peersOf, productOf, type Sections, sectionsOf } from './sections.ts';
import { isOurs, LINKED, type Row } from './summary.ts';
import { notesOn } from './table.ts';

type Lines = string[][];

const known = (value: number | undefined, format: (value: number) => string): string =>
  value === undefined || !Number.isFinite(value) ? '' : format(value);
const over = (a: number | undefined, b: number | undefined): string =>
  known((a ?? Number.NaN) / (b ?? Number.NaN), formatRatio);
const nameOf = ({ name }: Row): string => `\`${name}\``;
const rateOf = (figures: Figures | undefined): string => known(figures?.deliveriesPerSecond, formatCount);

function ratioCells({ ratio, brokers }: Row): string[] {
  if (!ratio) return ['', ''];
  const hasSpread = brokers.some(({ runs }) => runs.length > 1);
  return [
    `**${formatRatio(ratio.median)}**`,
    hasSpread ? `${formatRatio(ratio.min)} to ${formatRatio(ratio.max)}` : '',
  ];
}

function throughput(rows: Row[]): Lines {
  const lines = rows.map((row) => {
    const [ours, [peer]] = [oursOf(row), peersOf(row)];
    const cpuRatio = over(cpuNanosOf(peer?.figures), cpuNanosOf(ours));
    return [
      nameOf(row),
      rateOf(ours),
      peer ? `${peer.product} ${rateOf(peer.figures)}` : '',
      ...ratioCells(row),
      cpuRatio,
    ];
  });
  return [['workload', 'Leveret, deliveries/s', 'fastest peer', 'ratio', 'spread', 'ratio per CPU-second'], ...lines];
}

function latency(rows: Row[]): Lines {
  const times = (figures?: Figures): string[] =>
    [figures?.p50Micros, figures?.p99Micros].map((us) => known(us, formatMicros));
  const lines = rows.map((row) => {
    const [peer] = peersOf(row);
    return [nameOf(row), ...times(oursOf(row)), peer?.product ?? '', ...times(peer?.figures), ...ratioCells(row)];
  });
  return [
    ['workload', 'Leveret p50', 'Leveret p99', 'best peer', 'its p50', 'its p99', 'ratio at p99', 'spread'],
    ...lines,
  ];
}

function links(rows: Row[]): Lines {
  const lines = rows.map((row) => [
    nameOf(row),
    rateOf(oursOf(row)),
    rateOf(row.brokers.find(({ broker }) => broker === LINKED)?.median),
    known(row.linkShare?.perSecond, formatRatio),
    known(row.linkShare?.perCpuSecond, formatRatio),
  ]);
  return [['workload', 'one broker, deliveries/s', 'linked pair', 'ratio', 'ratio per CPU-second'], ...lines];
}

function scale(rows: Row[]): Lines {
  const lines = rows.flatMap((large) => {
    const usual = rows.find((row) => row.scale?.factor === 1 && row.scale.of === large.scale?.of);
    if (!usual || usual === large) return [];
    const pair = [oursOf(usual), oursOf(large)];
    const both = (cell: (figures: Figures) => string): string =>
      pair.map((figures) => (figures ? cell(figures) : 'failed')).join(' → ');
    return [
      [
        nameOf(usual),
        `${large.workload.scales.join(', ')} ×${large.scale?.factor}`,
        both(rateOf),
        over(cpuNanosOf(pair[1]), cpuNanosOf(pair[0])),
        both(({ brokerPeakRssBytes }) => known(brokerPeakRssBytes, formatBytes)),
        both(({ setupSeconds }) => known(setupSeconds, (seconds) => formatNanos(seconds * 1e9))),
      ],
    ];
  });
  return [['workload', 'grown', 'deliveries/s', 'growth of CPU per delivery', 'memory', 'set-up'], ...lines];
}

function workers(rows: Row[]): Lines {
  const lines = rows.flatMap((row) => {
    const ours = row.brokers.filter(({ broker }) => isOurs(broker));
    return ours.map(({ workers, median }) => [
      nameOf(row),
      String(workers),
      rateOf(median),
      known(cpuNanosOf(median), formatNanos),
      over(cpuNanosOf(median), cpuNanosOf(ours[0].median)),
      ...[median?.busiestWorkerShare, median?.idlestWorkerShare, median?.mainThreadShare].map((share) =>
        known(share, formatCores),
      ),
    ]);
  });
  const shares = ["busiest worker's share", "idlest worker's", "main thread's"];
  return [['workload', 'workers', 'deliveries/s', 'CPU per delivery', 'to the first', ...shares], ...lines];
}

const TABLES: Record<keyof Sections, (rows: Row[]) => Lines> = {
  throughput,
  wide: throughput,
  latency,
  links,
  scale,
  workers,
};

/** A column that is empty throughout is left out. */
function formatTable([headings, ...lines]: Lines): string {
  const isUsed = headings.map((_, column) => lines.some((cells) => cells[column] !== ''));
  return [headings, headings.map(() => '---'), ...lines]
    .map((cells) => cells.filter((_, column) => isUsed[column]).map((cell) => cell.replaceAll('|', '\\|')))
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

/** One line for each thing that was said of a broker, with the workloads that it was said of. */
function formatNotes(rows: Row[]): string[] {
  const notes = rows.flatMap((row) =>
    row.brokers.flatMap((result) =>
      notesOn(row, result).map((note) => ({ row, text: `${productOf(result.broker)}: ${note}` })),
    ),
  );
  return [...Map.groupBy(notes, ({ text }) => text)].map(
    ([text, same]) => `- ${[...new Set(same.map(({ row }) => nameOf(row)))].join(', ')} on ${text}`,
  );
}

export function describeMachine({ machine }: Results): string {
  return `${machine.cores} cores of ${machine.cpu ?? 'an unknown processor'}, ${formatBytes(machine.memoryBytes)}, Node ${machine.node.slice(1)}`;
}

/** By name, for each section that has rows. */
export function markdownOf(results: Results): Map<string, string> {
  const texts = new Map([['machine', `Leveret ${results.version}, on ${describeMachine(results)}.`]]);
  for (const [name, rows] of Object.entries(sectionsOf(results.rows))) {
    if (rows.length === 0) continue;
    const parts = [
      `From ${methodOf(rows)}.`,
      formatTable(TABLES[name as keyof Sections](rows)),
      formatNotes(rows).join('\n'),
    ];
    texts.set(name, parts.join('\n\n').trimEnd());
  }
  return texts;
}
