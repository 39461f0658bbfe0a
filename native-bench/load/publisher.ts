import type { ConfirmSink } from '../wire/frame-reader.ts';
import type { Link } from '../wire/link.ts';
import type { CountSink } from '../wire/resp-reader.ts';
import { PublishCycle, type PublishEncoder } from './publish-cycle.ts';
import type { Sender } from './pump.ts';
import type { Traffic } from './traffic.ts';

export class Publisher implements Sender, ConfirmSink, CountSink {
  /** Sent after each write, whose messages its answer confirms. */
  commit: Buffer | undefined = undefined;
  private readonly traffic: Traffic;
  private readonly index: number;
  private readonly connection: Link;
  private readonly cycle: PublishCycle;
  private readonly onWritten: () => void;
  /** While a write is under way the socket may still read the cycle, so it must not be restamped. */
  private writing = false;
  private confirmedThrough = 0;
  private readonly confirmedEarly = new Set<number>();

  constructor(traffic: Traffic, index: number, connection: Link, encode: PublishEncoder, onReady: () => void) {
    this.traffic = traffic;
    this.index = index;
    this.connection = connection;
    this.cycle = new PublishCycle(traffic, index, encode);
    this.onWritten = (): void => {
      this.writing = false;
      onReady();
    };
  }

  publish(limit: number): number {
    if (this.writing) return 0;
    const { traffic } = this;
    const confirms = traffic.workload.confirms || traffic.workload.transaction;
    const sent = traffic.sentBy[this.index];
    const unconfirmed = sent - this.confirmedThrough - this.confirmedEarly.size;
    const count = Math.min(limit, this.cycle.runLength(sent), confirms > 0 ? confirms - unconfirmed : limit);
    if (count === 0 || (this.commit && unconfirmed > 0)) return 0;
    traffic.sentBy[this.index] += count;
    traffic.published += count;
    const frames = this.cycle.stamp(sent, count);
    this.writing = !this.connection.write(this.commit ? Buffer.concat([frames, this.commit]) : frames, this.onWritten);
    return count;
  }

  onConfirm(tag: number, multiple: boolean): void {
    const early = this.confirmedEarly;
    if (tag > this.traffic.sentBy[this.index]) throw new Error(`publish ${tag} was confirmed but never sent`);
    if (!multiple && (tag <= this.confirmedThrough || early.has(tag))) {
      throw new Error(`publish ${tag} was confirmed twice`);
    }

    const before = this.confirmedThrough + early.size;
    if (multiple || tag === this.confirmedThrough + 1) {
      this.confirmedThrough = Math.max(this.confirmedThrough, tag);
      if (early.size > 0) this.absorbEarly(multiple);
    } else {
      early.add(tag);
    }
    this.traffic.confirmed += this.confirmedThrough + early.size - before;
  }

  onCommit(): void {
    const sent = this.traffic.sentBy[this.index];
    if (sent === this.confirmedThrough) throw new Error('a tx.commit was answered but never sent');
    this.onConfirm(sent, true);
  }

  /** The reply to a PUBLISH is its confirm. */
  onReceiverCount(count: number): void {
    const { traffic } = this;
    const sequence = this.confirmedThrough++;
    if (sequence >= traffic.sentBy[this.index]) throw new Error('a PUBLISH was answered but never sent');
    if (count !== traffic.copies) {
      throw new Error(
        `PUBLISH ${sequence} of publisher ${this.index} counted ${count} receivers, not ${traffic.copies}`,
      );
    }
    traffic.confirmed++;
  }

  private absorbEarly(mayBeCovered: boolean): void {
    const early = this.confirmedEarly;
    if (mayBeCovered) for (const tag of early) if (tag <= this.confirmedThrough) early.delete(tag);
    while (early.delete(this.confirmedThrough + 1)) this.confirmedThrough++;
  }
}
