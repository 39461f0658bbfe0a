import { sizeOf } from '../codec/message.ts';
import type { Arena } from '../shared-memory/arena.ts';
import type { Region } from '../shared-memory/region.ts';
import { DamageError } from './batch.ts';
import type { Log } from './log.ts';
import type { Overflow } from './overflow.ts';
import { findPage, PAGE_BYTES, PAGE_MESSAGES, Page, type Residence } from './page.ts';
import type { PageCache } from './page-cache.ts';

/** For a queue that keeps nothing in the log. */
export const NOT_LOGGED = -1;

const LOADS_PER_TURN = 8;
const READ_AHEAD_PAGES = 2;

/**
 * The messages of one partition, each held once however many queues it is in, and named by a number that only grows.
 * A message can always be had, from memory or from disk, until the last of its queues settles it.
 */
export class MessageStore {
  /** Where the message that `locate` found lies. */
  region: Region;
  private deadPages = 0;
  /** The page that takes new messages. It stays open when it empties, so that a slow trickle makes few pages. */
  private filling: Page | undefined;
  private latest: Page = new Page(0);
  private loadsThisTurn = 0;
  /** The pages last used and last read back, and whether pages are being read back in order. */
  private latestRead: Page | undefined;
  private lastLoaded: Page | undefined;
  private isReadingOn = false;

  constructor(
    readonly log: Log,
    private readonly cache: PageCache,
    private readonly overflow: Overflow,
    private readonly arena: Arena,
    /** In order. Pages without live messages are swept out from time to time. */
    private pages: Page[],
    public nextSeq: number,
  ) {
    this.region = arena.region;
  }

  /** Takes a message for `holders` queues, logging it for `targets` if there are any. Its number is `nextSeq`. */
  add(region: Region, offset: number, holders: number, targets: Uint8Array | undefined): void {
    const page = this.pageFor(sizeOf(region, offset), targets !== undefined);
    const residence = page.residence as Residence;
    const index = page.count++;
    page.live++;
    page.sizeBytes += this.cache.place(residence, index, region, offset);
    residence.holders[index] = holders;
    residence.isLogged[index] = targets === undefined ? 0 : 1;
    if (targets !== undefined) this.log.append(page, this.nextSeq, targets, region, offset);
    this.nextSeq++;
  }

  /** Whether some queue still holds the message. */
  holds(seq: number): boolean {
    const page = this.pages[findPage(this.pages, seq)];
    if (page === undefined || seq >= page.endSeq || page.live === 0) return false;
    return typeof page.holders === 'number' || page.holders[seq - page.firstSeq] > 0;
  }

  /** False if the message is on disk and this turn should not read more. Bulk work asks this before it goes on. */
  isAtHand(seq: number): boolean {
    return (
      this.pageOf(seq).residence !== undefined || (this.loadsThisTurn < LOADS_PER_TURN && this.arena.freeSlabs > 0)
    );
  }

  /** False if the message is on disk, and so large that it must wait for memory. */
  hasRoomFor(seq: number): boolean {
    const page = this.pageOf(seq);
    return page.residence !== undefined || this.cache.hasRoomFor(page);
  }

  /** The page of a live message, in memory at least until the turn ends or the page's last message is settled. */
  residentPage(seq: number): Page {
    const page = this.pageOf(seq);
    if (page.residence === undefined) {
      this.loadsThisTurn++;
      this.cache.load(page);
      this.isReadingOn = page.firstSeq === this.lastLoaded?.endSeq;
      this.lastLoaded = page;
    }
    this.latestRead = page;
    return page;
  }

  /** The offset of a live message in `region`. */
  locate(seq: number): number {
    const page = this.residentPage(seq);
    const { loose, offsets } = page.residence as Residence;
    this.region = loose?.[seq - page.firstSeq] ?? this.arena.region;
    return offsets[seq - page.firstSeq];
  }

  /** One queue is done with these messages. `queueId` is NOT_LOGGED if the log need not know. */
  settle(queueId: number, seq: number, count: number): void {
    let isLogged = false;
    for (let next = seq; next < seq + count;) {
      const page = this.pageOf(next);
      const end = Math.min(seq + count, page.endSeq);
      isLogged ||= page.logged !== undefined;
      page.release(next - page.firstSeq, end - page.firstSeq);
      if (page.live === 0) this.emptied(page);
      next = end;
    }
    if (isLogged && queueId !== NOT_LOGGED) this.log.records.settled(queueId, seq, count);
  }

  /** Notes, if the message can outlive the broker, how often it has come back to a queue. */
  recordReturn(queueId: number, seq: number, count: number): void {
    if (queueId !== NOT_LOGGED && this.pageOf(seq).logged !== undefined) this.log.records.returned(queueId, seq, count);
  }

  endTurn(): void {
    if (this.isReadingOn) this.readAhead();
    this.loadsThisTurn = 0;
    this.region = this.arena.region;
    if (!this.cache.isOverLimit) return;
    // An empty page is closed first: the cache only evicts pages that have something to come back for.
    if (this.filling?.live === 0) this.closePage();
    this.cache.trim(this.log.syncedBelow);
    if (this.filling?.isOnDisk) this.closePage();
  }

  /** The pages that have live messages and take no more. */
  closedPages(): Page[] {
    return this.pages.filter((page) => page.live > 0 && page !== this.filling);
  }

  /** Closes the open page if the log has moved on from it, so that it does not hold on to an old segment. */
  closeStalePage(): void {
    const extent = this.filling?.logged;
    if (extent !== undefined && !this.log.continues(extent)) this.closePage();
  }

  /** While a backlog drains, its next pages are read in the time that the consumer takes over the last ones. */
  private readAhead(): void {
    for (let last = this.lastLoaded as Page; this.arena.freeSlabs > 0; this.lastLoaded = last) {
      const current = findPage(this.pages, this.latestRead?.firstSeq ?? 0);
      const next = findPage(this.pages, last.firstSeq) + 1;
      if (next - current > READ_AHEAD_PAGES) return;
      last = this.pages[next];
      this.isReadingOn = next > current && last?.live > 0 && last.residence === undefined && last.count > 1;
      if (!this.isReadingOn) return;
      try {
        this.cache.load(last);
      } catch (error) {
        // The queue that gets there finds the damage, and is the one to stop.
        if (!(error instanceof DamageError)) throw error;
        this.isReadingOn = false;
        return;
      }
    }
  }

  private pageOf(seq: number): Page {
    if (seq >= this.latest.firstSeq && seq < this.latest.endSeq) return this.latest;
    const page = this.pages[findPage(this.pages, seq)];
    if (page === undefined || seq >= page.endSeq || page.live === 0) throw new Error(`message ${seq} is not held`);
    this.latest = page;
    return page;
  }

  private pageFor(sizeBytes: number, isLogged: boolean): Page {
    const page = this.filling;
    if (
      page !== undefined &&
      page.count < PAGE_MESSAGES &&
      page.sizeBytes + sizeBytes <= PAGE_BYTES &&
      !(isLogged && page.logged !== undefined && !this.log.continues(page.logged))
    ) {
      return page;
    }
    this.closePage();
    this.filling = new Page(this.nextSeq);
    this.cache.admit(this.filling);
    this.pages.push(this.filling);
    return this.filling;
  }

  private closePage(): void {
    const page = this.filling;
    this.filling = undefined;
    if (page?.live === 0) this.emptied(page);
  }

  private emptied(page: Page): void {
    if (page === this.filling) {
      this.cache.vacate(page.residence as Residence);
      return;
    }
    if (page.residence !== undefined) this.cache.drop(page, page.residence);
    if (page.logged !== undefined) page.logged.segment.livePages--;
    if (page.overflow !== undefined) this.overflow.release(page.overflow.segment);
    if (++this.deadPages > 16 + this.pages.length / 2) {
      this.pages = this.pages.filter((other) => other.live > 0 || other === this.filling);
      this.deadPages = 0;
    }
  }
}
