/** Vhosts, users and permissions. */
import { hashProblem, RABBITMQ_MD5, RABBITMQ_SHA256, RABBITMQ_SHA512 } from '../auth/passwords.ts';
import type { PasswordHash } from '../catalog/definitions.ts';
import { listedVhost } from '../catalog/edits/checks.ts';
import { knownUser } from '../catalog/edits/users.ts';
import type { Entry } from './entries.ts';
import type { Plan } from './plan.ts';

export function planVhostLimits(plan: Plan, vhost: string, limits: Record<string, number>): void {
  for (const [limit, value] of Object.entries(limits))
    plan.attempt(() => plan.edit({ kind: 'set-vhost-limit', vhost, limit, value }));
}

export function planVhost(plan: Plan, entry: Entry<'vhosts'>): void {
  const { name, metadata } = entry;
  plan.what = `vhost '${name}'`;
  const description = metadata.description ?? entry.description ?? undefined;
  plan.edit({ kind: 'put-vhost', name, description, tags: metadata.tags ?? entry.tags ?? undefined });
  const defaultQueueType = metadata.default_queue_type ?? entry.default_queue_type ?? undefined;
  plan.attempt(() => plan.edit({ kind: 'put-vhost', name, defaultQueueType }));
  planVhostLimits(plan, name, entry.limits);
  if (metadata.protected_from_deletion) plan.problem('Leveret cannot protect a vhost from deletion');
  if (entry.tracing) plan.problem('Leveret has no firehose tracing');
}

/** RabbitMQ leaves out the algorithm where it is the node's own. The three differ in length, so that tells. */
function passwordOf({
  password_hash: hash,
  hashing_algorithm: named,
}: Entry<'users'>): PasswordHash | null | undefined {
  if (hash === undefined) return undefined;
  if (hash === null || hash === '') return null;
  const fitting = [RABBITMQ_SHA512, RABBITMQ_MD5].find((algorithm) => hashProblem({ algorithm, hash }) === undefined);
  return { algorithm: named ?? fitting ?? RABBITMQ_SHA256, hash };
}

export function planUser(plan: Plan, entry: Entry<'users'>): void {
  const { name, tags, password } = entry;
  plan.what = `user '${name}'`;
  if (password && entry.password_hash) plan.fault('it has both a password and a password_hash');
  plan.edit({ kind: 'put-user', name, tags, password: password === '' ? null : passwordOf(entry) });
  if (password) plan.passwords.set(name, password);
  for (const [limit, value] of Object.entries(entry.limits))
    plan.attempt(() => plan.edit({ kind: 'set-user-limit', user: name, limit, value }));
}

export function planPermission(plan: Plan, permission: Entry<'permissions'>): void {
  plan.what = `permissions of user '${permission.user}' in vhost '${permission.vhost}'`;
  plan.edit({ kind: 'set-permission', permission });
}

export function planTopicPermission(plan: Plan, permission: Entry<'topic_permissions'>): void {
  const { user, exchange, vhost } = permission;
  plan.what = `topic permissions of user '${user}' for exchange '${exchange}' in vhost '${vhost}'`;
  listedVhost(plan.catalog, vhost);
  knownUser(plan.catalog, user);
  // A user without topic permissions may use every routing key, so leaving these out would widen its rights.
  plan.attempt(() => plan.edit({ kind: 'set-topic-permission', permission }), plan.faults);
}
