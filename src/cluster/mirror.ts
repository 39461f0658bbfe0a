import { join, relative } from 'node:path';
import { CHECKPOINT_NAME } from '../storage/checkpoint.ts';
import type { Disk } from '../storage/disk.ts';
import type { JobRunner } from '../storage/jobs.ts';
import { Feed, type FeedHost, type FeedOptions } from './feed.ts';
import { isMirrored } from './files.ts';
import { mirroredDisk, type Replicas } from './mirrored-disk.ts';

const TICK_MS = 100;

/** What a sync waits for. */
export interface Terms {
  /** Every follower that etcd may have as in sync, whether it answers or not. */
  readonly required: readonly string[];
  /** False while those are too few for a confirm to stand on. */
  readonly isEnough: boolean;
  /** True if no sync can finish until something changes. */
  readonly isBlocked: boolean;
}

export interface MirrorReport {
  readonly syncCount: number;
  readonly lags: [follower: string, Feed['lag']][];
}

/** What the leader asks of each of its threads. */
export type MirrorApi = Pick<Mirror, 'attach' | 'detach' | 'setTerms' | 'barrier' | 'report'>;

interface Waiter {
  readonly count: number;
  resume(): void;
  whileStuck?(): void;
}

/** One thread of a leader: a disk whose writes go to the followers too, and whose syncs wait for those in sync. */
export class Mirror implements Replicas, FeedHost {
  readonly disk: Disk;
  readonly feeds = new Map<string, Feed>();
  syncCount = 0;
  /** Undefined during start-up, which confirms nothing and so waits for nobody. */
  private terms: Terms | undefined;
  private readonly waiters: Waiter[] = [];
  private readonly ticker = setInterval(() => this.tick(), TICK_MS);

  constructor(
    readonly dataDir: string,
    private readonly onLost: (session: string, reason: string) => void,
  ) {
    this.disk = mirroredDisk(this);
  }

  /** Resolves to true once the follower has caught up, or to false once it has been lost. */
  async attach(options: FeedOptions): Promise<boolean> {
    const feed = new Feed(options, this);
    this.feeds.set(options.name, feed);
    await feed.copied();
    return this.barrier(options.name);
  }

  detach(name: string): void {
    this.feeds.get(name)?.close('the leader has let it go');
  }

  setTerms(terms: Terms): void {
    this.terms = terms;
    this.answered();
  }

  /** Resolves to true once the follower has synced all so far, or to false once it has been lost. */
  barrier(name: string): Promise<boolean> {
    const feed = this.feeds.get(name);
    return new Promise((resolve) => (feed === undefined ? resolve(false) : feed.sync(resolve)));
  }

  report(): MirrorReport {
    return { syncCount: this.syncCount, lags: Array.from(this.feeds, ([name, feed]) => [name, feed.lag]) };
  }

  /** No sync finishes after this. */
  close(): void {
    clearInterval(this.ticker);
    this.terms = { required: [], isEnough: false, isBlocked: true };
    for (const name of this.feeds.keys()) this.detach(name);
  }

  /** A job's file is on the replicas before anything that depends on it is done. */
  shipping(run: JobRunner): JobRunner {
    return async (job, input) => {
      const result = await run(job, input);
      const name = relative(this.dataDir, 'path' in input ? input.path : join(input.folder, CHECKPOINT_NAME));
      if (result === undefined || !isMirrored(name)) return result;
      await Promise.all(Array.from(this.feeds.values(), (feed) => feed.ship(name)));
      await this.synced();
      return result;
    };
  }

  synced(whileStuck?: () => void): Promise<void> {
    const count = ++this.syncCount;
    for (const feed of this.feeds.values()) if (feed.isLive) feed.sync();
    if (this.isMet(count)) return Promise.resolve();
    return new Promise((resume) => this.waiters.push({ count, resume, whileStuck }));
  }

  answered(): void {
    while (this.waiters.length > 0 && this.isMet(this.waiters[0].count)) this.waiters.shift()?.resume();
  }

  lost(feed: Feed, reason: string): void {
    const { name, session } = feed.options;
    if (this.feeds.get(name) === feed) this.feeds.delete(name);
    this.onLost(session, reason);
  }

  private isMet(count: number): boolean {
    const { terms, feeds } = this;
    return (
      terms === undefined ||
      (terms.isEnough && terms.required.every((name) => (feeds.get(name)?.syncedCount ?? -1) >= count))
    );
  }

  private tick(): void {
    for (const feed of this.feeds.values()) feed.tick(TICK_MS);
    if (this.terms?.isBlocked) for (const waiter of this.waiters) waiter.whileStuck?.();
  }
}
