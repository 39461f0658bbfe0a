import type { QueueFact } from '../../catalog/network/facts.ts';
import type { Broker, NetworkMap } from '../../catalog/network/map.ts';
import type { Terms } from '../../codec/parcel.ts';
import { NEVER, type QueueSettings } from '../../config/queue-settings.ts';
import type { Queue } from '../queue.ts';
import type { RotaWatcher } from '../rota.ts';
import { Borrowed } from './borrowed.ts';
import type { Note } from './note.ts';
import { Partner } from './partner.ts';
import { Relief, roomOf, share } from './room.ts';
import type { Shipper } from './shipper.ts';
import { type Gate, Taker } from './taker.ts';

/** A message that was sent here for this broker's consumers is theirs for this long, so that it does not go round. */
const GUEST_MS = 1000;
const GIVE_BACK_RETRY_MS = 250;

export interface SpillHost {
  readonly network: NetworkMap;
  readonly shipper: Shipper;
  settingsOf(queue: Queue): QueueSettings;
  /** Has `review` called before the turn ends. */
  reviewSoon(spill: Spill): void;
  tell(broker: string, queue: Queue, note: Note): void;
}

/** Makes a queue one with its namesakes on other brokers: when its messages may go there, and what it takes from them. */
export class Spill implements RotaWatcher, Gate {
  readonly partners = new Map<string, Partner>();
  private settings: QueueSettings;
  private isTouched = false;
  private mustMeet = true;
  /** Whether some consumer here is not paused. A closing channel pauses its consumers before it gives messages back. */
  private isServed = false;
  private unservedSinceMs = -Infinity;
  /** Since when it has had consumers here, or 0 if it has none. */
  private sinceMs = 0;
  private hasHadConsumers = false;
  private guestsBelow = 0;
  private guestsUntilMs = 0;
  private readonly relief = new Relief();
  private borrowed: Borrowed | undefined;
  private giveBackCount = 0;
  private giveBackAtMs = 0;
  private serial = 0;
  private arrivalCount = 0;

  constructor(
    readonly queue: Queue,
    private readonly host: SpillHost,
  ) {
    this.settings = host.settingsOf(queue);
    queue.rota.watcher = this;
    this.meetAgain();
  }

  get isOpen(): boolean {
    const { queue } = this;
    const { soleTaker, members } = queue.rota;
    if (this.settings.redistributionDelayMs === NEVER || this.borrowed?.count) return false;
    if (!this.isServed) return this.hasPassed(this.unservedSinceMs + this.settings.redistributionDelayMs);
    if (soleTaker !== undefined) return true;
    if (queue.options.hasSingleActiveConsumer || (members.size === 1 && queue.rota.oldest?.exclusive)) return false;
    if (this.guestsBelow === 0 || queue.readyCount === 0) return true;
    return queue.front().first >= this.guestsBelow || this.hasPassed(this.guestsUntilMs);
  }

  /** After a restart, the queue's consumers get the time to come back. */
  startDelay(): void {
    this.unservedSinceMs = this.queue.host.clock.now();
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
    const { members } = this.queue.rota;
    const wasServed = this.isServed;
    this.isServed = false;
    for (const { isPaused } of members) {
      this.isServed = !isPaused;
      if (this.isServed) break;
    }
    if (wasServed && !this.isServed) this.startDelay();
    if (members.size === 0) this.sinceMs = 0;
    else if (this.sinceMs === 0) {
      // Later than every known one, whatever the clocks say.
      const others = Array.from(this.partners.values(), ({ offer }) => (offer?.sinceMs ?? 0) + 1);
      this.sinceMs = Math.max(this.queue.host.clock.now(), ...others);
      this.hasHadConsumers = true;
    }
    this.elect();
    this.touch();
  }

  hear(from: string, note: Note): void {
    this.meet();
    this.partners.get(from)?.hear(note);
    this.lineUp();
    this.touch();
    if (this.queue.readyCount > 0) this.queue.host.schedule(this.queue);
  }

  /** Told of each message that another broker's queue has sent, before it is taken. False for a loan that has lapsed. */
  arrives({ from, session, loan }: Terms, index: number, sizeBytes: number): boolean {
    const { queue } = this;
    const { store, clock } = queue.host;
    const partner = this.partners.get(from);
    if (partner?.allowance.session === session) {
      partner.allowance.taken++;
      partner.allowance.takenBytes += sizeBytes;
    }
    if (index === 0) {
      this.arrivalCount++;
      this.guestsUntilMs = clock.now() + GUEST_MS;
      if (partner !== undefined) partner.arrivedAtMs = clock.now();
    }
    this.touch();
    if (!this.relief.spend()) this.guestsBelow = store.nextSeq + 1;
    if (loan === undefined) return true;
    if (partner === undefined || loan[1] !== this.life) return false;
    this.borrowed ??= new Borrowed(queue);
    this.borrowed.add(store.nextSeq, partner.borrow(loan[0], loan[2][index]));
    return true;
  }

  finished(seq: number, count: number): void {
    this.relief.earn(count);
    if (!this.borrowed?.count) return;
    this.borrowed.finished(seq, count);
    this.touch();
  }

  /** Looks at all that may have changed, and tells the partners. */
  review(): void {
    const { queue } = this;
    if (queue.whenGone === undefined) {
      this.meet();
      const nowMs = queue.host.clock.now();
      this.giveBack(nowMs);
      this.lineUp();
      this.write(nowMs);
    }
    this.isTouched = false;
  }

  close(): void {
    for (const { taker } of this.partners.values()) taker.close();
    this.partners.clear();
    this.borrowed = undefined;
  }

  private get self(): Broker {
    return this.host.network.self as Broker;
  }

  private get lenderLife(): string {
    return `${this.self.boot}.${this.queue.entry.definition.id}`;
  }

  private get life(): string {
    return `${this.lenderLife}.${this.giveBackCount}`;
  }

  /** If it has not, the queue is woken when it has. */
  private hasPassed(timeMs: number): boolean {
    if (this.queue.host.clock.now() >= timeMs) return true;
    this.queue.wakeAt(timeMs);
    return false;
  }

  private meet(): void {
    if (!this.mustMeet) return;
    this.mustMeet = false;
    const { queue, partners } = this;
    const { vhost, name } = queue.entry.definition;
    const homes = this.host.network.homesOf(vhost, name);
    this.settings = this.host.settingsOf(queue);
    for (const { broker, taker } of partners.values()) {
      if (homes.get(broker)?.isExclusive === false) continue;
      taker.close();
      partners.delete(broker.name);
    }
    for (const [broker, fact] of homes) if (!fact.isExclusive) this.partnerOn(broker, fact).restart();
  }

  private partnerOn(broker: Broker, { vhost, name, isStored }: QueueFact): Partner {
    const { queue } = this;
    const address = [broker.name, vhost, queue.entry.isStored, [name]] as const;
    const partner =
      this.partners.get(broker.name) ??
      new Partner(broker, new Taker(queue, this, this.host.shipper, address, this.self.name, this.lenderLife));
    partner.mayTake = isStored || !queue.entry.isStored;
    this.partners.set(broker.name, partner);
    return partner;
  }

  private lineUp(): void {
    const { queue } = this;
    const { rota } = queue;
    const wasUsed = !rota.isUnused;
    rota.remoteCount = rota.cutOffCount = 0;
    for (const { broker, taker, offer, mayTake, consumerCount } of this.partners.values()) {
      if (offer === undefined) rota.cutOffCount += consumerCount;
      else rota.remoteCount += consumerCount;
      taker.lineUp(mayTake && offer !== undefined ? broker.hops : Infinity, this.settings);
    }
    queue.countConsumers();
    this.elect();
    if (wasUsed && rota.isUnused) this.abandon();
  }

  /** The last consumer on any broker has gone. */
  private abandon(): void {
    const { queue } = this;
    queue.lease?.renew();
    if (!queue.entry.definition.autoDelete || !this.hasHadConsumers) return;
    queue.host.afterDeadLetters(queue, () => queue.rota.isUnused && queue.host.retire(queue));
  }

  /** The single active consumer is on the broker that has had consumers longest. */
  private elect(): void {
    const { queue } = this;
    let winner: Partner | undefined;
    let best = { sinceMs: this.sinceMs || Infinity, name: this.self.name };
    const isShared = queue.options.hasSingleActiveConsumer && this.settings.redistributionDelayMs !== NEVER;
    for (const partner of isShared ? this.partners.values() : []) {
      const rival = { sinceMs: (partner.mayTake && partner.offer?.sinceMs) || Infinity, name: partner.broker.name };
      const isEarlier = rival.sinceMs < best.sinceMs || (rival.sinceMs === best.sinceMs && rival.name < best.name);
      if (isEarlier && rival.sinceMs < Infinity) [winner, best] = [partner, rival];
    }
    if (queue.rota.soleTaker === winner?.taker.consumer) return;
    queue.rota.soleTaker = winner?.taker.consumer;
    queue.host.schedule(queue);
  }

  /** Borrowed messages that no consumer here has come back for return to their places in the lenders' queues. */
  private giveBack(nowMs: number): void {
    const delayMs = this.settings.redistributionDelayMs;
    if (!this.borrowed?.count || this.isServed || delayMs === NEVER) return;
    if (!this.hasPassed(Math.max(this.unservedSinceMs + delayMs, this.giveBackAtMs))) return;
    if (this.borrowed.dropAll()) this.giveBackCount++;
    else {
      this.giveBackAtMs = nowMs + GIVE_BACK_RETRY_MS;
      this.queue.wakeAt(this.giveBackAtMs);
    }
  }

  private write(nowMs: number): void {
    const { queue } = this;
    const partners = [...this.partners.values()].filter(({ broker }) => broker.isReachable);
    if (partners.length === 0) return;
    const room = roomOf(queue, this.borrowed?.count ?? 0);
    const allowances = partners.map(({ allowance }) => allowance);
    const isBacklogged = room.count === 0 && this.isServed && queue.rota.soleTaker === undefined;
    if (!this.relief.share(isBacklogged, allowances, this.arrivalCount)) share(room, allowances, this.arrivalCount);
    const isWaiting = queue.readyCount > 0 && this.isOpen;
    const own = { stamp: [this.self.boot, queue.entry.definition.id, ++this.serial] as const, life: this.life };
    for (const partner of partners) {
      if (isWaiting && partner.mayTake && !partner.taker.consumer.hasCredit) partner.feedHunger(nowMs);
      else if (partner.hungryUntilMs > nowMs) queue.wakeAt(partner.hungryUntilMs);
      const note = partner.write(own, room, queue.rota.members.size, this.sinceMs, nowMs);
      if (typeof note !== 'number') this.host.tell(partner.broker.name, queue, note);
      else if (note < Infinity) queue.wakeAt(note);
    }
  }
}
