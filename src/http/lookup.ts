/** Finds what a path names, or throws a 404. */
import type { Exchange, QueueEntry, Vhost } from '../catalog/entities.ts';
import type { User } from '../catalog/users.ts';
import { found, HttpError } from './errors.ts';
import { compare } from './listing.ts';
import type { Call } from './route.ts';

/** The default exchange has no name, and so needs another in a path. */
export const exchangeName = (segment: string): string => (segment === 'amq.default' ? '' : segment);

export const vhostOf = ({ services, params }: Call): Vhost => found(services.catalog.vhosts.get(params.vhost));
export const userOf = ({ services, params }: Call): User => found(services.catalog.users.get(params.user));
export const queueOf = (call: Call): QueueEntry => found(vhostOf(call).queues.get(call.params.name));
export const exchangeOf = (call: Call): Exchange => found(vhostOf(call).exchanges.get(exchangeName(call.params.name)));

/** RabbitMQ words it differently when a PUT or a POST has nothing to act on. */
export function needed<T>(what: 'vhost' | 'queue' | 'exchange', value: T | undefined): T {
  if (value === undefined) throw new HttpError(404, 'not_found', `${what}_not_found`);
  return value;
}

export const neededVhost = ({ services, params }: Call): Vhost =>
  needed('vhost', services.catalog.vhosts.get(params.vhost));

/** The path's vhost or, if it names none, all of them. Whatever the route's rule, only those open to the caller count. */
export function vhostsOf(call: Call): Vhost[] {
  const { caller, params } = call;
  return params.vhost === undefined ? caller.openVhosts() : [vhostOf(call)].filter((vhost) => caller.isOpen(vhost));
}

/** Keeps what is in the vhosts of the call. */
export function within<T>(call: Call, items: T[], vhostName: (item: T) => string): T[] {
  const names = new Set(vhostsOf(call).map(({ name }) => name));
  return items.filter((item) => names.has(vhostName(item)));
}

export const byKey = <T>(map: ReadonlyMap<string, T>): T[] =>
  [...map.keys()].sort(compare).map((key) => map.get(key) as T);

type Named = QueueEntry | Exchange;

const orders = new WeakMap<object, { readonly generation: number; readonly items: readonly Named[] }>();

/** `byKey` for a vhost's many queues or exchanges. After a change, what was in order before needs no sorting again. */
function sortedByName<T extends Named>(map: ReadonlyMap<string, T>, generation: number): readonly T[] {
  const known = orders.get(map);
  if (known?.generation === generation) return known.items as T[];
  const items = ((known?.items ?? []) as T[]).filter((item) => map.get(item.definition.name) === item);
  // A map keeps the order of insertion, so whatever is new is at its end.
  for (const item of [...map.values()].slice(items.length)) items.push(item);
  items.sort((a, b) => compare(a.definition.name, b.definition.name));
  orders.set(map, { generation, items });
  return items;
}

/** What the maps have, one map after the other and each by name. */
export function inOrder<T extends Named>({ services }: Call, maps: ReadonlyMap<string, T>[]): readonly T[] {
  const lists = maps.map((map) => sortedByName(map, services.catalog.generation));
  return lists.length === 1 ? lists[0] : lists.flat();
}
