import type { Catalog } from '../catalog/catalog.ts';
import { AmqpError } from '../codec/errors.ts';
import type { Grant } from './grant.ts';
import type { Seats } from './seats.ts';

/** A connection's stay in a vhost: it counts against the limits, and hears of changes to permissions. */
export class Admission {
  /** Throws NOT_ALLOWED. Otherwise `end` must follow, once. */
  constructor(
    private readonly worker: { readonly catalog: Catalog; readonly seats: Seats },
    readonly grant: Grant,
    private readonly review: () => void,
  ) {
    const { revocation } = grant;
    if (revocation !== undefined) throw new AmqpError('NOT_ALLOWED', revocation);
    worker.seats.takeConnection(grant);
    worker.catalog.accessWatchers.add(review);
  }

  end(): void {
    this.worker.seats.releaseConnection(this.grant);
    this.worker.catalog.accessWatchers.delete(this.review);
  }
}
