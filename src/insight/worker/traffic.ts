import type { WorkerContext } from '../../transport/context.ts';
import { ratesOf } from '../rates.ts';
import type { Scope, TrafficReport } from '../reports.ts';
import type { Listing } from './listings.ts';

/** Of a map, the one value that is named, or else all. */
const chosen = <T>(map: ReadonlyMap<string, T>, name: string | undefined): Iterable<T> =>
  name === undefined ? map.values() : map.has(name) ? [map.get(name) as T] : [];

export function* listTraffic({ catalog, clock }: WorkerContext, scope: Scope): Listing<TrafficReport> {
  for (const vhost of chosen(catalog.vhosts, scope.vhost)) {
    for (const { definition, traffic } of chosen(vhost.exchanges, scope.exchange)) {
      if (traffic === undefined) {
        yield;
        continue;
      }
      const counts = { published: traffic.published, routed: traffic.routed };
      const rates = ratesOf(traffic, counts, traffic.sinceMs, clock.now());
      yield { vhost: vhost.name, exchange: definition.name, counts, rates };
    }
  }
}
