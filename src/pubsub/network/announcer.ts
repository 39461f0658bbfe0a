import type { SubscriptionsFact } from '../../catalog/network/facts.ts';
import { KiB } from '../../config/units.ts';
import type { Clock, Timer } from '../../queue/clock.ts';

/** A channel's hash, or a pattern. */
export type Interest = number | string;

const PAGE_BYTES = 2 * KiB;
const HASH_BYTES = 4;
/** An interest that has ended is withdrawn about this much later, unless it has come back. */
const SWEEP_MS = 1000;
/** What one sweep may state again, with a share for each page that it drops. The rest waits for the next. */
const SWEEP_BYTES = 256 * KiB;
const DROP_BYTES = 32;

interface Entry {
  readonly interest: Interest;
  topicCount: number;
  page: Page | undefined;
}

interface Page {
  readonly name: string;
  readonly entries: Entry[];
}

export interface AnnouncerHost {
  readonly clock: Clock;
  /** Resolves once this broker's catalog has the change. */
  state(put: SubscriptionsFact[], drop: SubscriptionsFact[]): Promise<unknown>;
  /** Resolves once the other brokers have all that has been stated. */
  spread(): Promise<void>;
}

const sizeOf = ({ interest }: Entry): number => HASH_BYTES + (typeof interest === 'string' ? interest.length : 0);

function factOf(name: string, entries: Entry[]): SubscriptionsFact {
  const interests = entries.map((entry) => entry.interest);
  const channels = interests.filter((interest) => typeof interest === 'number');
  const patterns = interests.filter((interest) => typeof interest === 'string');
  return { kind: 'subscriptions', name, channels, patterns };
}

/**
 * Tells the other brokers what one worker's clients subscribe to. It states whole pages of names, one edit at a time
 * and with a rest between edits, so the main thread's work is bounded however fast clients come and go.
 */
export class Announcer {
  private readonly entries = new Map<Interest, Entry>();
  private fresh: Entry[] = [];
  /** Pages with an interest that has ended, oldest first. */
  private readonly stale = new Set<Page>();
  private sweepTimer: Timer | undefined;
  private isSweepDue = false;
  private isRunning = false;
  private pageCount = 0;
  /** Those who wait for the fresh entries, and for the ones that are on their way. */
  private waiters: (() => void)[] = [];
  private spreading: (() => void)[] | undefined;

  constructor(
    private readonly host: AnnouncerHost,
    private readonly worker: number,
    private readonly restMs: number,
  ) {}

  count(interest: Interest, step: 1 | -1): void {
    const entry = this.entries.get(interest) ?? this.add(interest);
    entry.topicCount += step;
    if (entry.topicCount > 0 || entry.page === undefined) return;
    this.stale.add(entry.page);
    this.sweepLater();
  }

  /** Resolves once the other brokers know of every interest so far. Undefined if they do already. */
  settled(): Promise<void> | undefined {
    const waiters = this.fresh.length > 0 ? this.waiters : this.spreading;
    return waiters && new Promise((resolve) => waiters.push(resolve));
  }

  private add(interest: Interest): Entry {
    const entry = { interest, topicCount: 0, page: undefined };
    this.entries.set(interest, entry);
    this.fresh.push(entry);
    this.wake();
    return entry;
  }

  private wake(): void {
    if (this.isRunning) return;
    this.isRunning = true;
    queueMicrotask(() => void this.run());
  }

  private sweepLater(): void {
    this.sweepTimer ??= this.host.clock.setTimer(SWEEP_MS, () => {
      this.sweepTimer = undefined;
      this.isSweepDue = true;
      this.wake();
    });
  }

  private async run(): Promise<void> {
    while (this.fresh.length > 0 || this.isSweepDue) {
      const rested = new Promise<void>((resolve) => this.host.clock.setTimer(this.restMs, resolve));
      const { fresh, waiters } = this;
      this.fresh = [];
      this.waiters = [];
      const news = this.keepLive(fresh);
      const { dropped, survivors } = this.sweep();
      const put = this.paginate(news.concat(survivors));
      if (news.length > 0) this.spreading = waiters;
      if (put.length + dropped.length > 0) await this.host.state(put, dropped);
      if (news.length > 0) await this.host.spread();
      this.spreading = undefined;
      for (const resume of waiters) resume();
      await rested;
    }
    this.isRunning = false;
  }

  private keepLive(entries: Entry[]): Entry[] {
    for (const { interest, topicCount } of entries) if (topicCount === 0) this.entries.delete(interest);
    return entries.filter((entry) => entry.topicCount > 0);
  }

  /** What lives on in a dropped page is stated again in the same edit, so other brokers never see a gap. */
  private sweep(): { dropped: SubscriptionsFact[]; survivors: Entry[] } {
    const dropped: SubscriptionsFact[] = [];
    const survivors: Entry[] = [];
    let bytesLeft = this.isSweepDue ? SWEEP_BYTES : 0;
    this.isSweepDue = false;
    for (const page of this.stale) {
      if (bytesLeft <= 0) break;
      this.stale.delete(page);
      const live = this.keepLive(page.entries);
      if (live.length === page.entries.length) continue;
      dropped.push(factOf(page.name, []));
      survivors.push(...live);
      bytesLeft -= live.reduce((total, entry) => total + sizeOf(entry), DROP_BYTES);
    }
    if (this.stale.size > 0) this.sweepLater();
    return { dropped, survivors };
  }

  private paginate(entries: Entry[]): SubscriptionsFact[] {
    const pages: Page[] = [];
    let pageBytes = PAGE_BYTES;
    for (const entry of entries) {
      if (pageBytes >= PAGE_BYTES) {
        pages.push({ name: `${this.worker}/${this.pageCount++}`, entries: [] });
        pageBytes = 0;
      }
      entry.page = pages[pages.length - 1];
      entry.page.entries.push(entry);
      pageBytes += sizeOf(entry);
    }
    return pages.map((page) => factOf(page.name, page.entries));
  }
}
