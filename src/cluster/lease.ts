import { monotonicMs } from './mandate.ts';
import { Routine } from './routine.ts';
import type { Store } from './store.ts';
import { ignoreOutage } from './watched-store.ts';

const RENEWALS_PER_TERM = 4;

/** A node's lease in etcd. It is renewed apart from all other work, and replaced if it has run out. */
export class Lease {
  id: string | undefined;
  /** etcd keeps it at least this long. */
  endsAtMs = 0;
  private readonly routine: Routine;

  /** `replaced` is called with each new lease. */
  constructor(
    private readonly store: Store,
    private readonly termMs: number,
    private readonly replaced: () => void,
    failed: (error: Error) => void,
  ) {
    this.routine = new Routine(
      termMs / RENEWALS_PER_TERM,
      async () => void (await this.renew().catch(ignoreOutage)),
      failed,
    );
    this.routine.wake();
  }

  /** Removes the node's keys at once, so that nobody waits for the term to end. */
  async revoke(): Promise<void> {
    await this.routine.stop();
    if (this.id !== undefined) await this.store.revoke(this.id).catch(ignoreOutage);
  }

  private async renew(): Promise<void> {
    const askedAtMs = monotonicMs();
    if (this.id === undefined || !(await this.store.renew(this.id))) {
      this.id = undefined;
      this.id = await this.store.grant(this.termMs / 1000);
      this.replaced();
    }
    this.endsAtMs = askedAtMs + this.termMs;
  }
}
