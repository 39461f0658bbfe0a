import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { useCell } from '../state/cell.ts';
import { isDark } from '../state/theme.ts';
import { Card } from './layout.tsx';

export interface Line {
  readonly label: string;
  /** By time in ms. */
  readonly points: ReadonlyMap<number, number>;
  readonly now: number;
  /** For a line that mostly lies on top of another. */
  readonly isDashed?: boolean;
}

interface ChartProps {
  title: string;
  lines: Line[];
  /** The time shown, which ends at the last point. */
  spanMs: number;
  format: (value: number) => string;
  formatTick: (value: number) => string;
  /** The top of the scale, if it is fixed. */
  most?: number;
}

const HEIGHT = 194;
/** The theme has this many, as --line-0 and so on. */
const COLOURS = 8;
/** More areas than this, one over another, turn grey. */
const MOST_FILLED = 2;
const MINUTE_MS = 60_000;

const clock = (ms: number, withSeconds: boolean): string =>
  new Date(ms).toLocaleTimeString('en-GB', { timeStyle: withSeconds ? 'medium' : 'short' });

function optionsFor(host: HTMLElement, props: ChartProps, onHover: (index: number | undefined) => void): uPlot.Options {
  const { lines, spanMs, most, formatTick } = props;
  const style = getComputedStyle(host);
  const colour = (name: string): string => style.getPropertyValue(name);
  const axis = { stroke: colour('--muted'), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  const fade = (hex: string) => (plot: uPlot) => {
    const gradient = plot.ctx.createLinearGradient(0, 0, 0, plot.ctx.canvas.height);
    gradient.addColorStop(0, `${hex}2e`);
    gradient.addColorStop(1, `${hex}00`);
    return gradient;
  };
  return {
    width: host.clientWidth,
    height: HEIGHT,
    ms: 1,
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { size: 7 } },
    scales: {
      x: {
        range: ({ data: [times] }) => [
          (times[times.length - 1] ?? Date.now()) - spanMs,
          times[times.length - 1] ?? Date.now(),
        ],
      },
      y: { range: (_plot, _least, top) => [0, most ?? Math.max(4, (top ?? 0) * 1.12)] },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 80,
        grid: { show: false },
        values: (_plot, ticks, _axis, _space, stepMs) => ticks.map((ms) => clock(ms, stepMs < MINUTE_MS)),
      },
      {
        ...axis,
        size: 50,
        space: 36,
        grid: { stroke: colour('--rule'), width: 1 },
        values: (_plot, ticks) => ticks.map((tick) => formatTick(tick)),
      },
    ],
    series: [
      {},
      ...lines.map(({ isDashed }, at) => {
        const stroke = colour(`--line-${at % COLOURS}`);
        return {
          stroke,
          width: 1.75,
          dash: isDashed ? [4 * devicePixelRatio, 5 * devicePixelRatio] : undefined,
          paths: uPlot.paths.spline?.(),
          points: { show: false },
          fill: at < MOST_FILLED ? fade(stroke) : undefined,
        };
      }),
    ],
    hooks: { setCursor: [({ cursor }) => onHover(cursor.idx ?? undefined)] },
  };
}

/** The legend gives the present values as text, or those under the pointer. */
export function Chart(props: ChartProps) {
  const { title, lines, spanMs, format } = props;
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const [hovered, setHovered] = useState<number>();
  const dark = useCell(isDark);
  const times = [...new Set(lines.flatMap(({ points }) => [...points.keys()]))].sort((a, b) => a - b);
  const data: uPlot.AlignedData = [times, ...lines.map(({ points }) => times.map((time) => points.get(time) ?? 0))];

  useLayoutEffect(() => {
    const element = host.current as HTMLElement;
    const made = new uPlot(optionsFor(element, props, setHovered), data, element);
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [dark, lines.length, spanMs]);
  useLayoutEffect(() => plot.current?.setData(data), [lines]);

  const time = hovered === undefined ? undefined : times.at(hovered);
  return (
    <Card title={title} aside={time && <span class="muted">{clock(time, true)}</span>}>
      <dl class="legend">
        {lines.map(({ label, points, now }, at) => (
          <div key={label} class={`line-${at % COLOURS}`}>
            <dt>{label}</dt>
            <dd>{format(time === undefined ? now : (points.get(time) ?? 0))}</dd>
          </div>
        ))}
      </dl>
      <div class="chart" ref={host} role="img" aria-label={`${title} over time`} />
    </Card>
  );
}
