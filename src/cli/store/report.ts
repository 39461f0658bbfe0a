import { describe, type QueueDefinition, SYSTEM_VHOST } from '../../catalog/definitions.ts';
import { parseHiddenName } from '../../catalog/network/hidden-queues.ts';
import type { PartitionSurvey } from '../../storage/inspect/survey.ts';
import { counted } from '../folder-command.ts';
import type { FolderSurvey } from './folder-survey.ts';

export function nameOf(queue: QueueDefinition): string {
  if (queue.vhost !== SYSTEM_VHOST) return describe(queue.isDelayStore ? 'exchange' : 'queue', queue);
  const { kind, broker } = parseHiddenName(queue.name);
  return `partition ${queue.partition}'s queue ${kind === 'out' ? 'on the link to' : 'held for'} broker '${broker}'`;
}

/** What waits for another broker is in parcels, each of any number of messages. */
export const entriesOf = (queue: QueueDefinition, count: number): string =>
  counted(count, queue.vhost === SYSTEM_VHOST ? 'parcel' : 'message');

/** How many messages each queue has that cannot be read. */
export function lostCounts({ audits }: PartitionSurvey): Map<number, number> {
  const counts = new Map<number, number>();
  for (const { lost } of audits) for (const { queueId } of lost) counts.set(queueId, (counts.get(queueId) ?? 0) + 1);
  return counts;
}

export function* damageLines({ damage, catalog }: FolderSurvey): Generator<string> {
  for (const { text, queueIds } of damage) {
    yield `damage: ${text}`;
    for (const id of queueIds) {
      const queue = catalog.catalog.queueById(id);
      if (queue !== undefined) yield `  concerns ${nameOf(queue.definition)}`;
    }
  }
}

export function* tornTailLines({ catalog, partitions }: FolderSurvey): Generator<string> {
  for (const { tornTail } of catalog.damage.length > 0 ? partitions : [catalog, ...partitions]) {
    if (tornTail === undefined) continue;
    yield `harmless: ${tornTail.path} ends at offset ${tornTail.offset} in a write that a crash left unfinished`;
  }
}

export function countLines(survey: FolderSurvey): string[] {
  const lines = survey.partitions.flatMap((partition, number) => {
    const lost = lostCounts(partition);
    return survey.queuesOf(number).map((queue) => {
      const lanes = [...(partition.state.queues.get(queue.id)?.lanes.values() ?? [])];
      const lostCount = lost.get(queue.id) ?? 0;
      const intactCount = lanes.reduce((sum, { runs }) => sum + runs.size, -lostCount);
      return `${nameOf(queue)}: ${entriesOf(queue, intactCount)}${lostCount > 0 ? `, and ${lostCount} unreadable` : ''}`;
    });
  });
  return lines.sort();
}
