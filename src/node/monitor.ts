import type { DiskSpace } from '../storage/disk-space.ts';
import { alarmsOf } from '../transport/context.ts';
import type { Logger } from './logger.ts';
import type { MemoryMeter } from './memory-meter.ts';

const INTERVAL_MS = 250;
const GIVE_UP_MS = 5000;

const describeAlarm = (resource: string): string =>
  `${resource === 'replicas' ? 'too few in-sync replicas' : `low on ${resource}`}: publishers are blocked`;

/** Watches memory and disk from the main thread, logs alarms as they come and go, and knows what is wrong. */
export class Monitor {
  /** The resources whose shortage blocks publishers. */
  alarms: readonly string[] = [];
  private readonly timer: NodeJS.Timeout;
  private readonly damage = new Set<string>();
  private stuckMs = 0;
  private giveUp: ((error: Error) => void) | undefined;
  private ballast: Promise<void> | undefined;

  constructor(
    private readonly memory: MemoryMeter,
    private readonly space: DiskSpace,
    private readonly log: Logger,
    private readonly node?: { problems(): string[] },
  ) {
    space.measure();
    this.timer = setInterval(() => this.check(), INTERVAL_MS);
  }

  /** Empty when the broker is healthy. Damage stays until a restart. */
  get problems(): string[] {
    return [...this.alarms.map(describeAlarm), ...this.damage, ...(this.node?.problems() ?? [])];
  }

  damaged(what: string, queue: string | undefined): void {
    if (queue !== undefined) this.log.error({ queue, damage: what }, 'stopped a queue: run leveret store repair');
    else if (!this.damage.has(what)) this.log.error({ damage: what }, 'found damage: run leveret store repair');
    this.damage.add(what);
  }

  /** Rejects once a write has waited several seconds for disk space. Only a stopping broker gives up on one. */
  stuck(): Promise<never> {
    return new Promise((_, reject) => {
      this.giveUp = reject;
    });
  }

  async stop(): Promise<void> {
    clearInterval(this.timer);
    await this.ballast;
  }

  private check(): void {
    const { memory, space, log } = this;
    memory.measure();
    space.measure();
    const alarms = alarmsOf(memory, space);
    for (const resource of alarms)
      if (!this.alarms.includes(resource))
        log.warn({ resource, problem: describeAlarm(resource) }, 'alarm: publishers are blocked');
    for (const resource of this.alarms) if (!alarms.includes(resource)) log.info({ resource }, 'alarm cleared');
    this.alarms = alarms;
    this.stuckMs = space.isStuck ? this.stuckMs + INTERVAL_MS : 0;
    if (this.stuckMs >= GIVE_UP_MS) this.giveUp?.(new Error('the disk is full, so unconfirmed work was not stored'));
    this.ballast ??= space.keepBallast().then(() => {
      this.ballast = undefined;
    });
  }
}
