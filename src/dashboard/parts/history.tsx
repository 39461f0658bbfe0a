/** The charts of rates and depth, from the samples that the broker keeps. */
import type { Query } from '../../client/api.ts';
import { compact, count, rate } from '../../client/format.ts';
import type { Counter, Depth, Depths, Details, MessageStats } from '../../client/shapes.ts';
import type { Sample } from '../../http/shapes.ts';
import { storedCell, useCell } from '../state/cell.ts';
import { Chart, type Line } from './chart.tsx';

export interface Span {
  readonly label: string;
  readonly seconds: number;
  readonly stepSeconds: number;
}

export const SPANS: Span[] = [
  { label: '1 min', seconds: 60, stepSeconds: 2 },
  { label: '10 min', seconds: 600, stepSeconds: 5 },
  { label: '1 h', seconds: 3600, stepSeconds: 60 },
  { label: '24 h', seconds: 86_400, stepSeconds: 300 },
];

/** Those that the broker has samples for, of one queue. */
export const QUEUE_SPANS = [SPANS[0], SPANS[2]];

const chosenSeconds = storedCell<number>(sessionStorage, 'leveret.span');

export function useSpan(spans: Span[]): Span {
  const seconds = useCell(chosenSeconds);
  return spans.find((span) => span.seconds === seconds) ?? spans[0];
}

export function SpanChoice({ spans }: { spans: Span[] }) {
  const current = useSpan(spans);
  const choose = (span: Span) => {
    chosenSeconds.value = span.seconds;
  };
  return (
    <fieldset class="segments" aria-label="Time shown">
      {spans.map((span) => (
        <button type="button" key={span.label} aria-pressed={span === current} onClick={() => choose(span)}>
          {span.label}
        </button>
      ))}
    </fieldset>
  );
}

const DAY_SECONDS = 86_400;

/** A little more than is shown, so that the lines reach the left edge. The broker keeps a day. */
export const ageOf = ({ seconds, stepSeconds }: Span): number => Math.min(DAY_SECONDS, seconds + 4 * stepSeconds);

export const samplesQuery = (span: Span): Query => ({
  lengths_age: ageOf(span),
  lengths_incr: span.stepSeconds,
  msg_rates_age: ageOf(span),
  msg_rates_incr: span.stepSeconds,
});

export const levels = (samples: Sample[] = []): Line['points'] =>
  new Map(samples.map(({ timestamp, sample }) => [timestamp, sample]));

/** The samples are of a counter, newest first. */
function slopes({ samples = [] }: Partial<Details> = {}): Line['points'] {
  return new Map(
    samples.slice(1).map((older, at) => {
      const { timestamp, sample } = samples[at];
      return [timestamp, Math.max(0, ((sample - older.sample) * 1000) / (timestamp - older.timestamp))];
    }),
  );
}

export function HistoryCharts({
  span,
  stats = {},
  depths = {},
}: {
  span: Span;
  stats?: MessageStats;
  depths?: Depths;
}) {
  const flow = (label: string, counter: Counter): Line => {
    const details = stats[`${counter}_details`];
    return { label, points: slopes(details), now: details?.rate ?? 0 };
  };
  const depth = (label: string, name: Depth): Line => ({
    label,
    points: levels(depths[`${name}_details`]?.samples),
    now: depths[name] ?? 0,
  });
  const common = { spanMs: span.seconds * 1000, formatTick: compact };
  return (
    <div class="pair">
      <Chart
        {...common}
        title="Message rates"
        format={rate}
        lines={[
          flow('Published', 'publish'),
          flow('Delivered', 'deliver_get'),
          { ...flow('Acked', 'ack'), isDashed: true },
        ]}
      />
      <Chart
        {...common}
        title="Queued messages"
        format={count}
        lines={[depth('Ready', 'messages_ready'), depth('Unacked', 'messages_unacknowledged')]}
      />
    </div>
  );
}
