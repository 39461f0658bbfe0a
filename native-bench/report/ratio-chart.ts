import { formatCount, formatRatio } from './numbers.ts';
import { oursOf, peersOf } from './sections.ts';
import type { Row } from './summary.ts';
import { bar, type Captions, chart, line, MARGIN, TOP, text, WIDTH } from './svg.ts';

const LEFT = 200;
const RIGHT = 600;
const STEP = 23;
const MOST_TICKS = 9;

/** Bars from parity on a logarithmic scale, so that half as fast is as long as twice as fast. The best comes first. */
export function ratioChart(captions: Captions, rows: Row[]): string {
  const rated = rows
    .flatMap((row) => (row.ratio ? { row, ratio: row.ratio } : []))
    .sort((a, b) => b.ratio.median - a.ratio.median);
  const lowest = Math.floor(Math.log2(Math.min(1, ...rated.map(({ ratio }) => ratio.min))));
  const highest = Math.ceil(Math.log2(Math.max(2, ...rated.map(({ ratio }) => ratio.max))));
  const xOf = (ratio: number): number => LEFT + ((RIGHT - LEFT) * (Math.log2(ratio) - lowest)) / (highest - lowest);
  const top = TOP + 14;
  const bottom = top + rated.length * STEP;

  const marks = [
    text(RIGHT + 130, TOP, 'Leveret', 'dim small end'),
    text(WIDTH - MARGIN, TOP, 'fastest peer', 'dim small end'),
  ];
  for (let power = lowest; power <= highest; power++) {
    if (power % Math.ceil((highest - lowest) / MOST_TICKS) !== 0) continue;
    const x = xOf(2 ** power);
    marks.push(
      line(x, top, x, bottom, 'grid'),
      text(x, TOP, power < 0 ? `1/${2 ** -power}` : `${2 ** power}×`, 'dim small middle'),
    );
  }
  for (const [index, { row, ratio }] of rated.entries()) {
    const y = top + (index + 0.5) * STEP;
    const [peer] = peersOf(row);
    const [from, to] = [xOf(1), xOf(ratio.median)].sort((a, b) => a - b);
    const colour = ratio.median < 1 ? 'behind' : 'ours';
    marks.push(
      text(MARGIN, y, row.name),
      bar(from, y, to - from, 14, colour),
      line(xOf(ratio.min), y, xOf(ratio.max), y, 'ink'),
      text(Math.max(to, xOf(ratio.max)) + 7, y, `${formatRatio(ratio.median)}×`, `strong ${colour}`),
      text(RIGHT + 130, y, formatCount(oursOf(row)?.deliveriesPerSecond ?? 0), 'end'),
      text(WIDTH - MARGIN, y, `${peer.product} ${formatCount(peer.figures.deliveriesPerSecond)}`, 'dim end'),
    );
  }
  return chart(captions, [...marks, line(xOf(1), top, xOf(1), bottom, 'ink')], bottom);
}
