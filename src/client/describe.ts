/** Words that the command line and the dashboard share. */
import type { ClusterStatus } from '../cluster/status.ts';
import type { ImportReport } from '../definitions/report.ts';
import type { MessageJson, RedriveJson } from '../http/shapes.ts';
import type { Released } from '../network/status.ts';
import { count, counted, textOf } from './format.ts';
import type { Connection, Exchange, Queue, Table } from './shapes.ts';

/** What sets a queue or an exchange apart from a plain durable one. */
export function traitsOf(entity: Queue | Exchange): string[] {
  const traits = {
    transient: !entity.durable,
    exclusive: 'exclusive' in entity && entity.exclusive,
    'auto-delete': entity.auto_delete,
    internal: 'internal' in entity && entity.internal,
  };
  return Object.entries(traits).flatMap(([trait, holds]) => (holds ? [trait] : []));
}

export const isDelayed = ({ type }: Exchange): boolean => type === 'x-delayed-message';

export const clientOf = ({ client_properties: client }: Connection): string =>
  textOf(client?.connection_name ?? client?.product ?? '');

/** Where and why a dead letter last died. */
export function deathOf({ properties }: MessageJson): string | undefined {
  const { 'x-last-death-queue': queue, 'x-last-death-reason': reason } = (properties.headers ?? {}) as Table;
  return queue === undefined ? undefined : `${textOf(reason ?? 'died')} in ${textOf(queue)}`;
}

export function isCutShort({ payload, payload_encoding, payload_bytes }: MessageJson): boolean {
  const shownBytes = payload_encoding === 'base64' ? atob(payload).length : new TextEncoder().encode(payload).length;
  return shownBytes < payload_bytes;
}

export function describeRedrive({ moved, skipped, refused }: RedriveJson): string {
  return [
    `${counted(moved, 'message')} sent back`,
    skipped > 0 && `${count(skipped)} left, as they come from no queue that exists, or not from the one asked for`,
    refused > 0 && `${count(refused)} left, as their queue is full`,
  ]
    .filter(Boolean)
    .join('; ');
}

export const describeRelease = (name: string, { rerouted, dropped }: Released): string =>
  `${name} released: ${counted(rerouted, 'message')} rerouted, ${count(dropped)} dropped`;

export function describeChanges({ changed }: ImportReport): string {
  const parts = Object.entries(changed).map(([section, number]) => `${section.replace('_', ' ')}: ${count(number)}`);
  return parts.length === 0 ? 'nothing new' : `what is new or changed (${parts.join(', ')})`;
}

export const RELEASE_WARNING =
  'Messages that wait for it go to other queues of their names, or are dropped if it had the only one. If it does return, those that it had stored but not confirmed are delivered twice.';

export const FOLLOWER_STATES = { in_sync: 'in sync', copying: 'copying', down: 'down' } as const;

export function clusterWarnings({ blocked, in_sync, min_in_sync, etcd_reachable }: ClusterStatus): string[] {
  const warnings: string[] = [];
  if (blocked)
    warnings.push(`Publishers are blocked: a confirm needs ${min_in_sync} nodes in sync, and has ${in_sync.length}.`);
  if (!etcd_reachable) warnings.push('etcd does not answer, so neither the leader nor the in-sync set can change.');
  return warnings;
}
