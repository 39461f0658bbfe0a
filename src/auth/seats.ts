import { SLOT_COUNT } from '../catalog/slots.ts';
import { AmqpError } from '../codec/errors.ts';
import type { Grant } from './grant.ts';

const CONNECTIONS = 0;
const CHANNELS = 1;
const WORDS_PER_SLOT = 2;

export const createSeats = (): SharedArrayBuffer =>
  new SharedArrayBuffer(SLOT_COUNT * WORDS_PER_SLOT * Int32Array.BYTES_PER_ELEMENT);

/** Counts each user's and each vhost's connections and channels over all workers, and holds them to their limits. */
export class Seats {
  private readonly counts: Int32Array;

  constructor(memory: SharedArrayBuffer) {
    this.counts = new Int32Array(memory);
  }

  /** Throws NOT_ALLOWED. Otherwise `releaseConnection` must follow. */
  takeConnection({ user, vhost }: Grant): void {
    const vhostLimit = vhost.definition.limits['max-connections'];
    if (!this.take(vhost.slot, CONNECTIONS, vhostLimit)) {
      const refusal = `access to vhost '${vhost.name}' refused for user '${user.name}'`;
      throw new AmqpError('NOT_ALLOWED', `${refusal}: connection limit (${vhostLimit}) is reached`);
    }
    const userLimit = user.definition.limits['max-connections'];
    if (this.take(user.slot, CONNECTIONS, userLimit)) return;
    this.release(vhost.slot, CONNECTIONS);
    const refusal = `connection refused for user '${user.name}'`;
    throw new AmqpError('NOT_ALLOWED', `${refusal}: user connection limit (${userLimit}) is reached`);
  }

  releaseConnection({ user, vhost }: Grant): void {
    this.release(vhost.slot, CONNECTIONS);
    this.release(user.slot, CONNECTIONS);
  }

  /** Gives the refusal, if there is one. Otherwise `releaseChannel` must follow. */
  takeChannel({ user }: Grant): AmqpError | undefined {
    const limit = user.definition.limits['max-channels'];
    if (this.take(user.slot, CHANNELS, limit)) return undefined;
    const detail = `number of channels opened for user '${user.name}' has reached the maximum allowed user limit of (${limit})`;
    return new AmqpError('NOT_ALLOWED', detail);
  }

  releaseChannel({ user }: Grant): void {
    this.release(user.slot, CHANNELS);
  }

  private take(slot: number, kind: number, limit = -1): boolean {
    const at = slot * WORDS_PER_SLOT + kind;
    for (;;) {
      const count = Atomics.load(this.counts, at);
      if (limit >= 0 && count >= limit) return false;
      if (Atomics.compareExchange(this.counts, at, count, count + 1) === count) return true;
    }
  }

  private release(slot: number, kind: number): void {
    Atomics.sub(this.counts, slot * WORDS_PER_SLOT + kind, 1);
  }
}
