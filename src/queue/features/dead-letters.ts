import { MAX_AUTOMATIC_DEATHS } from '../../codec/message.ts';
import { Varints } from '../../codec/varint.ts';
import { copyKeysOf } from '../../routing/routing-headers.ts';
import { InRow, Total } from '../../shared-memory/counters.ts';
import type { MoveListener } from '../mover.ts';
import type { Queue } from '../queue.ts';
import type { DeathReason } from './death-history.ts';
import { Obituaries } from './obituaries.ts';

const REASONS: readonly DeathReason[] = ['rejected', 'expired', 'maxlen', 'delivery_limit'];
const TOTALS = [Total.deadRejected, Total.deadExpired, Total.deadMaxlen, Total.deadDeliveryLimit];

/** Sends the messages that a queue gives up on to its dead-letter exchange, in the order in which they died. */
export class DeadLetters implements MoveListener {
  /** How many have ever died, and of how many the copy has been confirmed. */
  addedCount = 0;
  movedCount = 0;
  /** Those that wait to be moved: the run in hand, and then seq, count and reason for each further run. */
  private seq = 0;
  private count = 0;
  private reason: DeathReason = 'rejected';
  private readonly later = new Varints();

  /** Those that wait go to the latest exchange that the queue has had. */
  static of(queue: Queue): DeadLetters | undefined {
    const { deadLetterExchange: exchange, deadLetterRoutingKey: key } = queue.options;
    if (exchange === undefined) return queue.deadLetters;
    const obituaries = new Obituaries(queue.entry.definition.name, exchange, key);
    const deadLetters = queue.deadLetters ?? new DeadLetters(queue, obituaries);
    deadLetters.obituaries = obituaries;
    return deadLetters;
  }

  private constructor(
    private readonly queue: Queue,
    private obituaries: Obituaries,
  ) {}

  get isWanted(): boolean {
    return this.queue.options.deadLetterExchange !== undefined;
  }

  get isEmpty(): boolean {
    return this.movedCount === this.addedCount;
  }

  add(seq: number, count: number, reason: DeathReason): void {
    if (this.later.sizeBytes === 0 && seq === this.seq + this.count && reason === this.reason) this.count += count;
    else for (const value of [seq, count, REASONS.indexOf(reason)]) this.later.push(value);
    this.addedCount += count;
    this.queue.row.count(InRow.deadLettered, count);
    this.queue.row.countTotal(TOTALS[REASONS.indexOf(reason)], count);
    this.queue.host.schedule(this.queue);
  }

  forward(): void {
    while (this.takeRun() && this.queue.host.mover.admits(this.queue, this.seq)) {
      this.count--;
      this.move(this.seq++, this.reason);
    }
  }

  /** A copy that a full queue refused is dropped, as that queue's overflow setting asks. */
  moved(seq: number): void {
    this.queue.finish(seq, 1);
    this.movedCount++;
  }

  purge(): void {
    for (; this.takeRun(); this.count = 0) this.queue.finish(this.seq, this.count);
  }

  private takeRun(): boolean {
    if (this.count === 0 && this.later.sizeBytes > 0) {
      this.seq = this.later.shift();
      this.count = this.later.shift();
      this.reason = REASONS[this.later.shift()];
    }
    return this.count > 0;
  }

  private move(seq: number, reason: DeathReason): void {
    const { store, mover, clock } = this.queue.host;
    const offset = store.locate(seq);
    const message = mover.parts.open(store.region, offset);
    // A cycle is a return to a queue with no client's hand in between. The broker counts those deaths outside the
    // headers, so a history that a client sent cannot make one.
    const deathCount = reason === 'rejected' ? 0 : Math.min(message.automaticDeaths + 1, MAX_AUTOMATIC_DEATHS);
    const history = this.obituaries.write(message, reason, clock.now());
    message.automaticDeaths = deathCount;
    // Once the count has run out, the whole history must do.
    const visited = deathCount < MAX_AUTOMATIC_DEATHS ? history.slice(0, deathCount) : history;
    const route = mover.route(
      this.queue,
      copyKeysOf(message),
      ({ definition }) => definition.isDelayStore || !visited.includes(definition.name),
    );
    mover.move(this.queue, seq, route, this);
  }
}
