import type { Catalog } from '../catalog.ts';
import { type Change, plainVhost, VHOST_LIMITS, type VhostDefinition } from '../definitions.ts';
import { checkName, checkRoom, ifDifferent, invalid, listedVhost, withLimit } from './checks.ts';

/** Makes a vhost or changes it. A field that is left out stays as it is. */
export interface PutVhost {
  readonly kind: 'put-vhost';
  readonly name: string;
  readonly description?: string | undefined;
  readonly tags?: readonly string[] | undefined;
  readonly defaultQueueType?: string | undefined;
}

/** Without a value, the limit is cleared. */
export interface SetVhostLimit {
  readonly kind: 'set-vhost-limit';
  readonly vhost: string;
  readonly limit: string;
  readonly value: number | undefined;
}

const setVhost = (catalog: Catalog, vhost: VhostDefinition): Change[] =>
  ifDifferent(vhost, catalog.vhosts.get(vhost.name)?.definition, { kind: 'set-vhost', vhost });

export function putVhost(catalog: Catalog, edit: PutVhost): Change[] {
  checkName('a vhost', edit.name);
  if (!catalog.vhosts.has(edit.name)) checkRoom(catalog);
  const current = catalog.vhosts.get(edit.name)?.definition ?? plainVhost(edit.name);
  const { description = current.description, tags = current.tags, defaultQueueType = current.defaultQueueType } = edit;
  // RabbitMQ exports this word for a vhost that has no default of its own.
  const type = defaultQueueType === 'undefined' ? 'classic' : defaultQueueType;
  if (type !== 'classic' && type !== 'quorum') throw invalid(`default queue type '${type}' is not classic or quorum`);
  return setVhost(catalog, { ...current, description, tags, defaultQueueType: type });
}

export function setVhostLimit(catalog: Catalog, edit: SetVhostLimit): Change[] {
  const { definition } = listedVhost(catalog, edit.vhost);
  return setVhost(catalog, { ...definition, limits: withLimit(definition.limits, VHOST_LIMITS, edit) });
}

export function setClusterName(catalog: Catalog, name: string): Change[] {
  checkName('the cluster', name);
  return name === catalog.clusterName ? [] : [{ kind: 'set-cluster-name', name }];
}
