import type { QueueFact } from '../../catalog/network/facts.ts';
import type { Broker, NetworkMap } from '../../catalog/network/map.ts';
import type { Terms } from '../../codec/parcel.ts';
import { NEVER, type QueueSettings } from '../../config/queue-settings.ts';
import type { Queue } from '../queue.ts';
import type { RotaWatcher } from '../rota.ts';
import { Borrowed } from './borrowed.ts';
import { elect, type SinceMs, standLast } from './election.ts';
import { Gate } from './gate.ts';
import type { Note } from './note.ts';
import { Partner } from './partner.ts';
import { Relief, roomOf, share } from './room.ts';
import type { Shipper } from './shipper.ts';
import { Taker } from './taker.ts';

export interface SpillHost {
  readonly network: NetworkMap;
  readonly shipper: Shipper;
  /** The least time between notes that nobody is waiting for. */
  readonly leisureMs: number;
  settingsOf(queue: Queue): QueueSettings;
  /** Has `review` called before the turn ends. */
  reviewSoon(spill: Spill): void;
  tell(broker: string, queue: Queue, note: Note): void;
}

/** Makes a queue one with its namesakes on other brokers: it keeps a partner for each, and tells them what changes. */
export class Spill implements RotaWatcher {
  readonly gate: Gate;
  private readonly partners = new Map<string, Partner>();
  private readonly borrowed: Borrowed;
  private readonly relief = new Relief();
  private settings: QueueSettings;
  private isTouched = false;
  private mustMeet = true;
  private sinceMs: SinceMs = 0;
  private hasHadConsumers = false;
  /** True from when the single active consumer's broker has lost its last one until the lenders have been told. */
  private hasResigned = false;
  private serial = 0;
  private arrivalCount = 0;

  constructor(
    private readonly queue: Queue,
    private readonly host: SpillHost,
  ) {
    this.settings = host.settingsOf(queue);
    this.gate = new Gate(queue);
    this.borrowed = new Borrowed(queue);
    queue.rota.watcher = this;
    this.meetAgain();
  }

  /** Whether messages may leave now. What is borrowed is never passed on, and it lies among the others. */
  get isOpen(): boolean {
    return this.borrowed.count === 0 && this.gate.isOpen;
  }

  /** The other brokers, the ways to them or the settings may have changed. */
  meetAgain(): void {
    this.mustMeet = true;
    this.touch();
  }

  touch(): void {
    if (this.isTouched || (this.partners.size === 0 && !this.mustMeet)) return;
    this.isTouched = true;
    this.host.reviewSoon(this);
  }

  membersChanged(): void {
    const { rota, host, options } = this.queue;
    this.gate.membersChanged();
    this.hasResigned = options.hasSingleActiveConsumer && rota.members.size === 0;
    if (rota.members.size === 0) this.sinceMs = 0;
    else this.sinceMs ||= standLast(this.partners.values(), host.clock.now());
    this.hasHadConsumers ||= rota.members.size > 0;
    this.findActive();
    this.touch();
  }

  hear(from: string, note: Note): void {
    this.meet();
    const partner = this.partners.get(from);
    // Room that has just come must not look unwanted before it is used, or it would be given away.
    if (partner !== undefined && this.waitsFor(partner)) partner.feedHunger(this.queue.host.clock.now());
    partner?.hear(note);
    this.lineUp();
    this.touch();
    if (this.queue.readyCount > 0) this.queue.host.schedule(this.queue);
  }

  /** Told of each message that another broker's queue has sent, before it is taken. False for a loan that has lapsed. */
  arrives({ from, session, loan }: Terms, index: number, sizeBytes: number, nowMs: number): boolean {
    const seq = this.queue.host.store.nextSeq;
    const partner = this.partners.get(from);
    partner?.arrived(session, sizeBytes, nowMs);
    if (index === 0) this.arrivalCount++;
    this.touch();
    if (!this.relief.spend()) this.gate.welcome(seq + 1, nowMs);
    if (loan === undefined) return true;
    const [lenderLife, borrowerLife, seqs] = loan;
    if (partner?.life !== borrowerLife) return false;
    this.borrowed.add(seq, partner.borrow(lenderLife, seqs[index]));
    return true;
  }

  finished(seq: number, count: number): void {
    this.relief.earn(count);
    if (this.borrowed.count === 0) return;
    this.borrowed.finished(seq, count);
    this.touch();
  }

  /** Looks at all that may have changed, and tells the partners. */
  review(): void {
    const { queue } = this;
    if (queue.whenGone === undefined) {
      this.meet();
      this.lineUp();
      this.returnLoans();
      this.write(queue.host.clock.now());
    }
    this.isTouched = false;
  }

  close(): void {
    for (const { taker } of this.partners.values()) taker.close();
    this.partners.clear();
  }

  private get self(): Broker {
    return this.host.network.self as Broker;
  }

  /** A single active consumer's heir starts at once, so its lenders hear of both in one note, with no delay. */
  private returnLoans(): void {
    const { borrowed, queue } = this;
    if (borrowed.count === 0 && !this.hasResigned) return;
    const isOver = queue.options.hasSingleActiveConsumer
      ? queue.rota.members.size === 0 || queue.rota.soleTaker !== undefined
      : this.gate.isDeserted;
    if (!isOver || !borrowed.dropAll()) return;
    this.hasResigned = false;
    for (const partner of this.partners.values()) partner.disownLoans();
    // Its own messages may leave now.
    this.lineUp();
  }

  private meet(): void {
    if (!this.mustMeet) return;
    this.mustMeet = false;
    const { queue, partners } = this;
    const { vhost, name } = queue.entry.definition;
    const homes = this.host.network.homesOf(vhost, name);
    this.settings = this.host.settingsOf(queue);
    this.gate.delayMs = this.settings.redistributionDelayMs;
    for (const { broker, taker } of partners.values()) {
      if (homes.get(broker)?.isExclusive === false) continue;
      taker.close();
      partners.delete(broker.name);
    }
    for (const [broker, fact] of homes) if (!fact.isExclusive) this.partnerOn(broker, fact).restart();
    this.borrowed.dropLapsed();
  }

  private partnerOn(broker: Broker, { vhost, name, isStored }: QueueFact): Partner {
    const { queue } = this;
    const address = [broker.name, vhost, queue.entry.isStored, [name]] as const;
    const partner =
      this.partners.get(broker.name) ??
      new Partner(broker, new Taker(queue, this, this.host.shipper, address, this.self.name));
    partner.mayTake = isStored || !queue.entry.isStored;
    this.partners.set(broker.name, partner);
    return partner;
  }

  private lineUp(): void {
    const { queue } = this;
    const { rota } = queue;
    const wasUsed = !rota.isUnused;
    this.findActive();
    rota.remoteCount = rota.cutOffCount = 0;
    for (const { broker, taker, offer, mayTake, consumerCount } of this.partners.values()) {
      if (offer === undefined) rota.cutOffCount += consumerCount;
      else rota.remoteCount += consumerCount;
      taker.lineUp(mayTake && offer !== undefined ? broker.hops : Infinity, this.settings);
    }
    queue.countConsumers();
    if (wasUsed && rota.isUnused) this.abandon();
  }

  /** The last consumer on any broker has gone. */
  private abandon(): void {
    const { queue } = this;
    queue.lease?.renew();
    if (!queue.entry.definition.autoDelete || !this.hasHadConsumers) return;
    queue.host.afterDeadLetters(queue, () => queue.rota.isUnused && queue.host.retire(queue));
  }

  private findActive(): void {
    const { queue } = this;
    const isShared = queue.options.hasSingleActiveConsumer && this.settings.redistributionDelayMs !== NEVER;
    const active = isShared ? elect(this.self.name, this.sinceMs, this.partners.values())?.taker.consumer : undefined;
    if (queue.rota.soleTaker === active) return;
    queue.rota.soleTaker = active;
    queue.host.schedule(queue);
    this.touch();
  }

  private waitsFor({ mayTake, taker }: Partner): boolean {
    return this.queue.readyCount > 0 && mayTake && !taker.consumer.hasCredit && this.isOpen;
  }

  private write(nowMs: number): void {
    const { queue } = this;
    const partners = [...this.partners.values()].filter(({ broker }) => broker.isReachable);
    if (partners.length === 0) return;
    const room = roomOf(queue, this.borrowed.count);
    // One that has not been heard from may have a backlog too, and would take all that it was offered.
    const heard = partners.filter(({ offer }) => offer !== undefined);
    const allowances = heard.map(({ allowance }) => allowance);
    const isBacklogged = room.count === 0 && this.gate.isServed && queue.rota.soleTaker === undefined;
    // Consumers that only stand by serve nobody.
    const isUnserved = ({ consumerCount }: Partner): boolean =>
      consumerCount === 0 || queue.options.hasSingleActiveConsumer;
    const unserved = isBacklogged ? heard.filter(isUnserved).map(({ allowance }) => allowance) : [];
    if (!this.relief.share(unserved, allowances, this.arrivalCount)) share(room, allowances, this.arrivalCount);
    const stamp = [this.self.boot, queue.entry.definition.id, ++this.serial] as const;
    const { takerCount, priority } = room;
    const standing = { consumerCount: queue.rota.members.size, takerCount, priority, sinceMs: this.sinceMs };
    for (const partner of partners) {
      if (this.waitsFor(partner)) partner.feedHunger(nowMs);
      else if (partner.hungryUntilMs > nowMs) queue.wakeAt(partner.hungryUntilMs);
      const note = partner.write(stamp, standing, nowMs, this.host.leisureMs);
      if (typeof note !== 'number') this.host.tell(partner.broker.name, queue, note);
      else if (note < Infinity) queue.wakeAt(note);
    }
  }
}
