import { TOPIC_KINDS, type TopicKind, type Topics } from './topics.ts';

/** A name is cut to this many bytes, so that a listing stays small. */
const MAX_REPORTED_BYTES = 1024;

export interface TopicReport {
  readonly name: string;
  readonly kind: TopicKind;
  subscribers: number;
}

/** One worker's channels, patterns and shard channels. */
export function reportTopics({ byName }: Topics): TopicReport[] {
  return TOPIC_KINDS.flatMap((kind) =>
    Array.from(byName[kind].values(), ({ name, subscribers }) => ({
      name: Buffer.from(name.slice(0, MAX_REPORTED_BYTES), 'latin1').toString(),
      kind,
      subscribers: subscribers.size,
    })),
  );
}

/** Adds up the workers' reports. */
export function mergeTopics(perWorker: TopicReport[][]): TopicReport[] {
  const merged = new Map<string, TopicReport>();
  for (const report of perWorker.flat()) {
    const key = `${report.kind} ${report.name}`;
    const known = merged.get(key);
    if (known === undefined) merged.set(key, { ...report });
    else known.subscribers += report.subscribers;
  }
  return [...merged.values()];
}
