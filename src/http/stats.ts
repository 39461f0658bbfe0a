/** Counts and rates under RabbitMQ's names: each figure `x` comes with an `x_details`. */
import type { Flows, Levels, Totals } from '../insight/figures.ts';
import type { Sample } from '../insight/history.ts';
import { type JsonObject, queryFields } from './fields.ts';
import type { Sample as SampleJson } from './shapes.ts';

/** How each figure is read. */
export type Readers<T> = Readonly<Record<string, (from: T) => number>>;

const DELIVERIES: Readers<Flows> = {
  ack: (flows) => flows.acked,
  deliver: (flows) => flows.delivered,
  deliver_get: (flows) => flows.delivered + flows.deliveredNoAck + flows.got + flows.gotNoAck,
  deliver_no_ack: (flows) => flows.deliveredNoAck,
  get: (flows) => flows.got,
  get_empty: (flows) => flows.gotEmpty,
  get_no_ack: (flows) => flows.gotNoAck,
  redeliver: (flows) => flows.redelivered,
};

export const QUEUE_FLOWS: Readers<Flows> = { ...DELIVERIES, publish: (flows) => flows.enqueued };

export const BROKER_FLOWS: Readers<Totals> = {
  ...DELIVERIES,
  publish: (totals) => totals.received,
  confirm: (totals) => totals.confirmed,
  drop_unroutable: (totals) => totals.unroutableDropped,
  return_unroutable: (totals) => totals.unroutableReturned,
};

export const CHURN: Readers<Totals> = {
  connection_created: (totals) => totals.connectionsOpened,
  connection_closed: (totals) => totals.connectionsClosed,
  channel_created: (totals) => totals.channelsOpened,
  channel_closed: (totals) => totals.channelsClosed,
  queue_declared: (totals) => totals.queuesDeclared,
  queue_created: (totals) => totals.queuesCreated,
  queue_deleted: (totals) => totals.queuesDeleted,
};

export const DEPTHS: Readers<Levels> = {
  messages: ({ ready, unacked, held }) => ready + unacked + held,
  messages_ready: ({ ready }) => ready,
  messages_unacknowledged: ({ unacked }) => unacked,
};

const MAX_AGE_SECONDS = 24 * 60 * 60;
/** As long as that of the other rates. */
const RATE_WINDOW_MS = 5000;

export const rounded = (rate: number): number => Math.round(rate * 100) / 100;

/** Gives the samples that are at most so old. */
export type Recall<Counts> = (ageMs: number) => Sample<Counts>[];

/** What `lengths_age` and `lengths_incr` ask for, or the same for another kind. Undefined if they are missing. */
export function pastOf<S extends { readonly timeMs: number }>(
  query: URLSearchParams,
  [ageName, stepName]: readonly [string, string],
  recall: (ageMs: number) => S[],
): S[] | undefined {
  const fields = queryFields(query);
  const age = fields.integer(ageName, 1, MAX_AGE_SECONDS);
  if (age === undefined) return undefined;
  const stepMs = (fields.integer(stepName, 1) ?? 1) * 1000;
  const stepOf = (sample: S | undefined): number => Math.floor((sample?.timeMs ?? 0) / stepMs);
  return recall(age * 1000).filter((sample, at, all) => stepOf(sample) !== stepOf(all[at + 1]));
}

/** Newest first. */
export const samplesOf = <S extends { readonly timeMs: number }>(
  past: S[],
  read: (sample: S) => number,
): SampleJson[] => past.map((sample) => ({ sample: read(sample), timestamp: sample.timeMs })).reverse();

function slope(samples: SampleJson[]): number {
  const [last, first] = [samples[0], samples[samples.length - 1]];
  return samples.length < 2 ? 0 : rounded(((last.sample - first.sample) * 1000) / (last.timestamp - first.timestamp));
}

const detailsNames: Record<string, string> = {};

/** Making the name anew for each of a long listing's items would take most of its time. */
function detailsName(name: string): string {
  detailsNames[name] ??= `${name}_details`;
  return detailsNames[name];
}

function details(rate: number, samples: SampleJson[] | undefined): object {
  if (samples === undefined) return { rate };
  const sum = samples.reduce((total, { sample }) => total + sample, 0);
  return { rate, samples, avg: rounded(sum / Math.max(1, samples.length)), avg_rate: slope(samples) };
}

export function flowStats<T>(readers: Readers<T>, now: { counts: T; rates: T }, past?: Sample<T>[]): JsonObject {
  const json: JsonObject = {};
  for (const name in readers) {
    const read = readers[name];
    json[name] = read(now.counts);
    json[detailsName(name)] = details(rounded(read(now.rates)), past && samplesOf(past, ({ counts }) => read(counts)));
  }
  return json;
}

/** `flowStats` without samples, serialised. Building the objects first would take most of a long listing's time. */
export function flowStatsText<T>(readers: Readers<T>, { counts, rates }: { counts: T; rates: T }): string {
  let text = '';
  for (const name in readers) {
    const read = readers[name];
    text += `${text === '' ? '{' : ','}"${name}":${read(counts)},"${detailsName(name)}":{"rate":${rounded(read(rates))}}`;
  }
  return `${text}}`;
}

export const flowsPast = <T>(query: URLSearchParams, recall: Recall<T>): Sample<T>[] | undefined =>
  pastOf(query, ['msg_rates_age', 'msg_rates_incr'], recall);

/** Only what has a history can say how fast its depth changes. */
export function depthStats(now: Levels, query?: URLSearchParams, recall?: Recall<unknown>): JsonObject {
  const past = query && recall && pastOf(query, ['lengths_age', 'lengths_incr'], recall);
  const recent = recall?.(RATE_WINDOW_MS + 1000);
  const json: JsonObject = {};
  for (const name in DEPTHS) {
    const read = DEPTHS[name];
    json[name] = read(now);
    if (recent !== undefined)
      json[detailsName(name)] = details(slope(samplesOf(recent, read)), past && samplesOf(past, read));
  }
  return json;
}
