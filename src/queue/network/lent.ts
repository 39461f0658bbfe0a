import type { Loan } from '../../codec/parcel.ts';
import { InRow } from '../../shared-memory/counters.ts';
import type { Queue } from '../queue.ts';
import { Outcome } from '../wire/to-partition.ts';
import { type Note, newToken } from './note.ts';

/** A queue that promises an order lends its messages. They keep their places, so what comes back is not overtaken. */
export const lends = (queue: Queue): boolean => queue.groups !== undefined || queue.options.hasSingleActiveConsumer;

/** What a queue has lent to one other broker. It counts as unacked until that has settled it. */
export class Lent {
  private readonly seqs = new Set<number>();
  /** Ours as a lender, and the other queue's as a borrower. A loan holds only between the two that it names. */
  private readonly life = newToken();
  private borrowerLife = 0;

  constructor(private readonly queue: Queue) {}

  add(seqs: readonly number[]): Loan {
    for (const seq of seqs) this.seqs.add(seq);
    this.queue.row.adjust(InRow.unacked, seqs.length);
    return [this.life, this.borrowerLife, seqs];
  }

  hear({ life, settled }: Note): void {
    if (settled?.[0] === this.life) for (const seq of settled[1]) if (this.seqs.delete(seq)) this.finish(seq);
    if (life !== this.borrowerLife) this.recall();
    this.borrowerLife = life;
  }

  /** The borrower has dropped its copies, and its count of their deliveries. So this counts as one. */
  recall(): void {
    const { queue } = this;
    const seqs = [...this.seqs].sort((a, b) => a - b);
    this.seqs.clear();
    for (const seq of seqs) {
      if (queue.whenGone === undefined) queue.settle(seq, 1, Outcome.ABANDONED);
      else this.finish(seq);
    }
  }

  private finish(seq: number): void {
    this.queue.finish(seq, 1);
    this.queue.row.adjust(InRow.unacked, -1);
  }
}
