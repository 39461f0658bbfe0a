import type { Broker } from '../../catalog/network/map.ts';
import type { Debt } from './borrowed.ts';
import { compareStamps, type Note, newToken, type Offer, type Stamp, type Standing } from './note.ts';
import { Allowance } from './room.ts';
import type { Taker } from './taker.ts';

/** A queue whose messages have just waited for room will soon have more. */
const HUNGER_MS = 50;
/** A partner that has sent nothing for this long is told of more room at leisure, so local traffic costs the link little. */
const IDLE_MS = 1000;

/** A queue's dealings with its namesake on one other broker, in both directions. */
export class Partner {
  allowance = new Allowance(newToken());
  /** False if its queue would not keep what ours has promised to. */
  mayTake = false;
  /** As last heard, also while it cannot be reached. */
  consumerCount = 0;
  hungryUntilMs = 0;
  private arrivedAtMs = -Infinity;
  private heard: Stamp | undefined;
  private said: Note | undefined;
  private saidAtMs = 0;
  private owesNote = true;
  private wantsAnswer = true;
  private ownLife = { token: 0, lenderBoot: -1 };
  private lenderLife = 0;
  /** Each with the serial of the first note that has it, or 0. */
  private settled: { readonly seq: number; serial: number }[] = [];

  constructor(
    readonly broker: Broker,
    readonly taker: Taker,
  ) {}

  /** Undefined while it cannot be reached, or has said nothing since it started. */
  get offer(): Offer | undefined {
    return this.broker.isReachable && this.heard?.[0] === this.broker.boot ? this.taker.offer : undefined;
  }

  /**
   * Ours as a borrower. When the lender hears of another, it takes back all that it has lent. It ends with the lender's
   * run, whose loans may still be in parcels.
   */
  get life(): number {
    if (this.ownLife.lenderBoot !== this.broker.boot) this.disownLoans();
    return this.ownLife.token;
  }

  /** Notes and transient parcels may have been lost, so both sides start counting afresh. */
  restart(): void {
    const { isHungry } = this.allowance;
    this.allowance = new Allowance(newToken());
    this.allowance.isHungry = isHungry && this.broker.isReachable;
    this.owesNote = this.wantsAnswer = true;
    if (!this.broker.isReachable) this.taker.offer = undefined;
  }

  hear(note: Note): void {
    const { boot: runningBoot } = this.broker;
    if (
      note.stamp[0] !== runningBoot ||
      (this.heard?.[0] === runningBoot && compareStamps(note.stamp, this.heard) <= 0)
    )
      return;
    this.heard = note.stamp;
    this.consumerCount = note.offer.consumerCount;
    this.allowance.isHungry = note.isHungry;
    this.owesNote ||= note.wantsAnswer || note.settled !== undefined;
    this.taker.hear(note);
    const { heard } = note;
    if (heard === undefined || this.said === undefined || this.settled.length === 0) return;
    const [boot, queueId] = this.said.stamp;
    this.settled = this.settled.filter(
      ({ serial }) => serial === 0 || compareStamps(heard, [boot, queueId, serial]) < 0,
    );
  }

  arrived(session: number, sizeBytes: number, nowMs: number): void {
    this.arrivedAtMs = nowMs;
    if (session !== this.allowance.session) return;
    this.allowance.taken++;
    this.allowance.takenBytes += sizeBytes;
  }

  disownLoans(): void {
    this.ownLife = { token: newToken(), lenderBoot: this.broker.boot };
    this.owesNote = true;
  }

  borrow(lenderLife: number, seq: number): Debt {
    if (lenderLife !== this.lenderLife) this.settled = [];
    this.lenderLife = lenderLife;
    const { boot } = this.broker;
    return {
      hasLapsed: () => boot !== this.broker.boot,
      settle: () => {
        if (lenderLife !== this.lenderLife) return;
        this.settled.push({ seq, serial: 0 });
        this.owesNote = true;
      },
    };
  }

  feedHunger(nowMs: number): void {
    this.hungryUntilMs = nowMs + HUNGER_MS;
  }

  /** The note to send now, or else when to ask again, which may be never. */
  write(stamp: Stamp, standing: Standing, nowMs: number, leisureMs: number): Note | number {
    const { session, limit, limitBytes } = this.allowance;
    const { consumerCount, takerCount, priority, sinceMs } = standing;
    const offer = { session, limit, limitBytes, consumerCount, takerCount, priority, sinceMs };
    const isHungry = nowMs < this.hungryUntilMs;
    const dueAtMs = this.dueAt(offer, isHungry, nowMs, leisureMs);
    if (nowMs < dueAtMs) return dueAtMs;
    for (const loan of this.settled) loan.serial ||= stamp[2];
    const settled =
      this.settled.length > 0 ? ([this.lenderLife, this.settled.map(({ seq }) => seq)] as const) : undefined;
    this.said = { stamp, life: this.life, heard: this.heard, wantsAnswer: this.wantsAnswer, offer, isHungry, settled };
    this.saidAtMs = nowMs;
    this.owesNote = this.wantsAnswer = false;
    return this.said;
  }

  /** When the partner must hear of this. */
  private dueAt(offer: Offer, isHungry: boolean, nowMs: number, leisureMs: number): number {
    const { said } = this;
    if (said === undefined || this.owesNote || isHungry !== said.isHungry) return 0;
    const was = said.offer;
    if (offer.consumerCount !== was.consumerCount || offer.sinceMs !== was.sinceMs) return 0;
    const { left, isHungry: isWaitedOn } = this.allowance;
    if (left === 0 && was.limit <= offer.limit) return Infinity;
    const hasSameLimits = offer.limit === was.limit && offer.limitBytes === was.limitBytes;
    if (hasSameLimits && offer.takerCount === was.takerCount && offer.priority === was.priority) return Infinity;
    const isBusy = isWaitedOn || nowMs - this.arrivedAtMs < IDLE_MS;
    return isBusy || left === 0 ? 0 : this.saidAtMs + leisureMs;
  }
}
